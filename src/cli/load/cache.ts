import { createRequire } from 'node:module';
import { isUsersFile } from './origin.ts';

const { cache } = createRequire(import.meta.url);

/** The user's files that are loaded: TypeScript, CommonJS and JSON. Node keeps ES modules out of sight. */
export function cachedFiles(): string[] {
  return Object.keys(cache).filter(isUsersFile);
}

/** The next import of each of these files reads it again. */
export function forget(files: readonly string[]): void {
  for (const file of files) delete cache[file];
}
