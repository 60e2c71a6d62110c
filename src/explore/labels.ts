import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
import type { Place } from '../core/run.ts';

const LONGEST_VALUE = 24;
const MOST_FIELDS = 3;

/** `researching[2]`: a state, and the item of each fan-out around it. */
export function placeLabel({ state, item = [] }: Place): string {
  return (state || '(root)') + item.map((index) => `[${index}]`).join('');
}

/** What sets a sample apart from the ordinary one, and the fields that `matters` picks. */
export function sampleLabel(value: Data, ordinary: Data, matters: (field: string) => boolean): string {
  const parts = differences(value, ordinary, '', matters);
  return parts.slice(0, MOST_FIELDS).join(', ') + (parts.length > MOST_FIELDS ? ', …' : '');
}

function differences(
  value: Data,
  ordinary: Data,
  path: string,
  matters: (field: string) => boolean,
): string[] {
  if (isRecord(value)) {
    const other = isRecord(ordinary) ? ordinary : {};
    return Object.keys({ ...other, ...value }).flatMap((key) =>
      differences(own(value, key), own(other, key), path ? `${path}.${key}` : key, matters),
    );
  }
  if (
    isList(value) &&
    isList(ordinary) &&
    value.length === 1 &&
    ordinary.length === 1 &&
    !equal(value, ordinary)
  ) {
    return differences(value[0], ordinary[0], `${path}[0]`, () => false);
  }
  if (equal(value, ordinary) && !matters(path.split('.').at(-1) ?? '')) return [];
  return [path ? `${path}: ${brief(value)}` : brief(value)];
}

function brief(value: Data): string {
  if (value === undefined) return 'absent';
  if (isList(value)) return value.length === 1 ? '1 item' : `${value.length} items`;
  if (typeof value === 'string' && value.length > LONGEST_VALUE) return `${value.length} characters`;
  return JSON.stringify(value);
}

/** Numbers the repeats, so that each text can name one thing. */
export function numbered(texts: readonly string[]): string[] {
  const counts = new Map<string, number>();
  return texts.map((text) => {
    const count = (counts.get(text) ?? 0) + 1;
    counts.set(text, count);
    return count === 1 ? text : `${text} #${count}`;
  });
}
