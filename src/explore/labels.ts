import { type Data, equal, isList, isRecord, own } from '../core/data.ts';

type FieldFilter = (field: string) => boolean;

const LONGEST_VALUE = 24;
const MOST_FIELDS = 3;

/** Describes the fields in which a sample differs from `baseline`, and those that `matters` picks. */
export function sampleLabel(value: Data, baseline: Data, matters: FieldFilter): string {
  const parts = differences(value, baseline, '', matters);
  return parts.slice(0, MOST_FIELDS).join(', ') + (parts.length > MOST_FIELDS ? ', …' : '');
}

function differences(value: Data, baseline: Data, path: string, matters: FieldFilter): string[] {
  if (isRecord(value)) {
    const other = isRecord(baseline) ? baseline : {};
    return Object.keys({ ...other, ...value }).flatMap((key) =>
      differences(own(value, key), own(other, key), path ? `${path}.${key}` : key, matters),
    );
  }
  const areSingletons = isList(value) && isList(baseline) && value.length === 1 && baseline.length === 1;
  if (areSingletons && !equal(value, baseline))
    return differences(value[0], baseline[0], `${path}[0]`, () => false);
  if (equal(value, baseline) && !matters(path.split('.').at(-1) ?? '')) return [];
  return [path ? `${path}: ${brief(value)}` : brief(value)];
}

function brief(value: Data): string {
  if (value === undefined) return 'absent';
  if (isList(value)) return value.length === 1 ? '1 item' : `${value.length} items`;
  if (typeof value === 'string' && value.length > LONGEST_VALUE) return `${value.length} characters`;
  return JSON.stringify(value);
}

/** Makes texts unique by numbering the duplicates. */
export function numbered(texts: readonly string[]): string[] {
  const counts = new Map<string, number>();
  return texts.map((text) => {
    const count = (counts.get(text) ?? 0) + 1;
    counts.set(text, count);
    return count === 1 ? text : `${text} #${count}`;
  });
}
