import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { decodeText } from 'keelson';

/** Someone else's text as part of a file name: letters and digits of any script, and dashes. */
export function safeName(text: string, fallback: string): string {
  const words = text.normalize('NFC').match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  // Fifty letters of four bytes each still fit in a file name.
  return Array.from(words.join('-')).slice(0, 50).join('').replace(/-$/, '') || fallback;
}

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

/** The file appears whole or not at all, so writing it again after a crash is safe. */
export async function writeWhole(path: string, content: string | Uint8Array): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${randomUUID()}.partial`;
  await writeFile(partial, content, { flush: true });
  await rename(partial, path);
}

export async function readText(path: string): Promise<string> {
  return decodeText(await readFile(path), path);
}

/** The files at any depth, hidden ones aside, relative to `folder` and in order. `setting` names it in an error. */
export async function filesIn(folder: string, setting: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch((cause: unknown) => {
    throw new Error(`Cannot read the folder ${folder}. Set deps.${setting} in keelson.config.ts.`, { cause });
  });
  return entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((path) => !path.split(sep).some((name) => name.startsWith('.')))
    .sort();
}
