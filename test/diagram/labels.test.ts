import { createJiti } from 'jiti';
import { expect, test } from 'vitest';
import { and, not, or, setup, stateIn } from 'xstate';
import { toGraph } from '../../src/diagram/graph.ts';
import { captionText, guardLabel } from '../../src/diagram/labels.ts';
import { stepCaption } from '../../src/diagram/step-caption.ts';
import { agent, failedWith, fanOut, judge, llm, workflow } from '../../src/index.ts';
import { z } from 'zod';
import { actors, refund } from './charts.ts';
import { guards } from './fixtures/guards.ts';

const labelsOf = (loaded: object) =>
  Object.values(loaded).map((guard) => guardLabel({ source: String(guard) }));
const captionsOf = (chart) =>
  toGraph(chart).edges.flatMap(({ caption }) => (caption ? captionText(caption) : []));

test('an inline guard reads as its condition', () => {
  expect(labelsOf(guards)).toEqual(Object.keys(guards));
});

test('and reads the same under another loader', async () => {
  const loaded = await createJiti(import.meta.url, { fsCache: false }).import<{ guards: object }>(
    './fixtures/guards.ts',
  );
  expect(Object.values(loaded.guards).map(String)).not.toEqual(Object.values(guards).map(String));
  expect(labelsOf(loaded.guards)).toEqual(Object.keys(guards));
});

test.each([
  ['({event:e})=>e.output.n>1e3&&e.output.x!==void 0', 'n > 1000 and x ≠ undefined'],
  ['({ event }) => event.output', 'output'],
  ['function () { [native code] }', 'custom condition'],
  ['', 'custom condition'],
])('the source %j reads as %j', (source, label) => {
  expect(guardLabel({ source })).toBe(label);
});

test('a step says how it ended, and a last unguarded branch says else', () => {
  expect(captionsOf(refund.chart)).toEqual([
    'kind = "refund" and amount > 0',
    'else',
    'approved',
    'error [approval_expired]',
    'error [else]',
    '',
  ]);
});

test('events, delays, named guards and actions are written out', () => {
  const machine = setup({
    actors,
    guards: { a: () => true, over: () => true },
    actions: { warn: () => {} },
    delays: { grace: 90_000 },
  }).createMachine({
    initial: 'one',
    states: {
      one: {
        invoke: [
          { src: 'load', onDone: 'two' },
          { src: 'verify', onError: { guard: failedWith('check_failed', 'visit_limit'), target: 'two' } },
        ],
        on: {
          GO: {
            guard: and([or(['a', not('a')]), { type: 'over', params: { max: 3 } }]),
            target: 'two',
            actions: 'warn',
          },
          '*': { guard: stateIn('two'), target: 'two' },
        },
        after: { 5000: 'two', '36h': 'two', grace: 'two' },
      },
      two: { always: 'one' },
    },
  });
  expect(captionsOf(workflow({ name: 'test', machine }).chart).sort()).toEqual([
    'GO [(a or not a) and over(max: 3)] / warn',
    'after 36h',
    'after 5s',
    'after grace (1.5m)',
    'always',
    'any event [in "two"]',
    'load done',
    'verify error [check_failed or visit_limit]',
  ]);
});

test('each kind of step has its own look', () => {
  const asks = { input: z.object({ text: z.string() }), model: 'claude-haiku-5-5' };
  const answers = { ...asks, output: z.object({ text: z.string() }), prompt: () => 'Answer.' };
  const { load, verify, review, notify, pay } = actors;
  const steps = [
    load,
    llm(answers),
    agent({ ...answers, tools: {} }),
    verify,
    judge({ ...asks, criteria: ['It is true.'] }),
    review,
    notify,
    pay,
    refund,
  ];
  const machine = setup({}).createMachine({ invoke: steps.map((src) => ({ src })) });
  const { invokes } = workflow({ name: 'test', machine }).chart.states[0]!;
  expect(invokes.map(({ step }) => stepCaption(step, undefined).look).join(' ')).toBe(
    'code model agent check judge approval effect irreversible child',
  );
});

test('a closed child says that it has an irreversible effect', () => {
  const detailsOf = (src) => {
    const { chart } = workflow({ name: 'test', machine: setup({}).createMachine({ invoke: { src } }) });
    return stepCaption(chart.states[0]!.invokes[0]!.step, undefined).details;
  };
  const harmless = workflow({
    name: 'harmless',
    machine: setup({}).createMachine({ invoke: { src: actors.notify } }),
  });
  expect(detailsOf(fanOut({ each: refund, max: 5, tolerate: 5 }))).toEqual([
    'each of up to 5, any may fail',
    'has an irreversible effect',
  ]);
  expect(detailsOf(harmless)).toEqual([]);
});
