import { expect, test } from 'vitest';
import { z } from 'zod';
import { llm } from '../../src/index.ts';
import { answerWire } from '../../src/steps/model/wire-schema.ts';
import { checkRequest } from '../support/mock-anthropic-rules.ts';

const DAY = '2030-01-02T03:04:05.000Z';
const day = new Date(DAY);
const Named = z.object({ at: z.date() }).meta({ id: 'a/named~one' });
const fields = (count, field) =>
  z.object(Object.fromEntries(Array.from({ length: count }, (_, index) => [`f${index}`, field])));

function accept(schema) {
  const body = {
    model: 'm',
    max_tokens: 1,
    messages: [{ role: 'user', content: 'Hi' }],
    output_config: { format: { type: 'json_schema', schema } },
  };
  checkRequest(body, { thoughts: new Map(), calls: new Map(), paused: new Set() });
}

test.each([
  ['bounds', z.number().min(1).max(5), 3, 3],
  ['a pattern', z.string().regex(/(?=a)a/), 'a', 'a'],
  ['an email', z.email(), 'a@b.example', 'a@b.example'],
  ['a date', z.date(), DAY, day],
  ['a coerced date', z.coerce.date(), DAY, day],
  ['a described, optional date', z.date().describe('When').optional(), DAY, day],
  ['a nullable date', z.date().nullable(), DAY, day],
  ['a null date', z.date().nullable(), null, null],
  ['a date or a word', z.union([z.date(), z.string()]), 'never', 'never'],
  ['a record', z.record(z.string(), z.date()), [{ key: 'a', value: DAY }], { a: day }],
  ['an empty record', z.record(z.string(), z.number()), [], {}],
  ['a record of known keys', z.record(z.enum(['a', 'b']), z.number()), { a: 1, b: 2 }, { a: 1, b: 2 }],
  ['a partial record', z.partialRecord(z.enum(['a', 'b']), z.number()), [{ key: 'b', value: 2 }], { b: 2 }],
  ['a tuple', z.tuple([z.string(), z.date()]), { 0: 'a', 1: DAY }, ['a', day]],
  ['a transform', z.string().transform((text) => text.length), 'abc', 3],
  ['a list with a length', z.array(z.date()).length(2), [DAY, DAY], [day, day]],
  ['a loose object', z.looseObject({ a: z.string() }), { a: 'x' }, { a: 'x' }],
  [
    'an intersection',
    z.object({ a: z.date() }).and(z.object({ b: z.int() })),
    { a: DAY, b: 1 },
    { a: day, b: 1 },
  ],
  ['a schema with an id', z.array(Named), [{ at: DAY }], [{ at: day }]],
  ['literals', z.literal(['a', 1, null]), 1, 1],
  [
    'a discriminated union',
    z.discriminatedUnion('is', [
      z.object({ is: z.literal('text'), of: z.string() }),
      z.object({ is: z.literal('day'), of: z.date() }),
    ]),
    { is: 'day', of: DAY },
    { is: 'day', of: day },
  ],
])('%s is sent in a form that the API takes, and comes back whole', (_name, field, written, value) => {
  // Zod's own reading of what was sent shows that the model could have written this.
  const roundTrip = (schema, answer) => {
    const wire = answerWire(schema, 'output');
    accept(wire.schema);
    const sent = z.fromJSONSchema(wire.schema);
    return schema.parse(wire.decode(sent.safeParse(answer).success ? answer : sent.parse({ value: answer })));
  };
  expect(roundTrip(z.object({ field }), { field: written })).toEqual({ field: value });
  expect(roundTrip(field, written)).toEqual(value);
});

test('the bounds that were left out are told to the model', () => {
  const { schema } = answerWire(
    z.object({ score: z.int().min(1).describe('How good.'), name: z.string().max(9).nullable() }),
    'output',
  );
  expect(schema.properties).toEqual({
    score: { type: 'integer', description: 'How good. (minimum: 1)' },
    name: { anyOf: [{ type: 'string', description: '(maxLength: 9)' }, { type: 'null' }] },
  });
});

test('the strict mock would reject the schema as Zod writes it', () => {
  const { $schema: _dialect, ...plain } = z.toJSONSchema(z.object({ score: z.number().min(1) }));
  expect(() => accept(plain)).toThrow('minimum is not supported');
});

const Tree = z.object({
  get branches() {
    return z.array(Tree);
  },
});

test.each([
  [Tree, 'output.branches[] is recursive'],
  [z.object({ tree: Tree }), 'output.tree.branches[] is recursive'],
  [z.object({ rows: z.array(z.object({ extra: z.unknown() })) }), 'output.rows[].extra has no type'],
  [z.object({ big: z.bigint() }), 'output.big has no type'],
  [z.object({ row: z.tuple([z.string()], z.number()) }), 'output.row is a tuple with a rest'],
  [fields(25, z.string().optional()), 'output.f24 is one too many: the API takes 24 optional'],
  [fields(17, z.string().nullable()), 'output.f16 is one too many: the API takes 16 unions'],
])('what cannot be adapted is refused by name when the step is defined (%#)', (output, message) => {
  expect(() => llm({ input: z.string(), output, model: 'claude-haiku-5-5', prompt: String })).toThrow(
    expect.objectContaining({
      code: 'invalid_workflow',
      message: expect.stringContaining(`llm(): ${message}`),
    }),
  );
});

test('a schema at the limits is taken', () => {
  const schema = z.object({ a: fields(24, z.string().optional()), b: fields(16, z.string().nullable()) });
  expect(() => accept(answerWire(schema, 'output').schema)).not.toThrow();
});
