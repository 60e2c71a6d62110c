import { type Data, isList, isRecord } from '../../../src/core/data.ts';
import { omittedBytes } from '../../../src/core/omitted.ts';
import { count, revealed, words } from '../ui/format.ts';

const FIELDS = 3;
const CHARACTERS = 100;

/** Enough of a value to tell one request from another. */
export function preview(input: Data): string {
  // As a field, its size would read as an amount.
  if (omittedBytes(input)) return 'Too large to preview';
  if (isList(input)) return count(input.length, 'item');
  if (!isRecord(input)) return short(input);
  return Object.entries(input)
    .flatMap(([name, value]) => (short(value) ? `${words(name)}: ${short(value)}` : []))
    .slice(0, FIELDS)
    .join(' · ');
}

function short(value: Data): string {
  if (typeof value === 'number') return String(value);
  if (typeof value !== 'string' || value.includes('\n')) return '';
  return revealed(value.length > CHARACTERS ? `${value.slice(0, CHARACTERS)}…` : value);
}
