import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { createMachine, setup } from 'xstate';
import { layout } from '../../src/diagram/layout.ts';
import { workflow } from '../../src/index.ts';
import { actors, awkward, chain, generated, refund, report } from './charts.ts';
import { faultsOf } from './faults.ts';

const chartOf = (config) =>
  workflow({ name: 'test', machine: setup({ actors }).createMachine(config) }).chart;
const boxAt = ({ boxes }, state) => boxes.find((box) => box.state === state);

describe('nothing overlaps or is clipped', () => {
  test.each([
    ['a plain workflow', refund.chart],
    ['every feature', report.chart],
    ['awkward names', awkward.chart],
    ['a root without states', chartOf({})],
    [
      'a root that invokes',
      chartOf({ invoke: { src: 'load', onDone: '.b' }, initial: 'a', states: { a: {}, b: {} } }),
    ],
    ['a parallel root', chartOf({ type: 'parallel', states: { a: {}, b: { on: { X: 'a' } } } })],
    [
      'two invokes',
      chartOf({
        initial: 'a',
        states: { a: { invoke: [{ src: 'extract' }, { src: 'pay', onDone: 'b' }] }, b: {} },
      }),
    ],
  ])('%s', async (_name, chart) => {
    expect(faultsOf(await layout(chart, { open: 'all' }))).toEqual([]);
  });

  const seeds = Array.from({ length: Number(process.env.DIAGRAM_SEEDS ?? 4) }, (_, index) => index + 1);
  test.each(seeds)('generated chart %i', async (seed) => {
    const chart = generated(seed, 4 + ((seed * 5) % 17), { tangled: seed % 4 > 0 });
    expect(faultsOf(await layout(chart, { open: seed % 2 ? 'all' : [] }))).toEqual([]);
  });

  test('200 states', async () => {
    const placed = await layout(generated(1, 200, { nested: false, tangled: false }));
    expect(placed.boxes.filter(({ state }) => state)).toHaveLength(199);
    expect(faultsOf(placed)).toEqual([]);
  });

  test('and these checks notice when something does', async () => {
    const placed = await layout(refund.chart);
    const { x, y } = boxAt(placed, 'reviewing');
    const boxes = placed.boxes.map((box) => (box.state === 'paying' ? { ...box, x, y, width: 60 } : box));
    expect(faultsOf({ ...placed, boxes }).join()).toMatch(/clips its text.*overlaps.*misses an end/);
  });
});

test('the main path is one straight line, from the top down', async () => {
  const placed = await layout(refund.chart);
  const main = placed.arrows.filter((arrow) => arrow.main);
  expect(main.map(({ transition }) => transition)).toEqual([
    undefined,
    'triaging:done:0',
    'reviewing:done:0',
    'paying:done:0',
  ]);
  const points = main.flatMap((arrow) => arrow.points);
  expect(new Set(points.map(({ x }) => x)).size).toBe(1);
  expect(points).toEqual(points.toSorted((a, b) => a.y - b.y));
});

test('a loop points back up, whatever the order in which its states were written', async () => {
  const states = {
    end: {},
    check: { invoke: { src: 'verify', onError: 'draft', onDone: 'end' } },
    draft: { always: 'check' },
  };
  const placed = await layout(chartOf({ initial: 'draft', states }));
  expect(placed.boxes.toSorted((a, b) => a.y - b.y).flatMap(({ state }) => state ?? [])).toEqual([
    'draft',
    'check',
    'end',
  ]);
});

test('errors that go to the same state share a line', async () => {
  const placed = await layout(chain(8));
  expect(faultsOf(placed)).toEqual([]);
  const tips = placed.arrows.filter(({ kind }) => kind === 'error').map(({ points }) => points.at(-1));
  expect(tips).toEqual(Array(8).fill(tips[0]));
});

test('parallel regions stand side by side', async () => {
  const placed = await layout(report.chart);
  const [text, figures] = ['text', 'figures'].map((key) => boxAt(placed, `working.gathering.${key}`));
  expect([figures.y, figures.height]).toEqual([text.y, text.height]);
  expect(figures.x).toBeGreaterThan(text.x);
});

test('every state and transition is drawn', async () => {
  const { boxes, arrows } = await layout(report.chart);
  const drawn = [...arrows, ...boxes.flatMap(({ lines }) => lines)].flatMap(
    ({ transition }) => transition ?? [],
  );
  expect(new Set(drawn)).toEqual(new Set(report.chart.transitions.map(({ id }) => id)));
  expect(new Set(boxes.flatMap(({ state }) => state ?? []))).toEqual(
    new Set(report.chart.states.slice(1).map(({ path }) => path)),
  );
});

test('a long name is wrapped, and whole', async () => {
  const name = '請求書の内容を確認して担当者に承認を依頼する状態です';
  const lines = boxAt(await layout(awkward.chart, { open: 'all' }), name).lines.filter(
    ({ font }) => font === 'name',
  );
  expect(lines).toHaveLength(2);
  expect(lines.map(({ text }) => text).join('')).toBe(name);
});

test('open shows a child, under the names that the log uses', async () => {
  const key = 'working.gathering.text.writing';
  const closed = await layout(report.chart);
  expect(boxAt(closed, key)).toMatchObject({ role: 'state', look: 'child', many: true, opens: [key] });
  expect(boxAt(closed, `${key}/drafting`)).toBeUndefined();
  const opened = await layout(report.chart, { open: [key] });
  expect(boxAt(opened, `${key}/drafting`)).toMatchObject({ look: 'agent', parent: boxAt(opened, key).id });
  expect(opened.arrows.map(({ transition }) => transition)).toContain(`${key}/grading:error:0`);
  expect(boxAt(opened, 'working.gathering.figures.extracting').opened).toBeUndefined();
});

test('a child of a child opens by its full name', async () => {
  const wrap = (child) => createMachine({ initial: 'in', states: { in: { invoke: { src: child } } } });
  const { chart } = workflow({ name: 'outer', machine: wrap(wrap(refund)) });
  expect(boxAt(await layout(chart, { open: ['in'] }), 'in/in').opens).toEqual(['in/in']);
  expect(boxAt(await layout(chart, { open: ['in', 'in/in'] }), 'in/in/paying').look).toBe('irreversible');
});

test('a layout is plain JSON, and is remembered by chart and options', async () => {
  const placed = await layout(refund.chart, { open: ['a', 'b'] });
  expect(JSON.parse(JSON.stringify(placed))).toStrictEqual(placed);
  expect(await layout(structuredClone(refund.chart), { open: ['b', 'a'] })).toBe(placed);
  expect(await layout(refund.chart, { open: ['a'] })).not.toBe(placed);
});

test('a process waits for its layout, and then ends by itself', async () => {
  const program = `
    import { layout } from ${JSON.stringify(new URL('../../dist/src/diagram/layout.js', import.meta.url).href)};
    console.log((await layout(${JSON.stringify(refund.chart)})).boxes.length);`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    timeout: 40_000,
  });
  expect(stdout.trim()).toBe('8');
});
