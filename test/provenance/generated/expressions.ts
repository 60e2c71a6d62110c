import { z } from 'zod';

/*
 * Source text that computes data. Every record takes its fields from one short list of names, each with one type,
 * so that any two values can meet, and a model's field often has a trusted namesake.
 */

export const TYPES = {
  n: 'number',
  m: 'number',
  s: 'string',
  t: 'string',
  b: 'boolean',
  c: 'boolean',
  item: 'item',
  other: 'item',
  lines: 'items',
  ns: 'numbers',
  at: 'date',
  byKey: 'table',
};
export const NAMES = Object.keys(TYPES);
/** A model answers in JSON of a fixed shape, so Dates and tables are only ever computed. */
export const isJson = (name) => !['date', 'table'].includes(TYPES[name]);
export const ITEM = ['n', 's', 'b'];

const Item = z.object({ n: z.number(), s: z.string(), b: z.boolean() });
export const SCHEMAS = {
  number: z.number(),
  string: z.string(),
  boolean: z.boolean(),
  item: Item,
  items: z.array(Item),
  numbers: z.array(z.number()),
  date: z.date(),
  table: z.record(z.string(), Item),
};

/** A gate with one of these is not shown all of a field. */
export const NARROW_SCHEMAS = {
  ...SCHEMAS,
  number: z.number().transform((number) => `parity ${number % 2}`),
  item: Item.pick({ n: true, b: true }),
  items: z.array(Item.pick({ n: true, s: true })),
};

/** What an expression can read of the record `holder`. */
export function scopeOf(holder, names) {
  return names.flatMap((name) => [
    { code: `${holder}.${name}`, type: TYPES[name] },
    ...(TYPES[name] === 'item' ? scopeOf(`${holder}.${name}`, ITEM) : []),
  ]);
}

/** No form lets a condition pick between two values, since a model's choice among trusted ones is not followed. */
const FORMS = {
  number: [
    (of) => `(${of('number')} + ${of('number')})`,
    (of) => `(${of('number')} * ${of('number')})`,
    (of) => `(${of('number')} % 2)`,
    (of) => `Math.abs(${of('number')})`,
    (of) => `Number(${of('boolean')})`,
    (of) => `${of('string')}.length`,
    (of) => `${of('items')}.length`,
    (of) => `${of('items')}.reduce((sum, line) => sum + line.n, 0)`,
    (of) => `(${of('numbers')}[0] ?? 0)`,
    (of) => `(${of('date')}.getTime() % 1000)`,
    (of) => `Object.keys(${of('table')}).length`,
  ],
  string: [
    (of) => `\`\${${of('string')}}-\${${of('number')}}\``,
    (of) => `(${of('string')} + ${of('string')})`,
    (of) => `${of('string')}.toLowerCase()`,
    (of) => `${of('string')}.slice(0, 2)`,
    (of) => `JSON.stringify(${of('item')})`,
    (of) => `Object.values(${of('item')}).join()`,
    (of) => `${of('items')}.map((line) => line.s).join('')`,
    (of) => `Object.keys(${of('table')}).join()`,
  ],
  boolean: [
    (of) => `(!${of('boolean')})`,
    (of) => `(${of('boolean')} && ${of('boolean')})`,
    (of) => `(${of('boolean')} !== ${of('boolean')})`,
    (of) => `(${of('number')} > ${of('number')})`,
    (of) => `(${of('string')} === ${of('string')})`,
    (of) => `${of('items')}.some((line) => line.b)`,
  ],
  item: [
    (of) => `({ n: ${of('number')}, s: ${of('string')}, b: ${of('boolean')} })`,
    (of) => `({ ...${of('item')}, n: ${of('number')} })`,
    (of) => `({ ...${of('item')}, s: 'aa' })`,
    (of) => `JSON.parse(JSON.stringify(${of('item')}))`,
    (of) => `structuredClone(${of('item')})`,
    (of) => `Object.fromEntries(Object.entries(${of('item')}))`,
    // With literals for defaults, an empty list would be a choice of constants.
    (of) => `({ n: Number(), s: String(), b: Boolean(), ...${of('items')}.at(-1) })`,
  ],
  items: [
    (of) => `[${of('item')}, ${of('item')}]`,
    (of) => `[...${of('items')}.slice(0, 2), ${of('item')}]`,
    (of) => `${of('items')}.map((line) => ({ ...line, n: line.n + ${of('number')} }))`,
    (of) => `${of('items')}.filter((line) => line.b)`,
    (of) => `${of('items')}.toReversed()`,
    (of) => `Object.values(${of('table')}).slice(0, 3)`,
    (of) => `JSON.parse(JSON.stringify(${of('items')}))`,
  ],
  numbers: [
    (of) => `[${of('number')}, ${of('number')}]`,
    (of) => `${of('items')}.map((line) => line.n)`,
    (of) => `${of('numbers')}.map((each) => each * 2)`,
    (of) => `[...${of('numbers')}]`,
  ],
  date: [
    (of) => `new Date(${of('number')} % 1e9)`,
    (of) => `new Date(${of('date')}.getTime() + (${of('number')} % 1e9))`,
  ],
  table: [
    (of) => `({ [${of('string')}]: ${of('item')} })`,
    (of) => `({ [${of('string')}.slice(0, 3)]: ${of('item')} })`,
    (of) => `({ ...${of('table')}, [${of('string')}]: ${of('item')} })`,
    (of) => `Object.fromEntries(${of('items')}.map((line) => [line.s, line]))`,
  ],
};

const CONSTANTS = {
  number: '(1)',
  string: "'aa'",
  boolean: 'true',
  item: "({ n: 1, s: 'aa', b: true })",
  items: "[{ n: 2, s: 'bb', b: true }]",
  numbers: '[1, 2]',
  date: 'new Date(0)',
  table: '({})',
};

/**
 * Ways in which a gate reads the field `$`, of which only the first reads all of it. The first element may be the
 * only one, and then the gate has had the whole list, so it is read with the length.
 */
const READS = {
  item: ['$', '$.n', '$.s'],
  items: ['$', '$.map((line) => line.n)', '$.map(({ s, b }) => [s, b])', '[$[0], $.length]', '$.length'],
  numbers: ['$', '[$[0], $.length]', '$.length'],
  table: ['$', 'Object.keys($)'],
};

export function expressions({ below, chance, pick }) {
  function expression(type, scope, depth = 2) {
    const copies = scope.filter((each) => each.type === type);
    if (depth > 0 && chance(copies.length > 0 ? 0.2 * depth : 0.9))
      return pick(FORMS[type])((inner) => expression(inner, scope, depth - 1));
    return copies.length > 0 ? pick(copies).code : CONSTANTS[type];
  }

  const some = (names, most = 3) => [...new Set(Array.from({ length: 1 + below(most) }, () => pick(names)))];

  const fields = (names, scope) =>
    names.map((name) => `${name}: ${expression(TYPES[name], scope)}`).join(', ');

  /** What a gate reads of `value`: all of it, or parts of some fields. */
  function reading(names) {
    if (chance(0.5)) return 'value';
    const read = names.filter(() => chance(0.7));
    return `[${read.map((name) => pick(READS[TYPES[name]] ?? ['$']).replaceAll('$', `value.${name}`)).join(', ')}]`;
  }

  return { expression, some, fields, reading };
}
