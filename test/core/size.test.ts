import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { asGrowing, isGrowing, withEntry } from '../../src/core/growing.ts';
import { parse } from '../../src/core/schema.ts';
import { jsonBytes } from '../../src/core/size.ts';
import { diff, diffPooled, patch } from '../../src/patch/index.ts';
import { range } from '../store/commits.ts';

test('jsonBytes gives the bytes of the JSON', () => {
  const values = fc.oneof(
    fc.jsonValue({ stringUnit: 'binary' }),
    fc.constant({ a: undefined, b: [undefined, new Date(0), '\ud800'] }),
  );
  fc.assert(fc.property(values, (value) => jsonBytes(value) === Buffer.byteLength(JSON.stringify(value))));
});

test('each version of a growing record reads, and is patched, as a plain copy would be', () => {
  const keys = fc.constantFrom('a', 'b', 'k3', '7', '1000', '__proto__', 'constructor', 'toJSON');
  const steps = fc.array(fc.tuple(fc.nat(), keys, fc.constantFrom('x', 'y')), { maxLength: 8 });
  const start = Object.fromEntries(range(70, (n) => [`k${n}`, 'x']));
  const property = fc.property(steps, (all) => {
    const versions = [{ record: asGrowing(start), plain: start }];
    for (const [from, key, value] of all) {
      const { record, plain } = versions[from % versions.length];
      const next = { record: withEntry(record, key, value), plain: { ...plain, [key]: value } };
      const text = diff(record, next.record);
      versions.push(next, { ...next, record: patch(record, text) }, { ...next, record: patch(plain, text) });
    }
    for (const { record, plain } of versions) expect(JSON.stringify(record)).toBe(JSON.stringify(plain));
  });
  expect(isGrowing(asGrowing(start))).toBe(true);
  fc.assert(property, { numRuns: 50 });
});

test('the pool of large strings drops the oldest, and references follow', () => {
  const file = (letter) => letter.repeat(6_000_000);
  let [doc, read] = [];
  const written = ['a', 'b', 'a', 'c', 'b', 'a'].map((letter, n) => {
    const next = diffPooled(doc, { [n]: file(letter) }, true);
    [doc, read] = [next.doc, patch(read, next.text)];
    expect(read[n] === file(letter)).toBe(true);
    return Math.round(next.text.length / 6e6);
  });
  expect(written).toEqual([1, 1, 0, 1, 0, 1]);
  expect(diffPooled(doc, { end: true }, false).doc).toEqual({ end: true });
});

test('the pool keeps few strings, but all of one change', () => {
  const page = (n) => String(n).padEnd(40_000, '.');
  let doc;
  for (const n of range(20, (each) => each)) ({ doc } = diffPooled(doc, { page: page(n) }, true));
  expect(doc.pool).toEqual([16, 17, 18, 19].map(page));
  const scan = range(10, (n) => page(`scan ${n}`));
  for (const next of [{ scan }, {}]) ({ doc } = diffPooled(doc, next, true));
  expect(diffPooled(doc, { scan }, true).text.length).toBeLessThan(1000);
});

describe('a value with many members', () => {
  const many = range(20_000, () => 'wrong');
  const record = Object.fromEntries(many.entries());
  let checked = 0;
  const item = z.string().refine(() => ++checked < 0, 'Not this');

  test.each([
    ['[0]', z.array(item), many],
    ['0', z.record(z.string(), item), record],
    ['0', z.record(z.number(), item), record],
    ['0', z.object({}).catchall(item), record],
    ['[0]', z.tuple([], item), many],
    ['[0]', z.preprocess((value) => [value].flat(), z.array(item)), many],
    ['[0]', z.array(z.string()).pipe(z.array(item)), many],
    ['a[0]', z.strictObject({ b: z.int() }).and(z.strictObject({ a: z.array(item) })), { a: many, b: 1 }],
    [
      'a.b[0]',
      z.object({ a: z.lazy(() => z.object({ b: z.array(item).optional() })).nullable() }),
      { a: { b: many } },
    ],
    ['[0]', z.union([z.number(), z.array(item).transform(String)]), many],
  ])('is refused after its first issues, at %s', (path, schema, value) => {
    checked = 0;
    const { issues, message } = parse(schema, value);
    expect(checked).toBeLessThanOrEqual(600);
    expect([issues.length, issues[0]]).toEqual([100, { path, message: 'Not this' }]);
    expect(message).toContain('and at least 95 more');
  });

  test('has its issues named by their place in the whole list', () => {
    const list = range(20_000, (n) => (n === 777 || n > 12_345 ? 'wrong' : n));
    const paths = parse(z.array(z.number()), list).issues.map(({ path }) => path);
    expect(paths).toEqual(['[777]', ...range(99, (n) => `[${12_346 + n}]`)]);
  });

  test('passes an intersection whose one side takes the keys that the other refuses', () => {
    expect(parse(z.strictObject({}).and(z.record(z.string(), z.string())), record).ok).toBe(true);
  });

  test.each([
    ['another option', z.union([z.array(z.number()), z.array(z.string())]), many],
    ['catch', z.array(z.number()).catch([]), many],
    ['preprocess', z.preprocess((list) => list.map(({ length }) => length), z.array(z.number())), many],
    ['a loose record', z.looseRecord(z.string().regex(/^n/), z.number()), record],
  ])('is taken where its schema takes it, by %s', (_, schema, value) => {
    expect(parse(schema, value).ok).toBe(true);
  });
});
