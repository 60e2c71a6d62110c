import { beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { parseJson } from '../../src/cli/input/json.ts';
import { neededFields } from '../../src/cli/input/needed.ts';
import { type Given, readValue } from '../../src/cli/input/read.ts';
import { shapeFor } from '../../src/core/shape-for.ts';
import { fakeTerminal, project, write } from './cli.ts';

beforeEach(() => void project());

const Order = z
  .object({
    id: z.string(),
    count: z.number().int().default(1),
    rush: z.boolean(),
    note: z.string().nullable(),
    limit: z.number().nullable(),
    size: z.union([z.literal('auto'), z.number()]),
    level: z.literal([1, 2]),
    tags: z.array(z.string()),
    amounts: z.array(z.number()),
    customer: z.object({ zip: z.string(), age: z.number() }),
    rates: z.record(z.string(), z.number()),
    due: z.date(),
    length: z.string().transform((text) => text.length),
    extra: z.unknown(),
  })
  .partial();
const Document = z.union([z.object({ text: z.string() }), z.object({ pdf: z.base64() })]);

const read = (given: Partial<Given>, stdin?: string | Buffer) =>
  readValue(fakeTerminal(false, { stdin }).terminal, { flag: '--input', ...given });

test('JSON gives a Date wherever the schema wants one, and text elsewhere', async () => {
  const json = '{ "id": "2030-05-31", "due": "2030-05-31T12:00+02:00" }';
  expect(await read({ json, schema: Order })).toEqual({
    id: '2030-05-31',
    due: new Date('2030-05-31T10:00Z'),
  });
});

test('-F changes one item of a list, and leaves no gap in it', async () => {
  const given = { schema: Order, base: { amounts: [1, 2] } };
  expect(await read({ ...given, fields: ['amounts.1=5'] })).toEqual({ amounts: [1, 5] });
  await expect(read({ ...given, fields: ['amounts.3=5'] })).rejects.toThrow('the next one is 2');
});

test.each([
  [
    'limit=9.800',
    { limit: 9.8 },
    '-F limit is taken as 9.8. 9.800 can be read in two ways. Write 9800 or 9.8.\n',
  ],
  ['amounts=1.125', { amounts: [1.125] }, expect.stringContaining('Write 1125 or 1.1250.')],
  ['limit=9,800', { limit: '9,800' }, '-F limit: 9,800 can be read in two ways. Write 9800 or 9.8.\n'],
  ['limit=9.80', { limit: 9.8 }, ''],
  ['limit=0.125', { limit: 0.125 }, ''],
  ['id=9.800', { id: '9.800' }, ''],
])('-F %s warns only if its point could be meant to group thousands', async (field, value, stderr) => {
  const { terminal, printed } = fakeTerminal(false);
  expect(await readValue(terminal, { flag: '--input', fields: [field], schema: Order })).toEqual(value);
  expect(printed.stderr).toEqual(stderr);
});

describe('a field that the schema lacks', () => {
  const Payment = z.discriminatedUnion('by', [
    z.object({ by: z.literal('card'), token: z.string() }),
    z.object({ by: z.literal('bank'), iban: z.string() }),
  ]);
  const Nested = z.object({ lines: z.array(z.tuple([Payment], z.object({ note: z.string() }))) });

  test.each([
    [
      Order,
      { json: '{"id":"1","rsuh":true}' },
      '--input, at rsuh: there is no such field. Did you mean rush?',
    ],
    [
      Order,
      { json: '{"customer":{"zipp":"1"}}' },
      'customer.zipp: there is no such field. Did you mean zip?',
    ],
    [Order, { fields: ['customer={"zipp":"1"}'] }, '-F customer.zipp: there is no such field'],
    [Payment, { json: '{"by":"card","token":"t","iban":"x"}' }, 'at iban: there is no such field'],
    [Nested, { json: '{"lines":[[{"by":"bank","iban":"x"},{"nate":""}]]}' }, 'at lines[0][1].nate:'],
  ])('is refused where it was typed: %#', async (schema, given, message) => {
    await expect(read({ schema, ...given })).rejects.toThrow(message);
  });

  test('is warned of in a file, which may hold more than the workflow needs', async () => {
    const { terminal, printed } = fakeTerminal(false, { stdin: '{"id":"1","rsuh":true}' });
    expect(await readValue(terminal, { flag: '--input', json: '-', schema: Order })).toMatchObject({
      id: '1',
    });
    expect(printed.stderr).toBe(
      'The schema does not keep rsuh: there is no such field. Did you mean rush?\n',
    );
  });

  test.each([
    ['a loose object', z.looseObject({ a: z.string() })],
    ['a record', z.record(z.string(), z.unknown())],
    ['a union that takes anything', z.union([z.object({ a: z.string() }), z.unknown()])],
    ['an intersection', z.object({ a: z.string() }).and(z.object({ b: z.number() }))],
    ['a preprocessed object', z.preprocess((given) => ({ a: String(given.b) }), z.object({ a: z.string() }))],
    ['parts with one id', z.object({ a: z.string().meta({ id: 'x' }), b: z.number().meta({ id: 'x' }) })],
  ])('is none in %s', async (_, schema) => {
    expect(await read({ json: '{"b":1}', schema })).toEqual({ b: 1 });
  });
});

test('the fields that a value needs are suggested, and their placeholders are never taken for values', async () => {
  const schema = z.object({
    by: z.enum(['card', 'cash']),
    at: z.date(),
    payer: z.object({ name: z.string(), age: z.number().optional() }),
    count: z.int().default(1),
  });
  const fields = neededFields(shapeFor(schema)).filter((word) => word !== '-F');
  expect(fields).toEqual(['by=<card|cash>', 'at=<date>', 'payer.name=<string>']);
  await expect(read({ schema, fields: fields.slice(2) })).rejects.toThrow('its value in place of <string>');
});

describe('-F', () => {
  test.each([
    [['id=007'], { id: '007' }],
    [['id=5'], { id: '5' }],
    [['id=a=b'], { id: 'a=b' }],
    [['id='], { id: '' }],
    [['id=@@ann'], { id: '@ann' }],
    [['count=007'], { count: 7 }],
    [['count=1,234'], { count: '1,234' }],
    [['count='], { count: '' }],
    [['rush=false'], { rush: false }],
    [['note=null', 'limit=null'], { note: 'null', limit: null }],
    [['size=auto', 'level=2'], { size: 'auto', level: 2 }],
    [['size=2.50'], { size: 2.5 }],
    [['tags=1'], { tags: ['1'] }],
    [['tags=a', 'tags=[draft]', 'amounts=1', 'amounts=2'], { tags: ['a', '[draft]'], amounts: [1, 2] }],
    [['tags=a', 'tags.1=b', 'tags[0]=7'], { tags: ['7', 'b'] }],
    [['tags=null'], { tags: ['null'] }],
    [['tags=["a","b"]'], { tags: ['a', 'b'] }],
    [['customer.zip=01234', 'customer.age=40'], { customer: { zip: '01234', age: 40 } }],
    [['customer={"zip":"1"}', 'rates.eur=1.10'], { customer: { zip: '1' }, rates: { eur: 1.1 } }],
    [['due=2027-01-31'], { due: new Date('2027-01-31') }],
    [['due=2027-02-30'], { due: '2027-02-30' }],
    [['length=12'], { length: '12' }],
    [['extra=12'], { extra: 12 }],
    [['extra=1.10'], { extra: '1.10' }],
  ])('%j is typed by the schema', async (fields, value) => {
    expect(await read({ fields, schema: Order })).toEqual(value);
  });

  test.each([
    [['cuont=2'], '-F cuont: there is no such field. Did you mean count?'],
    [['id'], 'write it as key=value'],
    [['id=a', 'id=b'], 'given twice'],
    [['count=12345678901234567890'], 'too many digits'],
    [['customer={"zip":}'], '-F customer is not valid JSON at line 1, column 8'],
    [['id=@nowhere.txt'], 'Cannot read nowhere.txt: there is no such file'],
    [['id=@.'], 'it is a folder'],
    [['id=@-', 'note=@-'], 'Only one value can come from standard input'],
  ])('%j is refused', async (fields, message) => {
    await expect(read({ fields, schema: Order })).rejects.toThrow(message);
  });

  test('is laid over --input, and a key named __proto__ is only a key', async () => {
    const value = await read({ json: '{"a":1,"b":2}', fields: ['b=3', '__proto__.x=1'] });
    expect(JSON.stringify(value)).toBe('{"a":1,"b":3,"__proto__":{"x":1}}');
  });

  test('reads text as people save it', async () => {
    write({ 'a b.txt': Buffer.from('\ufeff請求書\r\n42\r\n', 'utf16le'), 'n.txt': '42\n' });
    expect(await read({ fields: ['id=@a b.txt', 'count=@n.txt', 'extra=@n.txt'], schema: Order })).toEqual({
      id: '請求書\n42\n',
      count: 42,
      extra: '42\n',
    });
  });

  test('gives a binary file as base64, byte for byte, even a PDF that looks like text', async () => {
    const pdf = Buffer.from('%PDF-1.4\r\nplain\r\n');
    const png = Buffer.from([0x89, 0x50, 0, 0xff]);
    write({ 'a.pdf': pdf, 'a.png': png });
    expect(await read({ fields: ['pdf=@a.pdf'], schema: Document })).toEqual({ pdf: pdf.toString('base64') });
    const { terminal, printed } = fakeTerminal(false);
    const value = await readValue(terminal, {
      flag: '',
      fields: ['id=@a.pdf', 'note=@a.png'],
      schema: Order,
    });
    expect(value).toEqual({ id: pdf.toString('base64'), note: png.toString('base64') });
    expect(printed.stderr).toContain('a.png is not text, so note holds it as base64');
  });

  test('never passes off base64 as the text of a document', async () => {
    write({ 'a.pdf': '%PDF-1.4', 'old.txt': Buffer.from('Café noir', 'latin1') });
    await expect(read({ fields: ['text=@a.pdf'], schema: Document })).rejects.toThrow('give it as pdf');
    await expect(read({ fields: ['id=@old.txt'], schema: Order })).rejects.toThrow('Save it as UTF-8');
    write({ 'unmarked.txt': Buffer.from('plain', 'utf16le') });
    await expect(read({ fields: ['id=@unmarked.txt'], schema: Order })).rejects.toThrow('Save it as UTF-8');
  });
});

describe('--input', () => {
  test('reads a file or standard input, in UTF-16 too', async () => {
    const bytes = Buffer.from('\ufeff{\r\n"id": "é"\r\n}', 'utf16le');
    write({ 'in.json': bytes });
    expect(await read({ json: '@in.json' })).toEqual({ id: 'é' });
    expect(await read({ json: '-' }, bytes)).toEqual({ id: 'é' });
  });

  test("a file's name without the @ gets the fix", async () => {
    write({ 'in.json': '{}' });
    await expect(read({ json: 'in.json' })).rejects.toThrow('write --input @in.json');
  });

  test.each([
    ['{\n  "a": 1,\n  "b": oops\n}', 'line 3, column 8: unexpected `oops`'],
    ['{"a": 1,}', 'line 1, column 9: unexpected `}`'],
    ["{'a': 1}", 'line 1, column 2'],
    ['{"a": [1, 2', 'line 1, column 12: it ends too early'],
    ['{"a": "x\ny"}', 'line 1, column 9: unexpected line break'],
    ['{"a": "\\u00e9\\n", "b": -1.5e3, "c": true} x', 'line 1, column 43: unexpected `x`'],
    [' ', 'is empty'],
  ])('says where %j is broken', (text, message) => {
    expect(() => parseJson(text, 'in.json')).toThrow(message);
  });
});
