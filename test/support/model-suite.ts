import { agent, anthropic, tool } from 'keelson';
import { describe, expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { ANSWER, each, flow, manualClock, think } from './engine-flows.ts';
import { mockBatches } from './mock-batches.mjs';

const BUSY = {
  type: 'unavailable',
  message: 'Busy.',
  tokens: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
};
const OK = { json: { ok: true } };

/** A `manualClock` on which gathering calls for a batch, or for its results, takes a moment and not seconds. */
export function hurriedClock() {
  const clock = manualClock();
  return { ...clock, after: (ms, wake) => clock.after([2000, 5000].includes(ms) ? 150 : ms, wake) };
}

export const looking = (options = {}) =>
  agent({
    input: z.any(),
    output: z.object({ ok: z.boolean() }),
    model: 'claude-haiku-5-5',
    prompt: () => 'Look',
    tools: { look: tool({ description: 'Looks', input: z.object({}), run: () => 'Nothing' }) },
    ...options,
  });

/** The run, once all its work has come to a timer or to its end. */
export async function settled(engine, id, clock) {
  const isSettled = ({ status, waitingFor }) =>
    status === 'done' || (status === 'waiting' && waitingFor.every(({ at }) => Date.parse(at) > clock.now()));
  let run;
  await expect.poll(async () => isSettled((run = await engine.get(id))), { interval: 20 }).toBe(true);
  return run;
}

/** Moves the clock from timer to timer until the run is done. `before` is called before every move. */
export async function toEnd(engine, id, clock, before = () => {}, wake?) {
  for (let moves = 0; moves < 50; moves++) {
    const run = await settled(engine, id, clock);
    if (run.status === 'done') return run;
    before(run);
    clock.jump(Math.max(...run.waitingFor.map(({ at }) => Date.parse(at))) - clock.now());
    await wake?.(id);
  }
  throw new Error('The run does not end.');
}

/** The part of `engineSuite` about providers, outages and batches. */
export function modelSuite(it, wake) {
  describe('a model', () => {
    it('is waited for through an outage, under its prefix', async (open) => {
      const [clock, seen] = [manualClock(), []];
      const call = async ({ model }, options) => (seen.push([model, options.call.runId]) > 2 ? ANSWER : BUSY);
      const prices = { 'far/m': { input: 1, output: 2 } };
      const workflow = flow({ ask: think({ model: 'far/m', retries: 0 }) }, { budget: { time: 500 } });
      const engine = await open(workflow, { providers: { far: { call } }, prices, patience: '1h', clock });
      const { id } = await engine.start('flow');
      const run = await toEnd(engine, id, clock, undefined, wake);
      expect(run).toMatchObject({ output: { ok: true }, usage: { modelCalls: 3, usd: 0.00002 } });
      expect(seen).toEqual(Array(3).fill(['m', id]));
    });

    it('answers in a batch at half price, whatever the timeouts', async (open) => {
      const clock = hurriedClock();
      const mock = await mockBatches(() => OK, clock);
      onTestFinished(mock.close);
      const all = each(think({ prompt: String, timeout: '20s' }), 3);
      const workflow = flow({ all }, { budget: { time: '20s' } });
      const engine = await open(workflow, { model: anthropic(mock.options), modelConcurrency: 1, clock });
      const { id } = await engine.start('flow', [1, 2, 3], { batch: true });
      let polls = 0;
      const run = await toEnd(
        engine,
        id,
        clock,
        ({ waitingFor }) => {
          expect(waitingFor).toMatchObject(Array(3).fill({ type: 'timer', batch: true, retry: false }));
          if (++polls === 2) mock.end();
        },
        wake,
      );
      expect(run).toMatchObject({ error: null, usage: { modelCalls: 3, usd: 0.000225 } });
      // Closing has a wait of the same length, which must not be cut short.
      clock.after = (...values) => manualClock().after(...values);
      expect(mock.prompts().sort()).toEqual(['1', '2', '3']);
    });
  });
}
