import { expect, test } from 'vitest';
import { decodeText } from '../../src/core/text.ts';

const TEXT = 'Café 請求書 🙂\nsecond line\n';

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['a byte order mark', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16 LE', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['UTF-16 BE', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
  ['CRLF', Buffer.from(TEXT.replaceAll('\n', '\r\n'))],
  ['CR', Buffer.from(TEXT.replaceAll('\n', '\r'))],
])('reads %s', (_, bytes) => {
  expect(decodeText(bytes)).toBe(TEXT);
});

test('an empty file is empty text', () => {
  expect(decodeText(new Uint8Array())).toBe('');
});

test.each([
  ['Latin-1', Buffer.from('Café au lait', 'latin1')],
  ['UTF-16 without its mark', Buffer.from('plain', 'utf16le')],
  ['UTF-16 cut short', Buffer.from('\ufeffplain', 'utf16le').subarray(0, -1)],
])('refuses %s by name', (_, bytes) => {
  expect(() => decodeText(bytes, 'note.txt')).toThrow(/^note\.txt is not text .* Save it as UTF-8\.$/);
});
