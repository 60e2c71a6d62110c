import { expect, it, onTestFinished, vi } from 'vitest';
import { explore } from '../../src/explore/explore.ts';
import { review, reviewing } from '../../src/explore/review.ts';
import { Simulator } from '../../src/explore/moves/simulator.ts';
import { PRICES } from '../../src/model/prices.ts';
import payout from './fixtures/payout.ts';
import { oneStep, problem, testApp } from './harness.ts';

vi.mock('../../src/explore/review.ts', { spy: true });

it('describes workflows, and reviews one only when asked, once', async () => {
  const { get } = await testApp();
  expect((await get('/v1/workflows')).body.items).toMatchObject([
    { name: 'payout', input: { required: ['amount'] }, events: null, limits: { usd: 5 } },
    { name: 'notes', input: null, events: { add: { required: ['text'] } } },
  ]);
  expect((await get('/v1/workflows/payout?review=false')).body).toMatchObject({
    chart: payout.chart,
    steps: { paying: { name: 'pay', output: { required: ['paid'] } } },
    findings: null,
  });
  expect(reviewing).not.toHaveBeenCalled();

  const { findings, summary } = (await get('/v1/workflows/payout')).body;
  const { paths, transitions } = (await get('/v1/workflows/payout/paths')).body;
  expect(reviewing).toHaveBeenCalledTimes(1);
  expect(review(payout, { prices: PRICES })).toMatchObject({ findings, summary });
  expect(summary.values).toContainEqual({
    state: 'paying',
    field: 'amount',
    sources: ['input', 'person'],
    seen: 'not needed',
    basis: 'samples',
  });
  expect(transitions).toMatchObject({ covered: 3, total: 3 });
  expect(paths.map(({ end }) => end.state)).toEqual(expect.arrayContaining(['paid', 'declined']));
});

it('lets the event loop turn between the moves of a slow search, and finds the same', async () => {
  const { get } = await testApp({}, { workflows: [{ ...payout }] });
  const { paths, transitions, cut } = explore(payout);

  // Each reading of the clock is a second later, as on a chart whose every move is slow.
  let now = performance.now();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (now += 1000));
  let turn = 0;
  let ticker = setImmediate(function tick() {
    turn++;
    ticker = setImmediate(tick);
  });
  const leftIn = new Map();
  const next = Reflect.get(Simulator.prototype, 'next');
  const moves = vi.spyOn(Simulator.prototype, 'next').mockImplementation(function (parent, ...rest) {
    leftIn.set(turn, (leftIn.get(turn) ?? new Set()).add(parent));
    return next.call(this, parent, ...rest);
  });
  onTestFinished(() => {
    clearImmediate(ticker);
    clock.mockRestore();
    moves.mockRestore();
  });

  const { body } = await get('/v1/workflows/payout/paths');
  expect(body).toEqual(JSON.parse(JSON.stringify({ paths, transitions, cut })));
  expect(leftIn.size).toBeGreaterThan(1);
  expect(Math.max(...[...leftIn.values()].map((nodes) => nodes.size))).toBe(1);
});

it('steps by hand, and starts no run', async () => {
  const { get, post } = await testApp();
  const walk = (moves) =>
    post('/v1/workflows/payout/walk', { input: { amount: 9, due: '2030-01-02' }, moves });
  const approve = (await walk([])).body.choices.find(({ type }) => type === 'approve');
  expect((await walk([approve])).body).toMatchObject({ states: ['paying'], context: { amount: 9 } });
  expect(await walk([approve, approve])).toMatchObject(problem(400, 'invalid_request', /Move 2/));
  expect(await walk(Array(1001).fill(approve))).toMatchObject(problem(400, 'limit_exceeded', /1000/));
  expect((await get('/v1/runs')).body.items).toEqual([]);
});

it("draws a workflow in each format, and opens a child whose steps' schemas it gives", async () => {
  const { get } = await testApp({}, { workflows: [oneStep('parent', payout)] });
  const svg = await get('/v1/workflows/parent/diagram');
  expect(svg.body).toMatch(/<svg[^]*working/);
  expect(svg.headers.get('content-type')).toMatch(/^image\/svg\+xml/);
  expect(svg.headers.get('content-security-policy')).toContain('sandbox');

  const states = async (query) =>
    (await get(`/v1/workflows/parent/diagram?format=layout${query}`)).body.boxes.map(({ state }) => state);
  expect(await states('')).not.toContain('working/paying');
  expect(await states('&open=working&open=other')).toContain('working/paying');
  expect((await get('/v1/workflows/parent/diagram?format=mermaid&open=*')).body).toMatch(
    /stateDiagram[^]*paying/,
  );
  expect((await get('/v1/workflows/parent?review=false')).body.steps).toHaveProperty(['working/paying']);
});

it("draws a run's path", async () => {
  const { get, post, start } = await testApp();
  const run = await start('payout', { amount: 1 });
  await post(`/v1/approvals/${run.waitingFor[0].id}?wait=30`, { decision: 'approve' });
  expect((await get(`/v1/runs/${run.id}/chart`)).body).toEqual(payout.chart);
  expect((await get(`/v1/runs/${run.id}/diagram?format=mermaid`)).body.match(/✓/g)).toHaveLength(2);
});
