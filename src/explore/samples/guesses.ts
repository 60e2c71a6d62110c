import type { Data } from '../../core/data.ts';
import type { Clues } from './clues.ts';
import { combinations, distinct } from './combine.ts';
import { numbers } from './primitives.ts';

/* Values are known here only by the names that the source calls them, so two of one name share their guesses. */

const LIST_METHODS = 'map|flatMap|filter|some|every|find|join|forEach|reduce|at';
const DEEPEST = 3;
/** A path up to its last name, such as the `event.` of `event.output`. */
const PATH = String.raw`(?:\w+\??\.)*`;

/** Values for something that has no schema, shaped by how the chart's code reads it. */
export function guesses(field: string, clues: Clues, depth = 0): Data[] {
  const { code } = clues;
  const names = namesOf(field, code);
  const name = `\\b(?:${names.map(escaped).join('|')})\\b`;
  const isComparedWith = (literal: string): boolean => has(code, `${name} ?[!=]==? ?(?:${literal})`);
  const absent = [
    ...(isComparedWith('null') ? [null] : []),
    ...(isComparedWith('undefined|void 0') ? [undefined] : []),
  ];
  if (field !== 'event' && has(code, String.raw`${name}(?:\??\.(?:${LIST_METHODS})\(|(?:\?\.)?\[\d+\])`))
    return [...lists(field, name, clues, depth), ...absent];

  const fields = [...new Set(names.flatMap((each) => fieldsOf(each, code)))].filter(
    // An event has these of its own, and they are no part of a payload.
    (member) => field !== 'event' || !['type', 'output', 'error'].includes(member),
  );
  if (field !== 'event' && (fields.length === 0 || depth >= DEEPEST))
    return [...scalars(field, name, clues), ...absent];
  return [...records(fields, clues, depth), ...absent];
}

/** A value's own name, and those that it is kept under. One that is merged into the context is called `context`. */
function namesOf(field: string, code: string): string[] {
  const names = new Set([field]);
  for (const name of names) {
    if (name === 'context' || name === 'event') continue;
    const whole = String.raw`${PATH}${escaped(name)}(?= *(?:[,;})\n]|$))`;
    for (const kept of captures(code, String.raw`(\w+)(?::| =) +${whole}`)) {
      // XState calls the function of an `assign` its assignment.
      if (kept !== 'input' && kept !== 'output') names.add(kept === 'assignment' ? 'context' : kept);
    }
    if (has(code, String.raw`\.\.\.${whole}`)) names.add('context');
  }
  return [...names];
}

/** The fields that are read from a value of this name, with a dot or by destructuring. */
function fieldsOf(name: string, code: string): string[] {
  const own = escaped(name);
  const patterns = [
    ...captures(code, String.raw`\{([^{}]*)\} = ${PATH}${own}\b(?!\??\.)`),
    ...captures(code, String.raw`\b${own}: \{([^{}]*)\}[^()]*\) *=>`),
  ];
  const fields = [
    ...captures(code, String.raw`\b${own}\??\.(?!length\b)(\w+)\b(?!\()`),
    ...patterns.flatMap((pattern) => captures(pattern, String.raw`(?:^|,)\s*(\w+)`)),
  ];
  // A counter is the chart's own, and a guess that reset it would make a loop look endless.
  return fields.filter(
    (each) => name !== 'context' || !has(code, String.raw`\b${each}:[^,\n]*context\.${each}\b`),
  );
}

function records(fields: readonly string[], clues: Clues, depth: number): Data[] {
  const columns = fields.map((member) => guesses(member, clues, depth + 1));
  const rows = combinations(columns, (index) => clues.about(fields[index] ?? '') !== undefined, 32);
  return distinct(rows.map((row) => Object.fromEntries(fields.map((member, index) => [member, row[index]]))));
}

function lists(field: string, name: string, clues: Clues, depth: number): Data[] {
  const { code } = clues;
  const parameters = captures(code, String.raw`${name}\??\.(?:${LIST_METHODS})\(\(?(\w+)\)? *=>`);
  const indexed = captures(code, String.raw`${name}(?:\?\.)?\[\d+\]\??\.(\w+)\b(?!\()`);
  const fields = new Set([...indexed, ...parameters.flatMap((each) => fieldsOf(each, code))]);
  const items = fields.size > 0 && depth < DEEPEST ? records([...fields], clues, depth) : [`sample ${field}`];
  // Code that takes an item by its index counts on there being one.
  return [...items.map((item) => [item]), ...(indexed.length > 0 ? [] : [[]])];
}

function scalars(field: string, name: string, clues: Clues): Data[] {
  const text = `sample ${field}`;
  const literals = clues.about(field);
  if (!literals) return [text];
  const { strings, numbers: points } = literals;
  if (has(clues.code, String.raw`${name}\??\.length\b`))
    return [text, '', ...points.map((n) => 'x'.repeat(Math.min(Math.abs(n), 1e5) + 1))];
  const isOrdered = has(clues.code, `${name} ?[<>]|[^=][<>]=? ?${PATH}${name}`);
  const compared = [
    ...(strings.length > 0 ? [...strings, text] : []),
    ...(points.length > 0 || isOrdered ? numbers({ formats: [] }, literals, false) : []),
  ];
  return distinct(compared.length > 0 && !clues.extraSamples ? compared : [...compared, true, false]);
}

function escaped(name: string): string {
  return name.replace(/\W/g, '\\$&');
}

function has(code: string, pattern: string): boolean {
  return new RegExp(pattern).test(code);
}

function captures(code: string, pattern: string): string[] {
  return [...code.matchAll(new RegExp(pattern, 'g'))].map(([, first = '']) => first);
}
