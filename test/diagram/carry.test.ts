import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { takenFrom } from '../../src/diagram/taken.ts';
import { check, code, workflow } from '../../src/index.ts';

const actors = {
  tidy: code({ input: z.any(), output: z.any(), run: (value) => value }),
  fraud: check({ input: z.any(), run: () => ({ pass: true }) }),
};
const over100 = { guard: ({ context }) => context.amount > 100, target: 'waiting' };
const over500 = { guard: ({ context }) => context.amount > 500, target: 'waiting' };

function chartOf(src, onDone) {
  const states = {
    first: { invoke: { src, onDone } },
    waiting: { on: { GO: 'end' } },
    end: { type: 'final' },
  };
  return workflow({ name: 'test', machine: createMachine({ initial: 'first', states }, { actors }) }).chart;
}

const before = chartOf('tidy', [over100, 'end']);

test.each([
  [
    'a branch that has moved',
    chartOf('tidy', [over500, over100, 'end']),
    ['first:done:1'],
    ['first', 'waiting'],
  ],
  ['no branch whose guard is another', chartOf('tidy', [over500, 'end']), [], ['first', 'waiting']],
  ['no state whose step is another', chartOf('fraud', [over100, 'end']), [], ['waiting']],
])('an upgrade carries %s', (_, after, transitions, visited) => {
  // The first release did not name the chart in run.started.
  const log = [
    { type: 'run.started' },
    { type: 'transition', scope: '', taken: [], states: ['first'] },
    { type: 'step.started', state: 'first' },
    { type: 'transition', scope: '', taken: ['first:done:0'], states: ['waiting'] },
    { type: 'run.upgraded', from: before.hash, to: after.hash, states: ['waiting'] },
  ];
  const charts = new Map([before, after].map((chart) => [chart.hash, chart]));
  expect(takenFrom(log, after, charts)).toEqual({ transitions, visited, active: ['waiting'], failed: [] });
  expect(takenFrom(log, before, charts).transitions).toEqual(['first:done:0']);
});
