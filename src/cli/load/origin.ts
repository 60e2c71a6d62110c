import { isAbsolute, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const OWN_FOLDERS = ['../../', '../../../server/'].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);

/** Whether a file is the user's own, and not a package's or ours. */
export function isUsersFile(file: string): boolean {
  return (
    isAbsolute(file) &&
    !file.split(/[\\/]/).includes('node_modules') &&
    !OWN_FOLDERS.some((folder) => resolve(file).startsWith(folder))
  );
}

/** The innermost place in the user's own code that the error passed through. */
export function thrownAt(error: unknown): { readonly file?: string; readonly line?: number } {
  const stack = error instanceof Error ? (error.stack ?? '') : '';
  for (const [, place = '', line] of stack.matchAll(
    /^\s+at (?:async )?(?:[^(/\n]*\()?(.+):(\d+):\d+\)?$/gm,
  )) {
    const file = place.startsWith('file:') ? fileURLToPath(place) : place;
    if (isUsersFile(file)) return { file, line: Number(line) };
  }
  return {};
}
