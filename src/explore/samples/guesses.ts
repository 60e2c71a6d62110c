import type { Data } from '../../core/data.ts';
import type { Clues } from './clues.ts';
import { combinations, distinct } from './combine.ts';
import { numbers } from './numbers.ts';

const LIST_METHODS = new Set(['map', 'filter', 'some', 'every', 'find', 'join', 'forEach', 'reduce', 'at']);
const DEEPEST = 3;

/** Values for something that has no schema, shaped by how the chart's code reads it. */
export function guesses(field: string, clues: Clues, depth = 0): Data[] {
  const name = field.replace(/\W/g, '\\$&');
  const reads = [...clues.code.matchAll(new RegExp(`\\b${name}\\??\\.(\\w+)(\\()?`, 'g'))];
  const members = reads.map(([, member = '']) => member);
  const fields = [
    ...new Set(reads.flatMap(([, member = '', call]) => (call || member === 'length' ? [] : member))),
  ].filter(
    // An event has these of its own, and they are no part of a payload.
    (member) => field !== 'event' || !['type', 'output', 'error'].includes(member),
  );
  if (field !== 'event' && (fields.length === 0 || depth >= DEEPEST)) return scalars(field, members, clues);

  const columns = fields.map((member) => guesses(member, clues, depth + 1));
  const rows = combinations(columns, (index) => clues.about(fields[index] ?? '') !== undefined, 32);
  return distinct(rows.map((row) => Object.fromEntries(fields.map((member, index) => [member, row[index]]))));
}

function scalars(field: string, members: readonly string[], clues: Clues): Data[] {
  const text = `sample ${field}`;
  if (members.some((member) => LIST_METHODS.has(member))) return [[text], []];
  const literals = clues.about(field);
  if (!literals) return [text];
  const { strings, numbers: points } = literals;
  if (members.includes('length'))
    return [text, '', ...points.map((n) => 'x'.repeat(Math.min(Math.abs(n), 1e5) + 1))];
  const compared = [
    ...(strings.length > 0 ? [...strings, text] : []),
    ...(points.length > 0 ? numbers({ formats: [] }, literals, false) : []),
  ];
  return distinct(compared.length > 0 && !clues.wide ? compared : [...compared, true, false]);
}
