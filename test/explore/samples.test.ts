import { assign } from 'xstate';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readClues } from '../../src/explore/samples/clues.ts';
import { samplesOf } from '../../src/explore/samples/from-schema.ts';
import { final, flow, step } from './fixtures.ts';

const guarded = (guard, actions) =>
  readClues(
    flow(
      {
        context: {},
        states: { a: { invoke: { src: 's', onDone: { guard, actions, target: 'b' } } }, b: final },
      },
      { s: step() },
    ),
  );
const samples = (schema, { guard, actions, given = [] } = {}) =>
  samplesOf(schema, given, 'output', guarded(guard, actions)).values;

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});

describe('every sample passes its schema, and there is one', () => {
  test.each(
    Object.entries({
      email: z.email(),
      url: z.url(),
      uuid: z.uuid(),
      uuidv7: z.uuidv7(),
      ulid: z.ulid(),
      nanoid: z.nanoid(),
      datetime: z.iso.datetime({ precision: 3 }),
      day: z.iso.date(),
      base64: z.base64().min(4),
      jwt: z.jwt(),
      pattern: z.string().regex(/^[A-Z]{2}-\d{4,}$/),
      affixes: z.string().startsWith('ord_').endsWith('.json').max(12),
      exactLength: z.string().length(40),
      upper: z.string().uppercase().min(2),
      template: z.templateLiteral(['v', z.int()]),
      openInterval: z.number().gt(0).lt(0.001),
      negative: z.int().negative(),
      multiple: z.number().multipleOf(7).min(100),
      date: z.date().min(new Date('2040-01-01')),
      transform: z.string().transform((text) => text.length),
      preprocess: z.preprocess((value) => value, z.int().min(5)),
      coerce: z.coerce.number().min(3),
      tuple: z.tuple([z.string(), z.boolean()]),
      enumRecord: z.record(z.enum(['a', 'b']), z.int()),
      intersection: z.object({ a: z.string() }).and(z.object({ b: z.int() })),
      recursive: Tree,
      json: z.json(),
      longArray: z.array(z.email()).min(3),
      refined: z.object({ from: z.int(), to: z.int() }).refine(({ from, to }) => from < to),
      oneOfTwo: z
        .object({ a: z.string().optional(), b: z.string().optional() })
        .refine(({ a, b }) => !a !== !b),
    }),
  )('%s', (_name, schema) => {
    const values = samples(schema);
    expect(values.length).toBeGreaterThan(0);
    expect(values.filter((value) => !schema.safeParse(value).success)).toEqual([]);
  });
});

test('a schema gives its members, arms, absences and bounds', () => {
  const values = samples(
    z.object({
      kind: z.enum(['a', 'b', 'c']),
      flag: z.boolean(),
      note: z.string().nullish(),
      score: z.int().min(3).max(9),
      tags: z.array(z.string()).max(4),
      shape: z.discriminatedUnion('is', [z.object({ is: z.literal('x') }), z.object({ is: z.literal('y') })]),
    }),
  );
  const seen = (read) => [...new Set(values.map(read))];
  expect(seen(({ kind }) => kind)).toEqual(['a', 'b', 'c']);
  expect(seen(({ flag }) => flag)).toEqual([true, false]);
  expect(seen(({ note }) => note)).toEqual(['sample note', undefined, null, '']);
  expect(seen(({ score }) => score)).toEqual(expect.arrayContaining([3, 9]));
  expect(seen(({ tags }) => tags.length)).toEqual(expect.arrayContaining([0, 1, 4]));
  expect(seen(({ shape }) => shape.is)).toEqual(['x', 'y']);
});

test("a guard's numbers come with the values beside and between them", () => {
  const guard = ({ event }) => event.output.total > 1_000 && event.output.total <= 2e3;
  const totals = samples(z.object({ total: z.int() }), { guard }).map(({ total }) => total);
  expect(totals).toEqual(expect.arrayContaining([999, 1000, 1001, 1500, 1999, 2000, 2001]));
});

test("a guard's texts and patterns go to the field that it reads", () => {
  const guard = ({ event }) =>
    event.output.country === "Côte d'Ivoire" || /^urgent-\d$/.test(event.output.subject);
  const values = samples(z.object({ country: z.string(), subject: z.string(), other: z.string() }), {
    guard,
  });
  expect(values.map(({ country }) => country)).toContain("Côte d'Ivoire");
  expect(values.some(({ subject }) => /^urgent-\d$/.test(subject))).toBe(true);
  expect(new Set(values.map(({ other }) => other))).toEqual(new Set(['sample other', '']));
});

test.each([
  ['a negative number', ({ context }) => context.field > -0x10, { numbers: [-16], strings: [] }],
  ['a division', ({ context }) => context.field / 2 > context.other / 4, { numbers: [2, 4], strings: [] }],
  ['an escape', ({ context }) => context.field === '\x1b\r', { numbers: [], strings: ['\x1b\r'] }],
  [
    'a template',
    ({ context }) => `id-${context.field}` === 'id-7',
    { numbers: [], strings: ['id-', 'id-7'] },
  ],
  ['a string that && cuts', ({ context }) => context.field > 5 + 'a && b'.length, { numbers: [5] }],
])('the literals of a guard are read from %s', (_name, guard, literals) => {
  expect(guarded(guard).about('field')).toMatchObject(literals);
});

test('literals follow a field through an assign that renames it', () => {
  const guard = ({ context }) => context.risk === 42;
  const actions = assign({ risk: ({ event }) => event.output.score });
  expect(samples(z.object({ score: z.int() }), { guard, actions })).toContainEqual({ score: 42 });
});

test("the user's sample comes first, and is varied where the schema alone gives nothing", () => {
  const schema = z.object({ key: z.string().refine((key) => key === 'k-7'), ok: z.boolean() });
  expect(samples(schema)).toEqual([]);
  expect(samples(schema, { given: [{ key: 'k-7', ok: false }] })).toEqual([
    { key: 'k-7', ok: false },
    { key: 'k-7', ok: true },
  ]);
});
