import { KeelsonError } from './errors.ts';

/**
 * The text of a file as people save it: UTF-8, or UTF-16 with its byte order mark. The mark is dropped and
 * every line ends in `\n`. Any other encoding is `invalid_input`, naming `name`, because a guess would
 * change letters silently.
 *
 * @example
 * ```ts
 * import { decodeText } from 'keelson';
 *
 * declare const upload: { name: string; bytes: Uint8Array };
 *
 * const lines = decodeText(upload.bytes, upload.name).split('\n');
 * ```
 */
export function decodeText(bytes: Uint8Array, name = 'The file'): string {
  // TextDecoder drops a byte order mark, but does not choose its encoding by it.
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    // NUL is valid UTF-8, but only binary data and UTF-16 without its mark hold it.
    if (!text.includes('\0')) return text.replace(/\r\n?/g, '\n');
  } catch {
    // Refused below, as NUL is.
  }
  const message = `${name} is not text in UTF-8, or in UTF-16 with a byte order mark. Save it as UTF-8.`;
  throw new KeelsonError('invalid_input', message);
}

/** `1 step`, `1,200 steps`. */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString('en-US')} ${amount === 1 ? noun : plural}`;
}

/** The text up to `longest` characters, with an ellipsis if there was more. */
export function shortened(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}
