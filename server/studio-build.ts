/* The build replaces this module with one that holds the files, so that a bundler takes them along: scripts/embed.mjs. */
import { readdir, readFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { StudioFiles } from './studio-files.ts';

export async function readStudio(
  folder = fileURLToPath(new URL('../dist/studio/', import.meta.url)),
): Promise<StudioFiles> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const files = new Map<string, Uint8Array<ArrayBuffer>>();
  for (const { parentPath, name } of entries.filter((entry) => entry.isFile())) {
    const file = join(parentPath, name);
    files.set(`/${relative(folder, file).replaceAll(sep, '/')}`, await readFile(file));
  }
  return files;
}
