import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { formSchemaOf, givenOutputOf, jsonSchemaOf } from '../../server/schemas/json-schema.ts';
import { editablePart, editsIn } from '../../server/studio/approvals/edits.ts';
import { fieldSlot, parsedToForm, slotOf, toForm } from '../../server/studio/form/form-value.ts';
import { armsOf, hintOf, labelOf } from '../../server/studio/form/labels.ts';
import { inPlainWords, problemsAt } from '../../server/studio/form/problems.ts';
import { fromForm, switchEditor } from '../../server/studio/form/read.ts';
import { totalsOf } from '../../server/studio/values/amounts.ts';
import { compareRows } from '../../server/studio/values/changes.ts';
import { glance } from '../../server/studio/values/preview.ts';
import { Shape } from '../../src/core/shape.ts';
import { cases, withoutBlanks } from './fixtures/schemas.ts';

const shapeFor = (schema) => Shape.of(jsonSchemaOf(schema, 'input'));
const filled = (shape, value) => slotOf(shape, toForm(shape, value));

/** The form after `text` is typed over one of its fields. */
function typeInto(slot, name, text) {
  const fields = { ...slot.entered.fields, [name]: { kind: fieldSlot(slot, name).entered.kind, text } };
  return { ...slot, entered: { ...slot.entered, fields } };
}
const typed = (schema, text) =>
  fromForm(typeInto(filled(shapeFor(z.object({ field: schema }))), 'field', text));

/** A copy, as a draft is stored, with `change` applied to each control. */
const eachControl = (slot, change) => ({
  ...slot,
  entered: JSON.parse(JSON.stringify(slot.entered), (_, part) =>
    part?.kind && 'text' in part ? change(part) : part,
  ),
});

beforeEach(() => void vi.stubEnv('TZ', 'America/New_York'));
afterEach(() => void vi.unstubAllEnvs());

describe('for any schema and value', () => {
  const holds = (check) =>
    fc.assert(
      fc.property(cases, fc.nat(), ({ schema, value }, pick) =>
        check(filled(shapeFor(schema), value), value, pick),
      ),
      { seed: 21, numRuns: 400 },
    );

  test('an untouched value comes back exactly, also from a draft and through JSON', () =>
    holds((slot, value) => {
      const draft = eachControl(slot, (control) => control);
      const json = { ...draft, entered: switchEditor(draft).entered };
      const back = { ...json, entered: switchEditor(json).entered };
      expect([json.entered.kind, back.entered.kind]).toEqual(['any', 'object']);
      for (const each of [slot, draft, json, back]) expect(fromForm(each)).toEqual({ value, issues: [] });
    }));

  test('the text that is shown, typed anew, gives the same value', () =>
    holds((slot, value) => {
      const retyped = fromForm(eachControl(slot, ({ kind, text }) => ({ kind, text })));
      expect(retyped.issues).toEqual([]);
      expect(withoutBlanks(retyped.value)).toEqual(withoutBlanks(value));
    }));

  test('text in any control is sent or refused, and never dropped', () =>
    holds((slot, _value, pick) => {
      let controls = 0;
      eachControl(slot, () => controls++);
      let index = 0;
      const { value, issues } = fromForm(
        eachControl(slot, (each) => (index++ === pick % controls ? { kind: each.kind, text: '02/3' } : each)),
      );
      expect(issues.length + JSON.stringify(value).split('"02/3"').length - 1).toBe(Math.min(controls, 1));
    }));
});

describe('a form', () => {
  test.each([
    ['text', z.email().nullable()],
    ['file', z.base64()],
    ['number', z.int().nullable()],
    ['number', z.number().meta({ id: 'money/amount' })],
    ['date', z.iso.date()],
    ['time', z.date()],
    ['choice', z.boolean()],
    ['choice', z.union([z.literal('all'), z.literal(3)])],
    ['list', z.array(z.string())],
    [
      'object',
      z
        .object({ a: z.string() })
        .describe('A')
        .and(z.object({ b: z.string() }).meta({ id: 'B' })),
    ],
    ['union', z.union([z.string(), z.number()])],
    ['any', z.record(z.string(), z.number())],
    ['any', z.tuple([z.string()], z.number())],
  ])('has a %s control (%#)', (kind, schema) => {
    expect(shapeFor(z.object({ field: schema })).field('field').kind).toBe(kind);
  });

  test('goes as deep as the value, where a schema contains itself', () => {
    const Tree = z.object({ children: z.lazy(() => z.array(Tree)) });
    const value = { children: [{ children: [{ children: [] }] }] };
    const slot = filled(shapeFor(Tree), value);
    expect(JSON.stringify(slot.entered)).not.toContain('"any"');
    expect(fromForm(slot).value).toEqual(value);
  });

  test('names the arms of a union by their title, their tag, their fields or their type', () => {
    const names = (arms) => armsOf(shapeFor(z.union(arms))).map(({ name }) => name);
    const tagged = (by) => z.object({ by: z.literal(by) });
    expect(names([tagged('bankTransfer'), tagged('card').meta({ title: 'By card' })])).toEqual([
      'Bank transfer',
      'By card',
    ]);
    expect(names([z.object({ iban: z.string() }), z.email(), z.url(), z.literal('all')])).toEqual([
      'IBAN',
      'Text',
      'Text (3)',
      'A fixed value',
    ]);
  });

  test('never lets a cleared field fall back to its default', () => {
    expect(typed(z.number().default(5), '').issues).toMatchObject([{ message: 'Fill this in.' }]);
    expect(typed(z.string().default('new'), '').value).toEqual({ field: '' });
    expect(typed(z.number().nullable().default(5), '').value).toEqual({ field: null });
    expect(typed(z.number().optional(), '')).toEqual({ value: {}, issues: [] });
  });

  test.each([
    ...['1,250', '9.800', '-1.125', '12,5', '0x10', '12 euros', '1e999', '1e-999', '9007199254740993'].map(
      (text) => [text, z.number()],
    ),
    ...['2026-02-29', '02/28/2026', '2026-02'].map((text) => [text, z.iso.date()]),
    ...['2026-02-29 10:00', '2026-02-28 1', '2026-02-28 25:00', '2026-03-08 02:30', '2026-11-01 01:30'].map(
      (text) => [text, z.date()],
    ),
    ['[9007199254740993]', z.unknown()],
    ['1e999', z.unknown()],
  ])('does not guess at "%s"', (text, schema) => {
    expect(typed(schema.optional(), text)).toMatchObject({ issues: [{ path: 'field', isBlank: false }] });
  });

  test.each([
    ['1,250.50', z.number(), 1250.5],
    ['1.1250', z.number(), 1.125],
    ['0.125', z.number(), 0.125],
    ['2027-01-10', z.date(), '2027-01-10T00:00:00.000Z'],
    ['2026-11-01 01:30 -05:00', z.date(), '2026-11-01T06:30:00.000Z'],
    ['2027-01-10 09:30', z.iso.datetime({ precision: 0 }), '2027-01-10T14:30:00Z'],
  ])('reads "%s"', (text, schema, field) => {
    expect(typed(schema, text)).toEqual({ value: { field }, issues: [] });
  });

  test('shows as JSON what its controls would lose', () => {
    const value = { sum: '12', payee: { name: 'Ann', note: 'Extra' } };
    const slot = filled(
      shapeFor(z.object({ sum: z.number(), payee: z.object({ name: z.string() }) })),
      value,
    );
    expect(slot.entered.fields).toMatchObject({ sum: { kind: 'any' }, payee: { kind: 'any' } });
    expect(fromForm(slot).value).toEqual(value);
  });

  test('puts each issue beside exactly one control', () => {
    const slot = filled(shapeFor(z.object({ tag: z.string(), tags: z.record(z.string(), z.number()) })));
    const issues = ['', 'tag', 'tags.a', 'other'].map((path) => ({ path, message: 'Wrong' }));
    expect(problemsAt(issues, slot, [])).toEqual(['Wrong', 'other: Wrong']);
    expect(problemsAt(issues, fieldSlot(slot, 'tag'), ['tag'])).toEqual(['Wrong']);
    expect(problemsAt(issues, fieldSlot(slot, 'tags'), ['tags'])).toEqual(['a: Wrong']);
  });

  test.each([
    [z.number().max(5000), 6000, 'It must be at most 5,000.'],
    [z.number().positive(), 0, 'It must be more than 0.'],
    [z.int(), 1.5, 'Enter a whole number.'],
    [z.string().length(3), 'EURO', 'It must have exactly 3 characters.'],
    [z.array(z.string()).min(1), [], 'It must have at least 1 item.'],
    [z.date().min(new Date('2030-01-01')), new Date(0), 'It cannot be before 2030-01-01T00:00:00.000Z.'],
    [z.email(), 'ann', 'This is not a valid email address.'],
    [z.string().regex(/^\d+$/), 'x', 'This is not written in the form that is expected.'],
    [z.string(), undefined, 'Fill this in.'],
    [z.number().max(5, 'Ask the owner'), 6, 'Ask the owner'],
  ])("puts Zod's message in plain words (%#)", (schema, value, words) => {
    expect(inPlainWords(schema.safeParse(value).error.issues[0].message)).toBe(words);
  });

  test("puts a declared field's name in words, but a record's key is data and stays as it is", () => {
    const shape = shapeFor(z.object({ sumsByPayee: z.record(z.string(), z.number()) }));
    expect(labelOf(shape, 'sumsByPayee')).toBe('Sums by payee');
    expect(labelOf(shape.field('sumsByPayee'), 'ann_lee@pay-me.example')).toBe('ann_lee@pay-me.example');
    expect(labelOf(shape, '\u202eann')).toBe('[U+202E]ann');
  });
});

describe("an approver's edits", () => {
  const input = { payee: 'Harbour', amount: 20, due: '2027-01-10T09:30:00.123Z' };
  const whole = shapeFor(
    z.object({
      payee: z.string(),
      amount: z.number().optional(),
      due: z.date(),
      later: z.number().default(1),
    }),
  );
  const { shape, value } = editablePart(whole, { input, editable: ['amount', 'due', 'later'] });
  const edit = (text) => editsIn(typeInto(filled(shape, value), 'amount', text), value);

  test('are only the fields that were touched and differ', () => {
    expect(edit('20.0')).toEqual({ edits: {}, issues: [] });
    expect(edit('15')).toEqual({ edits: { amount: 15 }, issues: [] });
  });

  test('cannot blank a value, which would approve the old one unseen', () => {
    expect(edit('').issues).toMatchObject([{ path: 'amount', message: 'Fill this in.' }]);
  });

  test('of a list are marked so that both its old rows and its new ones can be read off', () => {
    const lists = fc.array(fc.record({ n: fc.nat(3) }), { maxLength: 6 });
    fc.assert(
      fc.property(lists, lists, (before, after) => {
        const rows = compareRows(before, after);
        expect(rows.filter(({ mark }) => mark !== 'Removed').map((row) => row.value)).toEqual(after);
        expect(rows.filter(({ mark }) => mark !== 'Added').map((row) => row.before ?? row.value)).toEqual(
          before,
        );
      }),
      { seed: 21, numRuns: 300 },
    );
    const marks = (...numbers) =>
      compareRows(...numbers.map((list) => list.map((n) => ({ n })))).map(({ mark = '' }) => mark);
    expect(marks([1, 2, 3, 4], [2, 9, 4, 5])).toEqual(['Removed', '', 'Changed', '', 'Added']);
    expect(marks([1, 1, 1], [1, 9, 1])).toEqual(['', 'Changed', '']);
  });
});

describe('a form for a logged output', () => {
  const cents = z.number().transform((dollars) => dollars * 100);
  const formOf = (field, given) => {
    const schema = z.object({ field, memo: z.string().trim() });
    const shape = Shape.of(givenOutputOf(schema));
    return slotOf(shape, parsedToForm(shape, schema.parse({ field: given, memo: 'mug' })));
  };

  test.each([
    [cents, 40, 'field'],
    [cents.optional(), 40, 'field'],
    [cents.nullable(), 40, 'field'],
    [cents.prefault(1), 40, 'field'],
    [z.number().overwrite((dollars) => dollars * 100), 40, 'field'],
    [z.preprocess((dollars) => dollars * 100, z.number()), 40, 'field'],
    [z.string().transform(Number).pipe(z.number()), '40', 'field'],
    [z.array(cents), [40], 'field[0]'],
    [z.array(z.number()).transform((all) => all.map((each) => each * 100)), [40], 'field'],
    [z.object({ amount: cents }).optional(), { amount: 40 }, 'field.amount'],
    [z.record(z.string(), cents), { ann: 40 }, 'field'],
    [z.union([cents, z.string()]), 40, 'field'],
  ])('has nothing that its schema would convert again, and asks for it (%#)', (field, given, path) => {
    const slot = formOf(field, given);
    expect(JSON.stringify(slot.entered)).not.toContain('40');
    expect(fromForm(slot)).toMatchObject({
      value: { memo: 'mug' },
      issues: [{ path, message: 'Fill this in.' }],
    });
  });

  test('takes what the schema takes', () => {
    const slot = formOf(z.string().transform(Number).pipe(z.number()), '40');
    expect(fromForm(typeInto(slot, 'field', '41')).value).toEqual({ field: '41', memo: 'mug' });
  });
});

test.each([
  [
    z
      .number()
      .transform((dollars) => dollars * 100)
      .default(500),
    'the run gets 500.',
  ],
  [z.stringbool().default(true), 'the run gets Yes.'],
  [
    z
      .number()
      .optional()
      .transform((limit) => limit ?? 7),
    'the run gets 7.',
  ],
  [
    z
      .string()
      .transform((id) => id)
      .default(() => crypto.randomUUID()),
    'worked out when you send it',
  ],
  [z.stringbool().optional(), /^$/],
])('a default that cannot be filled in is stated (%#)', (field, hint) => {
  expect(hintOf(Shape.of(formSchemaOf(z.object({ field }))).field('field'))).toMatch(hint);
});

describe('amounts', () => {
  test('are added for each currency apart, and only where a sum means something', () => {
    const rows = [0.1, 0.2, 1000].map((amount) => ({
      amount,
      currency: amount > 1 ? 'USD' : 'EUR',
      unitPrice: 2,
      orderId: 7,
    }));
    expect([...totalsOf(rows).sums]).toEqual([['amount', '0.30 EUR + 1,000.00 USD']]);
  });

  const fx = { sourceAmount: 10, sourceCurrency: 'EUR', targetAmount: 1630, targetCurrency: 'JPY' };
  test.each([
    [
      [fx, { ...fx, targetAmount: 8, targetCurrency: 'GBP' }],
      { sourceAmount: '20 EUR', targetAmount: '1,630 JPY + 8 GBP' },
      true,
    ],
    [
      [{ costCenter: 4100, netWeight: 2, amount: 150, currency: 'JPY', amountUsd: 1 }],
      { amount: '150 JPY', amountUsd: '1' },
      true,
    ],
    [[{ amount: 5, currency: 'EUR', fee: 1, feeCurrency: 'USD' }], { amount: '5 EUR', fee: '1 USD' }, true],
    [[{ amount: 5, convertedAmount: 800, currency: 'EUR' }], { amount: '5 EUR' }, false],
    [[{ amount: 5, fromCurrency: 'EUR', toCurrency: 'JPY' }], {}, false],
    [[{ amountSek: 5, currency: 'EUR' }], {}, false],
    [
      [
        { amount: 5, unit: 'EUR' },
        { amount: 5, unit: 'JPY' },
      ],
      {},
      false,
    ],
    [[{ amount: 5, currency: 'EUR' }, { amount: 5 }], {}, false],
    [[{ amountCents: 500, currency: 'EUR' }], { amountCents: '500 EUR cents' }, true],
    [[{ amount: { value: 9, currency: 'EUR' } }], { amount: '9 EUR' }, true],
    [[{ price: 900, fee: 1 }], { fee: '1' }, false],
    [[{ betrag: 900, fee: 1 }], { fee: '1' }, false],
    [[{ betrag: 9 }], {}, false],
  ])('have a sum only in a currency that is surely theirs (%#)', (rows, sums, isComplete) => {
    expect(totalsOf(rows)).toEqual({ sums: new Map(Object.entries(sums)), isComplete });
  });

  test.each([
    [
      { a: 'x', b: 'y', c: 'z', year: 2026, payment: { amount: 18_400.5, currency: 'EUR' } },
      'Amount: 18,400.50 EUR',
    ],
    [{ a: 'x', b: 'y', c: 'z', betrag: 1200, pdf: { omitted: 90_000 } }, 'Betrag: 1,200'],
    [fx, 'Source amount: 10 EUR · Target amount: 1,630 JPY'],
    [{ amount: 5, fromCurrency: 'EUR', toCurrency: 'JPY' }, 'Amount: 5'],
    [{ amount: { value: 9, currency: 'EUR' } }, 'Amount: 9 EUR'],
    [{ payments: [{ amount: { value: 9, currency: 'EUR' } }] }, 'Payments: 1 item · Total amount: 9 EUR'],
    [{ payments: [{ betrag: 9 }, { betrag: 7 }] }, 'Payments: 2 items · Betrag: 9 · Betrag: 7'],
    [{ fee: 2, betrag: 1200 }, 'Fee: 2 · Betrag: 1,200'],
    [{ a: 'x', b: 'y', c: 'z', total: '12.50' }, 'Total: 12.50'],
  ])('are on a card wherever they stand (%#)', (value, amounts) => {
    expect(glance(value).amounts).toBe(amounts);
  });
});
