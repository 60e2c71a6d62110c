import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { freeze } from '../../src/core/data.ts';
import { diff, patch } from '../../src/patch/index.ts';

/** Tells apart everything that the format must keep, the order of keys included. */
function spell(value) {
  if (value instanceof Date) return `Date(${value.getTime()})`;
  if (Array.isArray(value)) return `[${Array.from(value, spell).join()}]`;
  if (typeof value !== 'object' || value === null)
    return Object.is(value, -0) ? '-0' : `${JSON.stringify(value)}`;
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${spell(member)}`);
  return `{${members.join()}}`;
}

function roundTrip(before, after) {
  const text = diff(before, after);
  const result = patch(before, text);
  expect(spell(result)).toBe(spell(after));
  return { text, result };
}

const kilobyte = (n) => `${n} `.padEnd(1024, 'abcdefg');
const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index));

const key = fc.constantFrom(
  'a',
  'b',
  'c',
  '__proto__',
  'constructor',
  '0',
  '7',
  '-1',
  '4294967294',
  '',
  '\0',
);
const text = fc.constantFrom(
  '',
  'l',
  'x',
  'u',
  'o',
  '@',
  '*',
  '\0',
  '\ud83d',
  '\ude00',
  'x'.repeat(64),
  `${'y'.repeat(70)}\ud83d`,
);
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      text,
      fc.constantFrom(null, undefined, true, 0, -0, 1, 1e21, 0.1),
      fc.date({ noInvalidDate: true }),
    ),
    fc.array(tie('data'), { maxLength: 6 }),
    fc.array(fc.tuple(key, tie('data')), { maxLength: 6 }).map(Object.fromEntries),
  ),
}));

function partsOf(value) {
  return [
    value,
    ...(typeof value === 'object' && value !== null ? Object.values(value).flatMap(partsOf) : []),
  ];
}

/** Changes one place as a reducer would: by copying the way to it. */
function change(value, pick, fresh) {
  if (typeof value === 'string')
    return pick(2) ? value + (typeof fresh === 'string' ? fresh : '\ude00') : fresh;
  if (typeof value !== 'object' || value === null || value instanceof Date) return fresh;
  const entries = Object.entries(value);
  const at = pick(entries.length + 1);
  const added = [['new', '3', '__proto__', 'a'][pick(4)], fresh];
  const deeper = () => entries.map(([k, v], i) => [k, i === at ? change(v, pick, fresh) : v]);
  const next = [
    deeper,
    deeper,
    deeper,
    () => [...entries, added],
    () => entries.toSpliced(at, 0, added),
    () => entries.toSpliced(at, 1),
    () => entries.slice(at),
    () => entries.toReversed(),
  ][pick(8)]();
  return Array.isArray(value) ? next.map(([, member]) => member) : Object.fromEntries(next);
}

describe('faithfulness', () => {
  test('any value becomes any other, in text that every database takes', () => {
    fc.assert(
      fc.property(data, data, (before, after) => {
        const { text, result } = roundTrip(before, after);
        expect(Buffer.from(text).toString()).toBe(text);
        expect(text).not.toContain('\0');
        expect(partsOf(patch(undefined, diff(undefined, result))).every(Object.isFrozen)).toBe(true);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test('a chain of edits, moves and copies replays from any checkpoint', () => {
    const wide = range(70, (n) => ({ n, text: `${n}`.repeat(64) }));
    fc.assert(
      fc.property(
        fc.array(data, { minLength: 3 }),
        fc.infiniteStream(fc.noBias(fc.nat())),
        (values, numbers) => {
          const pick = (count) => numbers.next().value % count;
          let live = { values, wide, byId: Object.fromEntries(wide.entries()) };
          let stored = patch(undefined, diff(undefined, live));
          for (let step = 0; step < 15; step++) {
            const parts = partsOf(pick(2) ? values : live);
            const part = parts[pick(parts.length)];
            const next = change(live, pick, pick(2) ? part : change(part, pick, values[0]));
            stored = patch(stored, diff(live, next));
            expect(spell(stored)).toBe(spell(next));
            if (pick(5) === 0) stored = patch(undefined, diff(undefined, next));
            live = pick(5) === 0 ? stored : next;
          }
        },
      ),
      { seed: 2, numRuns: 60 },
    );
  });

  test('data that looks like an operation stays data', () => {
    roundTrip(undefined, [
      [],
      [0],
      ['d', 0],
      ['@', 'a'],
      ['*', 0, 1],
      ['='],
      ['o', {}],
      ['l'],
      ['#', 0],
      ['u'],
    ]);
    roundTrip({ a: 1, b: 2, c: 3 }, { a: 1, b: 2, c: ['x'] });
  });

  test('a hidden toJSON changes nothing', () => {
    const hiding = (value) => Object.defineProperty(value, 'toJSON', { value: () => 'something else' });
    roundTrip(undefined, { list: hiding([1, 2]), record: hiding({ a: 1 }), toJSON: 1 });
  });

  test('a key named __proto__ changes no prototype', () => {
    const { result } = roundTrip({ a: 1, b: 2 }, JSON.parse('{"a":1,"b":2,"__proto__":{"admin":true}}'));
    expect(result.admin).toBeUndefined();
  });

  test('the deepest data fits inside a document', () => {
    const deep = freeze(
      range(199).reduce((inner) => ({ inner }), 1),
      'deep',
    );
    roundTrip(undefined, { run: { frames: { 0: { position: { context: deep } } } } });
  });

  test('repetitive text does not nest', () => {
    const unit = 'x'.repeat(64);
    expect(roundTrip({ unit }, { unit, long: unit.repeat(20_000) }).text.split('[').length).toBeLessThan(9);
  });

  test.each([Number.NaN, new Map(), () => 1, new Date(Number.NaN), 1n])('refuses %s', (value) => {
    expect(() => diff(undefined, { value })).toThrow(expect.objectContaining({ code: 'not_durable' }));
  });

  test('every operation of format 1 still reads the same', () => {
    const long = 'x'.repeat(64);
    const before = { keep: 1, gone: 2, list: [1, 2, { a: 1 }], text: long, same: { b: 2 } };
    const stored =
      '["o","list",[["*",1,1],["o","z",["z"]],["u"]],"text",["+","!"],"same",["="],"new",{"at":["d",5],' +
      '"old":["@","list",2],"again":["#",0],"text":["#",2],"copy":["b",["list"],[["*",0,2]]],"tags":["l","u"]},' +
      '"gone",["x"]]';
    expect(spell(patch(before, stored))).toBe(
      spell({
        keep: 1,
        list: [2, { a: 1, z: -0 }, undefined],
        text: `${long}!`,
        same: { b: 2 },
        new: {
          at: new Date(5),
          old: { a: 1 },
          again: { a: 1, z: -0 },
          text: `${long}!`,
          copy: [1, 2],
          tags: ['u'],
        },
      }),
    );
  });
});

describe('size', () => {
  const edits = {
    append: (list, item) => [...list, item],
    prepend: (list, item) => [item, ...list],
    'change the first': (list) => list.with(0, list[500]),
    'change one': (list, item) => list.with(500, item),
    'remove one': (list) => list.toSpliced(500, 1),
    'lose a prefix': (list) => list.slice(300),
    slide: (list, item) => [...list.slice(1), item],
  };
  describe.each([
    ['numbers', range(1000), -1],
    ['records', range(1000, (n) => ({ n })), { n: -1 }],
    ['repeats', range(1000, (n) => n % 7), 3],
  ])('a list of %s', (_, list, item) => {
    test.each(Object.keys(edits))('%s costs only the change', (name) => {
      expect(roundTrip({ list }, { list: edits[name](list, item) }).text.length).toBeLessThan(100);
    });
  });

  test('a wide record costs only the change', () => {
    const byId = Object.fromEntries(range(1000, (n) => [n * 2, { n }]));
    const { 10: _, ...rest } = byId;
    expect(roundTrip(byId, { ...rest, 11: 1 }).text).toBe('["o","11",1,"10",["x"]]');
  });

  test('what occurs twice is written once, and is one value again', () => {
    const order = freeze({ note: kilobyte(1) }, 'order');
    const { text, result } = roundTrip(undefined, { a: order, b: [order], c: order.note });
    expect(text.length).toBeLessThan(1100);
    expect(result.b[0]).toBe(result.a);
  });

  test('what stood elsewhere is referred to, even where something else stood', () => {
    const context = freeze({ order: { id: 7, paid: true, tax: 0, lines: range(20) }, other: 1 }, 'context');
    const before = { context, log: [{ input: { lines: [] } }] };
    const { text, result } = roundTrip(before, { context, log: [{ input: context.order }] });
    expect(text).toContain('["@","context","order"]');
    expect(result.log[0].input).toBe(context.order);
    expect(result.context).toBe(context);
  });

  test("a fan-out's items are referred to, and its results are not read again at every commit", () => {
    const items = range(10_000, (n) => ({ text: kilobyte(n) }));
    let reads = 0;
    const watched = (n) => Object.defineProperty({}, 'n', { enumerable: true, get: () => (reads++, n) });
    let state = { items, results: range(9000, watched), input: undefined };
    let bytes = 0;
    for (let n = 9000; n < 9300; n++) {
      const next = { items, results: [...state.results, { n }], input: items[n] };
      bytes += diff(state, next).length;
      state = next;
    }
    expect(bytes).toBeLessThan(300 * 300);
    expect(reads).toBeLessThan(300 * 10);
  });

  describe.each([
    ['a list', [], (notes, note) => [...notes, note]],
    ['a string', '', (notes, note) => notes + note],
  ])('a context that grows as %s', (_, empty, append) => {
    test.each(['context first', 'input first'])('stays linear through restarts, %s', (order) => {
      let state = { run: { context: { notes: empty }, invocations: {} }, log: [] };
      let bytes = 0;
      for (let step = 1; step <= 500; step++) {
        const output = kilobyte(step);
        const context = { notes: append(state.run.context.notes, output) };
        const invocations = { [step]: { input: context } };
        const run = order === 'context first' ? { context, invocations } : { invocations, context };
        const next = { run, log: [{ output }, { input: context }] };
        bytes += diff(state, next).length;
        state = step % 100 === 0 ? patch(undefined, diff(undefined, next)) : next;
      }
      expect(bytes).toBeLessThan(500 * 1300);
      expect(diff(undefined, state).length).toBeLessThan(500 * 1050);
    });
  });
});

test.each([
  '',
  '{"a":',
  '1e999',
  '["?"]',
  '["#",3]',
  '["x"]',
  '["o","list"]',
  '["o",1,1]',
  '["d","x"]',
  '["@","missing"]',
  '["@","__proto__"]',
  '["@","list","length"]',
  '["o","missing",["x"]]',
  '["o","list",["o"]]',
  '["o","list",[["*",1,5]]]',
  '["o","list",["+","x"]]',
  '{"missing":["="]}',
  '["b",["list"]]',
])('the corrupt patch %j is refused', (text) => {
  expect(() => patch({ list: [1, 2] }, text)).toThrow(
    expect.objectContaining({ code: 'run_corrupt', message: expect.stringContaining('backup') }),
  );
});
