import { inflateSync } from 'node:zlib';

const MAX_INFLATED_BYTES = 32_000_000;

/** Most PDFs keep their pages in compressed object streams. Where those cannot be read, assume small pages. */
export function countPages(pdf: Buffer): number {
  const count = (text: string): number => text.match(/\/Type\s*\/Page\b/g)?.length ?? 0;
  const file = pdf.toString('latin1');
  const guess = Math.ceil(pdf.length / 500);
  let pages = count(file);
  let bytesLeft = MAX_INFLATED_BYTES;
  for (const { index, 0: header } of file.matchAll(/\/ObjStm\b[^]{0,500}?stream\r?\n/g)) {
    try {
      const objects = inflateSync(pdf.subarray(index + header.length), { maxOutputLength: bytesLeft });
      bytesLeft -= objects.length;
      pages += count(objects.toString('latin1'));
    } catch {
      return Math.max(pages, guess);
    }
  }
  return pages || guess;
}
