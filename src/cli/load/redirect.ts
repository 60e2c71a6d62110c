import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve, sep } from 'node:path';
import { createJiti } from 'jiti';

/** What to load when `file` imports `name`, on the way from `entry`. Mostly that is `name` itself. */
export function redirect(name: string, file: string, entry: string): string {
  if (name === 'zod' || name === 'zod/v4')
    return hasOwnZod(file, entry) ? createJiti(file).esmResolve(name) : name;
  if (!/^\.\.?\/.*\.js$/.test(name)) return name;
  // TypeScript lets `./mail.js` stand for mail.tsx, and jiti looks only for mail.ts.
  const stem = resolve(dirname(file), name.slice(0, -'.js'.length));
  const ending = ['.js', '.ts', '.tsx'].find((each) => existsSync(stem + each));
  return ending === '.tsx' ? stem + ending : name;
}

/** Whether the file is in another package than the workflow, with a Zod that was installed for it. */
function hasOwnZod(file: string, entry: string): boolean {
  const folder = packageOf(dirname(file));
  if (!folder || [entry, realpathSync(entry)].some((each) => each.startsWith(join(folder, sep))))
    return false;
  const zod = zodOf(file);
  if (!zod) return false;
  // A package manager may have hoisted it to where the workflow sees it too.
  const { dependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8').trimStart());
  return zod !== zodOf(entry) || dependencies?.zod !== undefined;
}

function packageOf(folder: string): string | undefined {
  if (existsSync(join(folder, 'package.json'))) return folder;
  return dirname(folder) === folder ? undefined : packageOf(dirname(folder));
}

function zodOf(file: string): string | undefined {
  const folders = createRequire(file).resolve.paths('zod') ?? [];
  const found = folders.map((folder) => join(folder, 'zod')).find((each) => existsSync(each));
  return found && realpathSync(found);
}
