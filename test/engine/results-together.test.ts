import { approval, code, effect, fanOut, workflow } from 'keelson';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { cluster } from './cluster.ts';

// The fake clock stands still, so all steps that begin together also end in one millisecond.
const echo = code({ input: z.any(), output: z.any(), run: (input) => input });

async function finish(config, actors) {
  const { open, settle, logged } = cluster();
  const engine = await open(workflow({ name: 'flow', machine: createMachine(config, { actors }) }));
  const { id } = await engine.start('flow');
  await settle();
  for (const open of (await engine.approvals()).items) await engine.decide(open.id, { decision: 'approve' });
  const run = await engine.wait(id);
  expect(logged).toEqual([]);
  const log = await engine.log(id);
  return { run, of: (type) => log.filter((entry) => entry.type === type) };
}

test('a result that an earlier one made stale costs no other its place', async () => {
  const racing = [
    { src: 'echo', input: 'winner', onDone: 'over' },
    { src: 'echo', input: 'loser', onDone: 'over' },
  ];
  const region = (invoke) => ({
    initial: 'working',
    states: { working: { invoke }, over: { type: 'final' } },
  });
  const { run, of } = await finish(
    {
      type: 'parallel',
      states: { race: region(racing), beside: region({ src: 'echo', input: 'other', onDone: 'over' }) },
    },
    { echo },
  );
  expect(run).toMatchObject({ status: 'done', error: null });
  expect(of('step.finished').map(({ output }) => output)).toEqual(['winner', 'other']);
  expect(of('step.interrupted')).toEqual([]);
});

test.each([
  ['in order', [0, 1, 2, 3, 4], []],
  ['in another order', [1, 0, 4, 2, 3], []],
  ['with repeats', [0, 2, 0, 1, 2], [2, 4]],
])('a fan-out of effects uses each approved element once, %s', async (_, input, refused) => {
  const pay = effect({ input: z.number(), output: z.number(), irreversible: true, run: (item) => item });
  const { run, of } = await finish(
    {
      initial: 'reviewing',
      states: {
        reviewing: { invoke: { src: 'review', input: [0, 1, 2, 3, 4], onDone: 'paying' } },
        paying: { invoke: { src: 'payAll', input, onDone: 'paid' } },
        paid: { type: 'final' },
      },
    },
    {
      review: approval({ input: z.array(z.number()), covers: ['payAll'] }),
      payAll: fanOut({ each: pay, max: 5, concurrency: 3, tolerate: 5 }),
    },
  );
  expect(run.failures).toMatchObject(refused.map((index) => ({ code: 'not_approved', item: [index] })));
  expect(of('step.finished').filter(({ item }) => item)).toHaveLength(5 - refused.length);
});
