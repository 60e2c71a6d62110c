import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { Open } from './database.ts';
import { nodeSqlite } from './node-sqlite.ts';

/** better-sqlite3 if its binary loads, and otherwise the SQLite that Node has had since 22.13. */
export async function loadDriver(): Promise<Open> {
  try {
    const { default: Sqlite } = await import('better-sqlite3');
    // The native part loads with the first database.
    new Sqlite(':memory:').close();
    // Its types say the same with more generics.
    return (path, timeout) => new Sqlite(path, { timeout }) as ReturnType<Open>;
  } catch (cause) {
    const builtIn = nodeSqlite();
    if (builtIn) return builtIn;
    throw new KeelsonError(
      'missing_dependency',
      `better-sqlite3 did not load under Node ${process.version}: ${messageOf(cause).split(/ Tried:|\n/)[0]} ` +
        'Use Node 22.13 or later, which has SQLite built in, or run: ' +
        'npm install better-sqlite3@12 && npm rebuild better-sqlite3 --ignore-scripts=false',
      { cause },
    );
  }
}
