import fc from 'fast-check';
import { parse as parseCsv } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { toCases } from '../../src/evaluate/cases/case.ts';
import { readCsv } from '../../src/evaluate/cases/csv.ts';
import { readCases } from '../../src/evaluate/cases/read.ts';
import { csvWriter } from '../../src/evaluate/cases/write.ts';
import { project } from '../cli/cli.ts';

const TYPES = {
  input: z.object({ text: z.string(), zip: z.string().optional(), due: z.date().optional() }),
  output: z.object({
    amount: z.number(),
    kind: z.enum(['refund', 'other']),
    urgent: z.boolean(),
    payee: z.object({ name: z.string(), iban: z.string().nullable() }),
    tags: z.array(z.string()),
  }),
  scores: [],
  scoresAll: false,
};

async function read(content, name = 'c.csv') {
  project({ [name]: content });
  return (await readCases(name, TYPES)).map(({ id, input, expected }) => ({ id, input, expected }));
}

const CLEAN = `id,input.text,input.zip,expected.amount,expected.kind,expected.urgent
a,"Café, ""two""
lines",01234,1234.5,refund,true
b,42,,2.125,other,
`;
const CASES = [
  {
    id: 'a',
    input: { text: 'Café, "two"\nlines', zip: '01234' },
    expected: { amount: 1234.5, kind: 'refund', urgent: true },
  },
  { id: 'b', input: { text: '42' }, expected: { amount: 2.125, kind: 'other' } },
];
const GERMAN = `ID;Input.Text;INPUT.ZIP; Expected.Amount ;expected.kind;expected.urgent;;
a;"Café, ""two""
lines";01234;1.234,50 €;Refund;WAHR;;
;;;;;;;
b;42;;2,125;other ;;;
`;

test.each([
  ['as it is', CLEAN],
  ['with a byte order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['under a title', `Cases of 5" nails; input from support,,\n\n${CLEAN}\n,,,,,\n`],
  ['with semicolons, decimal commas and other letter cases', GERMAN],
  ['with a sep line and tabs', `sep=\t\n${GERMAN.replaceAll(';', '\t')}`],
  ['with a thousands separator', CLEAN.replace('1234.5', '"$1,234.50"')],
  [
    'with a column of remarks',
    CLEAN.replace('id,', 'Remarks,id,').replace('a,"', 'Odd,a,"').replace('b,', ',b,'),
  ],
  ['with its header again', CLEAN.replace('b,42', `${CLEAN.split('\n')[0]}\nb,42`)],
])('a CSV file %s gives the same cases', async (_, content) => expect(await read(content)).toEqual(CASES));

test('JSON Lines give them too', async () => {
  expect(
    await read(`\uFEFF${CASES.map((each) => JSON.stringify(each)).join('\r\n\r\n')}`, 'c.jsonl'),
  ).toEqual(CASES);
});

test('dates, lists, null and nested fields are typed by the schemas', async () => {
  const content = 'input.text,input.due,expected.payee.iban,expected.tags\n,2030-05-31,null,"[""a""]"';
  expect(await read(content)).toEqual([
    {
      id: '#1',
      input: { text: '', due: new Date('2030-05-31') },
      expected: { payee: { iban: null }, tags: ['a'] },
    },
  ]);
});

test.each([
  ['31/05/2030', '01/02/2030'],
  ['5/31/2030', '2/1/2030'],
  ['31.05.2030', '01.02.2030'],
  ['2030/05/31', '2030/02/01'],
  ['31 May 2030', '"Feb 1, 2030"'],
])('the days %s and %s are read by their column', async (one, other) => {
  const cases = await read(`input.text,input.due,expected.amount\nx,${one},1\nx,${other},1`);
  expect(cases.map(({ input }) => input.due)).toEqual([new Date('2030-05-31'), new Date('2030-02-01')]);
});

test("a field's schema settles a whole number, and keeps a day as text", () => {
  const types = { ...TYPES, output: z.object({ count: z.int(), day: z.iso.date() }) };
  const [{ value }] = readCsv('input.text;expected.count;expected.day\nx;1.200;31.05.2030', 'c.csv', types);
  expect(value.expected).toEqual({ count: 1200, day: '2030-05-31' });
});

test.each([
  ['input.text;expected.amount\nx;1.234', 'row 2, column expected.amount: 1.234 could be 1.234 or 1234'],
  [
    'Title\n\ninput.text,expected.amount\n"x\ny",1\n\nx,"1,234"',
    'row 6, column expected.amount: 1,234 could be 1234 or 1.234',
  ],
  ['input.text;expected.amount\nx;1.5\nx;1,5\nx;1,500', 'row 4, column expected.amount: 1,500 could be'],
  ['input.text,expected.amount\nx,12,5', 'row 2: cell 3 has no header'],
  ['input.text,expected.amount,expected.kind\nx,1', 'row 2: it has 2 cells, and the header 3'],
  ['input.text,expected.amount,note\nx,1,\nx,12,5,', 'row 3: it has 4 cells, and the header 3'],
  ['input.text,expected.amount\nx,12%', 'row 2, column expected.amount: "12%" is not a number'],
  [
    'input.text,input.due,expected.amount\nx,01/02/2030,1',
    'row 2, column input.due: "01/02/2030" could be 2030-02-01 or 2030-01-02',
  ],
  ['input.text,input.due,expected.amount\nx,31/05/30,1', '"31/05/30" is not a date'],
  [
    'input.text,input.due,expected.amount\nx,13/01/2030,1\nx,01/13/2030,1\nx,01/02/2030,1',
    'row 4, column input.due',
  ],
  ['id,input.text,expected.amount\na,x,1\nTotal,,1', 'row 3: it has no input'],
  ['input.text,expected.kind,Amount\nx,other,1', 'Did you mean expected.amount?'],
  ['input.text,expected.kind,Expected amount\nx,other,1', 'there is no such column'],
  ['input.text,expected.kind\nx,refnud', 'row 2, column expected.kind: no output could be that'],
  [
    'input.text,expected.amuont\nx,1',
    'row 1, column expected.amuont: there is no such field. Did you mean amount?',
  ],
  ['input.text,expcted.amount\nx,1', 'Did you mean expected?'],
  ['input.text,expected.amount,Expected.Amount\nx,1,2', 'holds that already'],
  ['input.text,expected.amount\nx,1\n"y,2', 'row 3: a quote is opened and never closed'],
  ['input.text,expected.amount\nx,', 'row 2: it expects nothing'],
  ['input.zip,expected.amount\nx,1', 'row 2, column input.text: Invalid input'],
  ['id,input.text,expected.amount\na,x,1\na,y,2', 'row 3, column id: "a" is also the id of c.csv, row 2'],
  ['input.text,expected.amount\n', 'there are no cases'],
  ['text,amount\nx,1', 'it has no header'],
  [Buffer.from('input.text,expected.amount\nCafé,1', 'latin1'), 'Save it as UTF-8'],
])('%j is refused, with the place', (content, message) => expect(read(content)).rejects.toThrow(message));

test.each([
  ['{"input":{"text":"x"},"expected":{"amount":1}}\n{"input":', 'line 2: each line must be one case'],
  ['{"input":{"text":"x","zap":"1"},"expected":{"amount":1}}', 'line 1, input.zap: there is no such field'],
  ['{"input":{"text":"x"},"expected":{"amount":"1"}}', 'line 1, expected.amount: no output could be that'],
  ['{"input":{"text":"x"},"expect":{"amount":1}}', 'Did you mean expected?'],
  ['{"input":{"text":"x"},"expected":{}}', 'it expects nothing'],
])('the line %s is refused', (content, message) => expect(read(content, 'c.jsonl')).rejects.toThrow(message));

const RISKY = [
  '=1+1',
  '+31 20',
  '-x',
  '@a',
  ' =x',
  '\t=x',
  '007',
  '1e5',
  '1/2',
  '3 May',
  'TRUE',
  '12%',
  '$5',
  '#N/A',
];

test.each(RISKY)('%j stays text in a spreadsheet', (text) => {
  const line = csvWriter(TYPES).line({ id: text, input: { text }, note: `a;${text}` });
  expect(parseCsv(line)[0].slice(0, 2)).toEqual([`'${text}`, `'${text}`]);
  expect(line).toContain(`"a;${text}"`);
});

test('what is written reads back unchanged', async () => {
  const pieces = [
    ...RISKY,
    "'",
    '"',
    ',',
    ';',
    '\n',
    '\r',
    '\0',
    ' ',
    'null',
    'json:',
    'é',
    '\ud800',
    '[1]',
    'a',
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 3 }).map((each) => each.join(''));
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((each) => each + 0);
  const date = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true });
  const anything = fc.oneof(
    text,
    number,
    date,
    fc.boolean(),
    fc.constant(null),
    fc.array(fc.oneof(text, date)),
  );
  const values = fc.sample(
    fc.record({ text, maybe: fc.option(text), number, date, either: fc.oneof(text, number), anything }),
    { seed: 1, numRuns: 1000 },
  );
  const schema = z.object({
    text: z.string(),
    maybe: z.string().nullable(),
    number: z.number(),
    date: z.date(),
    either: z.union([z.string(), z.number()]),
    anything: z.unknown(),
  });
  const types = { ...TYPES, input: schema, output: schema };
  const writer = csvWriter(types);
  const lines = values.map((value, id) =>
    writer.line({ id: `${id}`, input: value, expected: value, note: '' }),
  );
  project({ 'c.csv': writer.head + lines.join('') });
  const cases = await readCases('c.csv', types);
  expect(cases.map(({ input }) => input)).toEqual(values);
  expect(cases.map(({ expected }) => expected)).toEqual(values);
});

test('an expected value is what a transform gives, and is not transformed', () => {
  const output = z.object({
    cents: z
      .string()
      .transform((text) => Number(text) * 100)
      .pipe(z.number()),
  });
  const types = { ...TYPES, output };
  const [{ expectations }] = toCases(
    readCsv('input.text,expected.cents\nx,4500', 'c.csv', types),
    types,
    'c.csv',
  );
  expect(expectations).toEqual([{ name: 'cents', path: ['cents'], value: 4500 }]);
});

test("an input has the fields that a preprocess reads, and only those of its union's arm", () => {
  const renamed = z.preprocess(({ body }) => ({ text: body }), z.object({ text: z.string() }));
  const types = { ...TYPES, input: renamed };
  const [{ parsedInput }] = toCases(
    readCsv('input.body,expected.amount\nx,1', 'c.csv', types),
    types,
    'c.csv',
  );
  expect(parsedInput).toEqual({ text: 'x' });

  const input = z.discriminatedUnion('by', [
    z.object({ by: z.literal('card'), last4: z.string().optional() }),
    z.object({ by: z.literal('cash') }),
  ]);
  const value = { input: { by: 'cash', last4: '4242' }, expected: { amount: 1 } };
  expect(() => toCases([{ value, where: (part) => part }], { ...TYPES, input }, 'cases')).toThrow(
    'input.last4: there is no such field',
  );
});

test('a stray field in an expected list is refused', () => {
  const output = z.object({ lines: z.array(z.object({ sku: z.string().optional() })) });
  const value = { input: { text: 'x' }, expected: { lines: [{ sku: 'a' }, { skew: 'b' }] } };
  expect(() => toCases([{ value, where: (part) => part }], { ...TYPES, output }, 'cases')).toThrow(
    'expected.lines[1].skew: there is no such field',
  );
});
