import { expect, it } from 'vitest';
import { z } from 'zod';
import { withDates } from '../../src/core/dates.ts';

const text = '2030-01-02T03:04:05Z';
const date = new Date(text);
const Tree = z.object({ at: z.date(), children: z.lazy(() => z.array(Tree)).optional() });

it.each([
  ['a wrapped date', z.date().nullable().optional().readonly(), text, date],
  ['a day', z.date(), '2030-01-02', new Date('2030-01-02T00:00:00Z')],
  ['a record', z.record(z.string(), z.date()), { a: text }, { a: date }],
  ['a list of lazy dates', z.array(z.lazy(() => z.tuple([z.date()]))), [[text]], [[date]]],
  ['a tuple', z.tuple([z.string()], z.date()), [text, text], [text, date]],
  [
    'a recursive schema',
    Tree,
    { at: text, children: [{ at: text }] },
    { at: date, children: [{ at: date }] },
  ],
  [
    'an intersection',
    z.object({ a: z.date() }).and(z.object({ b: z.date() })),
    { a: text, b: text },
    { a: date, b: date },
  ],
  ['a transformed date', z.date().transform((at) => at.getTime()), text, date],
  ['a union that takes text first', z.union([z.string(), z.date()]), text, text],
  [
    'the matching side of a union',
    z.union([z.object({ k: z.literal(1), v: z.string() }), z.object({ k: z.literal(2), v: z.date() })]),
    { k: 2, v: text },
    { k: 2, v: date },
  ],
  ['text that the schema converts itself', z.string().transform((at) => new Date(at)), text, text],
  ['a time without a zone', z.date(), '2030-01-02T03:04:05', '2030-01-02T03:04:05'],
  ['a day that does not exist', z.date(), '2030-02-30', '2030-02-30'],
  ['a field that the schema lacks', z.object({}), { constructor: text }, { constructor: text }],
])('reads %s', (_name, schema, given, expected) => {
  expect(withDates(schema, given)).toEqual(expected);
});
