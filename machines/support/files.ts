import { createHash } from 'node:crypto';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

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
  const partial = `${path}.${process.pid}.partial`;
  await writeFile(partial, content, { flush: true });
  await rename(partial, path);
}
