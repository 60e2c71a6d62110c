// What is timed. Each workload drives any contender, and asserts every result.
import assert from 'node:assert/strict';
import { AT_ONCE, CALLS, kilobyte, PAGE_LENGTH, STEPS, TURNS } from '../contenders/work.mjs';

const range = (length) => Array.from({ length }, (_, index) => index);

/** Calls `work` with each index below `count`, `atOnce` at a time. */
export async function pooled(count, atOnce, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(range(Math.min(count, atOnce)).map(lane));
}

export async function counting(engine, count) {
  assert.equal((await engine.run({ count })).count, count + STEPS);
}

/** `size` is the full size, and `steps` how many steps that many runs or items make. */
export const WORKLOADS = {
  load: {
    flow: 'count',
    size: 1000,
    steps: (runs) => runs * STEPS,
    run: (engine, runs) => pooled(runs, AT_ONCE, (index) => counting(engine, index)),
  },
  modelValues: {
    flow: 'guessed',
    size: 1000,
    steps: (runs) => runs * STEPS,
    run: (engine, runs) =>
      pooled(runs, AT_ONCE, async (start) =>
        assert.equal((await engine.run({ start })).count, start + STEPS),
      ),
  },
  chain: {
    flow: 'count',
    size: 200,
    steps: (runs) => runs * STEPS,
    run: (engine, runs) => pooled(runs, 1, (index) => counting(engine, index)),
  },
  fanOut: {
    flow: 'fanOut',
    size: 1000,
    steps: (items) => items,
    async run(engine, size) {
      const items = range(size);
      const { doubled } = await engine.run({ items });
      assert.deepEqual(
        doubled,
        items.map((item) => item * 2),
      );
    },
  },
  growth: {
    flow: 'growth',
    size: 200,
    steps: (steps) => steps,
    async run(engine, steps) {
      const { pages } = await engine.run({ steps });
      return () => assert.deepEqual(pages, range(steps).map(kilobyte));
    },
  },
  park: {
    flow: 'approval',
    size: 2000,
    steps: (runs) => runs * 3,
    async run(engine, runs) {
      const parked = [];
      await pooled(runs, AT_ONCE, async (count) => assert.ok((parked[count] = await engine.park({ count }))));
      await pooled(runs, AT_ONCE, async (count) => {
        assert.equal((await engine.resume(parked[count])).count, count + 2);
      });
    },
  },
  agent: {
    flow: 'agent',
    size: 100,
    steps: (runs) => runs * (2 * TURNS - 1),
    run: (engine, runs) =>
      pooled(runs, AT_ONCE, async (topic) => {
        assert.equal((await engine.run({ topic })).read, (TURNS - 1) * PAGE_LENGTH);
      }),
  },
  cold: { flow: 'count', size: 1, steps: () => STEPS, cold: true, run: (engine) => counting(engine, 0) },
  model: {
    flow: 'model',
    size: 1000,
    steps: (runs) => runs * CALLS,
    run: (engine, runs) =>
      pooled(runs, runs, async (index) => {
        // The mock answers with the prompt's last line, and one more exclamation mark.
        const text = `This is the text of run ${index}, and it is long enough to arrive in many small pieces`;
        assert.equal((await engine.run({ draft: text })).text, text + '!'.repeat(CALLS));
      }),
  },
};
