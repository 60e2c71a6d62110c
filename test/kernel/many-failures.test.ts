import { check, code, fanOut } from 'keelson';
import { testRun } from 'keelson/testing';
import { expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { chain } from '../support/kernel.ts';

// Enough failures that they are indexed, and more that come after that.
const COUNT = 80;
const items = Array.from({ length: COUNT }, (_, n) => ({ n, tag: 'a' }));
const Item = z.record(z.string(), z.unknown());

/** Runs one fan-out over `input`, and then over `again`. */
async function failuresOf(each, input, again = []) {
  const all = fanOut({ each, max: 1000, concurrency: 1, tolerate: 1000 });
  const states = chain(['all', 'again'], { all: { input }, again: { src: 'all', input: again } });
  const machine = createMachine({ id: 'test', ...states }, { actors: { all } });
  const { run } = await testRun(machine);
  return run.failures.map(({ cleared }) => cleared);
}

const child = (states, actors) =>
  createMachine({ id: 'child', context: ({ input }) => input, initial: 'first', states }, { actors });
const invoking = (src, onDone, onError) => ({
  invoke: { src, input: ({ context }) => context, onDone, onError },
});

test('a success clears the failure on equal input, and no other', async () => {
  const tried = new Set();
  const run = ({ n }) => {
    if (n >= 0 && !tried.has(n)) throw (tried.add(n), new Error('Not yet.'));
  };
  const input = items.flatMap((item) => [item, { n: -1 }]);
  const again = [
    { tag: 'a', n: 3 },
    { n: 70, tag: 'a' },
  ];
  const cleared = await failuresOf(code({ input: Item, output: z.void(), run }), input, again);
  expect(cleared).toEqual(items.map(({ n }) => n === 3 || n === 70));
});

test("an item's evidence clears its own failed gate, and no other", async () => {
  const second = check({ input: Item, run: ({ n, again }) => ({ pass: again === true && n % 2 === 0 }) });
  const retry = { target: 'first', reenter: true, actions: assign({ again: true }) };
  const states = {
    first: invoking('second', 'done', [
      { guard: ({ context }) => !context.again, ...retry },
      { target: 'done' },
    ]),
    done: { type: 'final' },
  };
  const cleared = await failuresOf(child(states, { second }), items);
  expect(cleared).toEqual(items.flatMap(({ n }) => (n % 2 === 0 ? [true] : [false, false])));
});

test("an item's recovery clears its own failure, and no other", async () => {
  const never = check({ input: Item, run: () => ({ pass: false }) });
  const onError = [{ guard: ({ context }) => context.n % 2 === 0, target: 'mended' }, { target: 'done' }];
  const states = {
    first: invoking('never', 'done', onError),
    mended: { type: 'final', tags: 'recovered' },
    done: { type: 'final' },
  };
  expect(await failuresOf(child(states, { never }), items)).toEqual(items.map(({ n }) => n % 2 === 0));
});
