import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { jsonSchemaOf } from '../../server/schemas/json-schema.ts';
import { editableShape, editsIn } from '../../server/studio/approvals/edits.ts';
import { fromForm, issuesAt, toForm } from '../../server/studio/form/form-value.ts';
import { fieldOf, labelOf, shapeOf } from '../../server/studio/form/shape.ts';

const shapeFor = (schema) => shapeOf(jsonSchemaOf(schema, 'input'));
const typed = (schema, text) => fromForm(shapeFor(z.object({ field: schema })), { field: text });

describe('a form made from a schema', () => {
  test.each([
    ['line', z.string().max(80)],
    ['line', z.email().nullable()],
    ['text', z.string().max(4000)],
    ['file', z.base64()],
    ['number', z.int().nullable()],
    ['date', z.iso.date()],
    ['time', z.date()],
    ['choice', z.boolean()],
    ['choice', z.union([z.literal('all'), z.literal(3)])],
    ['list', z.array(z.string())],
    ['json', z.record(z.string(), z.number())],
    ['json', z.tuple([z.string()], z.number())],
    ['json', z.union([z.string(), z.number()])],
  ])('has a %s control (%#)', (kind, schema) => {
    expect(shapeFor(schema).kind).toBe(kind);
  });

  test('ends where a schema contains itself', () => {
    const Tree = z.object({
      get children() {
        return z.array(Tree);
      },
    });
    expect(fieldOf(shapeFor(Tree), 'children').shape.item.kind).toBe('json');
    const tree = fieldOf(shapeFor(z.object({ tree: Tree })), 'tree').shape;
    expect(fieldOf(tree, 'children').shape.item.kind).toBe('json');
  });

  test('gives back the value that it was filled with', () => {
    const shape = shapeFor(
      z.object({
        constructor: z.string(),
        urgent: z.boolean(),
        owner: z.string().nullable(),
        due: z.date(),
        lines: z.array(z.object({ sum: z.number(), tags: z.record(z.string(), z.number()) })),
      }),
    );
    const value = {
      constructor: ' 請求書\n',
      urgent: false,
      owner: null,
      due: '2027-01-10T09:30:00.000Z',
      lines: [{ sum: 0, tags: { a: 1 } }],
    };
    expect(fromForm(shape, toForm(shape, value))).toEqual({ value, issues: [] });
  });

  test('leaves out what is optional and untouched, and keeps a list that was emptied', () => {
    const shape = shapeFor(
      z.object({
        note: z.string().optional(),
        address: z.object({ street: z.string().min(1), home: z.boolean().default(true) }).optional(),
        tags: z.array(z.string()).default(['new']),
      }),
    );
    expect(fromForm(shape, { ...Object(toForm(shape)), tags: [] })).toEqual({
      value: { tags: [] },
      issues: [],
    });
  });

  test.each(['', '1,250', '0x10', '12 euros', '1e999', '9007199254740993'])(
    'does not guess at the number "%s"',
    (text) => {
      expect(typed(z.number(), text)).toEqual({
        value: {},
        issues: [{ path: 'field', message: expect.any(String) }],
      });
    },
  );

  test('puts each issue beside exactly one control', () => {
    const shape = shapeFor(z.object({ tag: z.string(), tags: z.record(z.string(), z.number()) }));
    const issues = ['', 'tag', 'tags.a', 'other'].map((path) => ({ path, message: 'Wrong' }));
    expect(issuesAt(issues, shape, [])).toEqual(['Wrong', 'other: Wrong']);
    expect(issuesAt(issues, fieldOf(shape, 'tag').shape, ['tag'])).toEqual(['Wrong']);
    expect(issuesAt(issues, fieldOf(shape, 'tags').shape, ['tags'])).toEqual(['a: Wrong']);
  });
});

test("a declared field's name is put in words, but a record's key is data and stays as it is", () => {
  const shape = shapeFor(z.object({ sumsByPayee: z.record(z.string(), z.number()) }));
  const sums = fieldOf(shape, 'sumsByPayee').shape;
  expect(labelOf('sumsByPayee', sums)).toBe('Sums by payee');
  const key = 'ann_lee@pay-me.example';
  expect(labelOf(key, fieldOf(sums, key)?.shape)).toBe(key);
  expect(labelOf('\u202eann', undefined)).toBe('[U+202E]ann');
});

describe("an approver's edits", () => {
  const input = { payee: 'Harbour', amount: 20, due: '2027-01-10T09:30:00.123Z' };
  const whole = shapeFor(z.object({ payee: z.string(), amount: z.number().optional(), due: z.date() }));
  const shape = editableShape(whole, { input, editable: ['amount', 'due'] });

  test('are only the fields that were touched', () => {
    expect(editsIn(shape, input, toForm(shape, input))).toEqual({});
    expect(editsIn(shape, input, { ...Object(toForm(shape, input)), amount: '15' })).toEqual({ amount: 15 });
  });

  test('cannot blank a value, which would approve the old one unseen', () => {
    const { issues } = fromForm(shape, { ...Object(toForm(shape, input)), amount: '' });
    expect(issues).toEqual([{ path: 'amount', message: 'Fill this in.' }]);
  });
});
