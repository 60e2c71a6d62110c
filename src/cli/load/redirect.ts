import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createJiti } from 'jiti';
import { core } from 'zod';

type Manifest = { readonly version?: string; readonly dependencies?: Readonly<Record<string, string>> };

/** What to load when `file` imports `name`, on the way from `entry`. Mostly that is `name` itself. */
export function redirect(name: string, file: string, entry: string): string {
  if (name === 'zod') return hasOtherZod(file, entry) ? createJiti(file).esmResolve(name) : name;
  if (!name.endsWith('.js')) return name;
  // TypeScript lets `./mail.js` stand for mail.tsx, and jiti looks only for mail.ts.
  const jiti = createJiti(file, { tsconfigPaths: true });
  const exists = (each: string): boolean => {
    const url = jiti.esmResolve(each, { try: true });
    return url?.startsWith('file:') === true && existsSync(new URL(url));
  };
  const tsx = name.replace(/js$/, 'tsx');
  return !exists(name) && exists(tsx) ? tsx : name;
}

/** Whether the file is in another package than the workflow, with another major version of Zod installed for it. */
function hasOtherZod(file: string, entry: string): boolean {
  const folder = packageOf(dirname(file));
  if (!folder || [entry, realpathSync(entry)].some((each) => packageOf(dirname(each)) === folder))
    return false;
  const zod = zodOf(file);
  // A second copy of the running version may keep its descriptions to itself, and a model would not get them.
  if (!zod || manifestOf(zod).version?.startsWith(`${core.version.major}.`)) return false;
  // A package manager may have hoisted it to where the workflow sees it too.
  return zod !== zodOf(entry) || manifestOf(folder).dependencies?.zod !== undefined;
}

function manifestOf(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8').trimStart());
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
