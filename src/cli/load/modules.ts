import { readFileSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { createJiti } from 'jiti';
import * as xstate from 'xstate';
import * as zod from 'zod';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import * as keelson from '../../index.ts';
import { thrownAt } from './origin.ts';

/** What users' files get for these names: the copies that are running, wherever the files lie. */
const RUNNING_COPIES = {
  keelson,
  xstate,
  zod,
  'zod/v4': zod,
  // jiti awaits what it is given, so these load only when a file imports them.
  get 'keelson/testing'() {
    return import('../../testing/index.ts');
  },
  get 'keelson/postgres'() {
    return import('../../store/postgres/index.ts');
  },
  get 'keelson/server'() {
    return import('../../../server/index.ts');
  },
};

/** A user's file's default export. If it will not load, the error names the file, the line and the cause. */
export async function importDefault(file: string): Promise<unknown> {
  const path = resolve(file);
  try {
    const jiti = createJiti(path, { virtualModules: RUNNING_COPIES, tsconfigPaths: true });
    return await jiti.import(path, { default: true });
  } catch (error) {
    throw loadError(error, file);
  }
}

export function loadError(error: unknown, loading: string): KeelsonError {
  const { file = loading, line, cause } = explain(error);
  const near = relative('.', file);
  const shown = near.startsWith(`..${sep}`) ? resolve(file) : near;
  const source = readSource(file);
  const message = source.includes('\0')
    ? `${shown} is not UTF-8, as source files must be. Save it as UTF-8.`
    : `${shown}${line ? `:${line}` : ''}: ${cause}${excerpt(source, line)}`;
  return new KeelsonError(isKeelsonError(error) ? error.code : 'load_failed', message, {
    details: { file: shown, line },
    cause: error,
  });
}

type Explanation = { readonly file?: string; readonly line?: number; readonly cause: string };

function explain(error: unknown): Explanation {
  const message = messageOf(error);
  const syntax = /^\w*Error: ([^]*?)\s*\n (.+):(\d+):\d+$/.exec(message);
  if (syntax) return { file: syntax[2], line: Number(syntax[3]), cause: syntax[1] ?? message };

  const [, name, importer] = /^Cannot find module '(.+)'\nRequire stack:\n- (.+)/.exec(message) ?? [];
  if (name && importer) {
    const lines = readSource(importer).split('\n');
    const index = lines.findIndex((text) => text.includes(`'${name}'`) || text.includes(`"${name}"`));
    const fix = name.startsWith('.') ? 'Check the path.' : 'Is the package installed?';
    return { file: importer, line: index + 1 || undefined, cause: `Cannot find "${name}". ${fix}` };
  }
  // Compiled, an imported `name` reads `(0 , _module.name)`.
  return { ...thrownAt(error), cause: message.replace(/\(0 ?, _\w+\.(\w+)\)/g, '$1') };
}

function readSource(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function excerpt(source: string, line: number | undefined): string {
  const text = source.split('\n')[(line ?? 0) - 1]?.trim();
  return text ? `\n  ${line} | ${text.slice(0, 160)}` : '';
}
