import { workflow } from 'keelson';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { statesAfter } from '../../src/workflow/reach.ts';
import { asks } from './flows.ts';

const asking = (onDone, more = {}) => ({ invoke: { src: 'ask', onDone, ...more } });
const group = (states, more = {}) => ({ initial: Object.keys(states)[0], states, ...more });

test.each([
  ['a sequence', { a: { always: 'ask' }, ask: asking('b'), b: { always: 'c' }, c: {} }, 'ask', 'b c'],
  ['a loop after a refusal', { a: { always: 'ask' }, ask: asking('b', { onError: 'a' }), b: {} }, 'ask', 'b'],
  ['a loop after a success', { ask: asking('b'), b: { on: { again: 'ask' } } }, 'ask', 'ask b'],
  ['a success that stays', { ask: { ...asking({}), on: { go: 'b' } }, b: {} }, 'ask', 'b'],
  [
    "a parent's transition",
    { g: group({ ask: asking('b'), b: {} }, { on: { out: 'c' } }), c: {} },
    'g.ask',
    'c g.b',
  ],
  [
    'a history state',
    { ask: asking('g.h'), g: group({ a: {}, b: {}, h: { type: 'history' } }) },
    'ask',
    'g g.a g.b g.h',
  ],
  [
    'a region beside it',
    {
      p: { type: 'parallel', states: { l: group({ a: { always: 'ask' }, ask: asking('b'), b: {} }), r: {} } },
    },
    'p.l.ask',
    'p.l.b p.r',
  ],
  [
    'regions that are entered together',
    { ask: asking('p.l'), p: { type: 'parallel', states: { l: {}, r: {} } } },
    'ask',
    'p p.l p.r',
  ],
])('the states after a step, with %s', (_, states, start, expected) => {
  const machine = createMachine({ id: 'flow', ...group(states) }, { actors: { ask: asks() } });
  const after = statesAfter(workflow({ name: 'flow', machine }).chart, start);
  expect(
    after
      .map(({ path }) => path)
      .toSorted()
      .join(' '),
  ).toBe(expected);
});
