import { expect, test } from 'vitest';
import { assign, createMachine, raise } from 'xstate';
import { freeze } from '../../src/core/data.ts';
import { instrumented } from '../../src/kernel/instrument.ts';
import { enterChart, takeEvent } from '../../src/kernel/machine.ts';
import { toWorkflow } from '../../src/workflow/define.ts';
import { EVENTS, generatedChart, random } from '../support/generated-charts.ts';
import { drive } from '../support/kernel.ts';

const UNTAINTED = { context: undefined, event: undefined, newId: () => '1' };

test('on generated charts, a shortcut gives the macrostep that XState computes', () => {
  let taken = 0;
  for (let seed = 1; seed <= 400; seed++) {
    const workflow = toWorkflow(generatedChart(seed));
    const { shortcuts } = instrumented(workflow);
    const { pick } = random(seed);
    try {
      let step = enterChart(workflow, undefined, false, UNTAINTED);
      for (let move = 0; move < 20 && !step.done; move++) {
        const { position } = step;
        const own = shortcuts.get(position.active.at(-1));
        const listed = new Map(own);
        const event = { type: pick([...EVENTS, ...listed.keys()]) };
        own.clear();
        step = takeEvent(workflow, position, event, false, UNTAINTED);
        for (const entry of listed) own.set(...entry);
        if (!listed.has(event.type)) continue;
        expect(takeEvent(workflow, position, event, false, UNTAINTED), `seed ${seed}`).toEqual(step);
        taken++;
      }
    } catch (error) {
      // Some charts go round for ever.
      if (!error.message.includes('Infinite loop')) throw error;
    }
  }
  expect(taken).toBeGreaterThan(40);
});

const inTurn = (a, b = {}, root = {}) =>
  createMachine({
    id: 'flow',
    context: freeze({ n: 1 }, 'context'),
    initial: 'a',
    states: { a, b: { on: { BACK: 'a' }, ...b }, c: { on: { BACK: 'a' } } },
    ...root,
  });
const hasShortcut = (machine) => instrumented(toWorkflow(machine)).shortcuts.get('a').has('GO');

test('a shortcut runs exit, transition and entry actions in order, with the arguments that XState gives', () => {
  const given = [];
  const digit = (last) =>
    assign({ n: (args) => (given.push(Object.keys(args)), args.context.n * 10 + (last ?? args.event.n)) });
  const machine = inTurn(
    { exit: digit(2), on: { GO: { target: 'b', actions: digit() } } },
    { entry: digit(4) },
  );
  expect(hasShortcut(machine)).toBe(true);
  const run = drive(machine);
  run.send({ type: 'GO', n: 3 });
  expect(run.run.context).toEqual({ n: 1234 });
  expect(given.at(-1)).toEqual(['context', 'event', 'spawn', 'self', 'system']);
});

test.each([
  ['a guard', inTurn({ on: { GO: [{ guard: () => false, target: 'b' }, 'c'] } })],
  ['`always` in the target', inTurn({ on: { GO: 'b' } }, { always: 'c' })],
  ['`always` around it', inTurn({ on: { GO: 'b' } }, {}, { always: { guard: () => false, target: '.c' } })],
  ['a raised event', inTurn({ on: { GO: 'b' } }, { entry: raise({ type: 'BACK' }) })],
  ['a timer', inTurn({ on: { GO: 'b' } }, { after: { 10: 'c' } })],
  ['a custom action', inTurn({ on: { GO: 'b' }, exit: () => {} })],
  ['a final target', inTurn({ on: { GO: 'b' } }, { type: 'final', on: {} })],
  ['a compound target', inTurn({ on: { GO: 'b' } }, { initial: 'x', states: { x: {} } })],
  ['its own state as the target', inTurn({ on: { GO: 'a' } })],
  ['another region', inTurn({ on: { GO: 'b' } }, {}, { type: 'parallel', initial: undefined })],
])('a transition with %s is left to XState', (_, machine) => {
  expect(hasShortcut(machine)).toBe(false);
});
