import { AsyncLocalStorage } from 'node:async_hooks';
import { StepError } from 'keelson';
import { describe, expect } from 'vitest';
import { systemClock } from '../../src/core/clock.ts';
import { ANSWER, each, flow, gate, heldCalls, manualClock, think, work, write } from './engine-flows.ts';
import { silentLogger } from './logger.ts';

// Shorter than the local engine's lease, which a jump of the clock must not end.
const TIMEOUT = 5000;

const entries = async (engine, id, type) => (await engine.log(id)).filter((entry) => entry.type === type);
const throwing = (error) => () => Promise.reject(error);
const finish = async (engine, input?) => engine.wait((await engine.start('flow', input)).id);

/** The part of `engineSuite` about queues, thrown errors, retries, schedules and callers' contexts. */
export function strainSuite(it, wake) {
  describe('waiting in line', () => {
    /** Three calls at a concurrency of one, once the first is sent and the others are in line. */
    async function inLine(open, options = {}) {
      const [held, clock] = [heldCalls(), manualClock()];
      const engine = await open(flow({ all: each(think(options), 3) }), {
        model: { call: held.run },
        modelConcurrency: 1,
        clock,
      });
      const { id } = await engine.start('flow', [1, 2, 3]);
      await held.call(0);
      const calls = async () =>
        Object.values((await engine.state(id)).tasks).filter(({ command }) => command.type === 'model');
      await expect.poll(calls).toHaveLength(3);
      return { engine, held, clock, id };
    }

    it('counts, logs and charges only the calls that were sent', async (open) => {
      const { engine, held, id } = await inLine(open);
      expect((await engine.get(id)).usage.modelCalls).toBe(1);
      const { usage } = await engine.cancel(id);
      const charges = await entries(engine, id, 'model.failed');
      expect([held.calls.length, usage.modelCalls, charges.length]).toEqual([1, 1, 1]);
      expect(usage.usd).toBe(charges[0].usd);
      expect(await entries(engine, id, 'model.called')).toHaveLength(1);
    });

    it('starts a timeout when the task is launched', async (open) => {
      const { engine, held, clock, id } = await inLine(open, { timeout: TIMEOUT });
      for (const index of [0, 1]) {
        const call = await held.call(index);
        clock.jump(TIMEOUT - 1000);
        await wake?.(id);
        call.end(ANSWER);
      }
      await held.call(2);
      clock.jump(TIMEOUT);
      await wake?.(id);
      const run = await engine.wait(id);
      expect(run.error.details.error.code).toBe('step_timeout');
      expect((await entries(engine, id, 'model.answered')).map(({ ms }) => ms)).toEqual([4000, 4000]);
      expect(await entries(engine, id, 'model.failed')).toMatchObject([{ ms: TIMEOUT }]);
    });
  });

  describe('a thrown error', () => {
    it('keeps its name, code, status and causes', async (open) => {
      const cause = Object.assign(new Error('reset'), { code: 'ECONNRESET' });
      const error = Object.assign(new TypeError('declined', { cause }), { code: 'card', status: 402 });
      const engine = await open(flow({ broken: work(throwing(error)) }));
      expect((await finish(engine)).error).toEqual({
        code: 'step_failed',
        message: 'declined',
        state: 'broken',
        details: {
          name: 'TypeError',
          code: 'card',
          status: 402,
          cause: { name: 'Error', message: 'reset', code: 'ECONNRESET' },
        },
      });
    });

    it('can end the attempts', async (open) => {
      const error = new StepError('closed', { retry: false, details: { account: 7 } });
      const engine = await open(flow({ broken: work(throwing(error), { retries: 3 }) }));
      const run = await finish(engine);
      expect(run.error).toMatchObject({ code: 'step_failed', message: 'closed', details: { account: 7 } });
      expect(await entries(engine, run.id, 'step.retrying')).toEqual([]);
    });

    it('can set the pause before the next attempt', async (open) => {
      const clock = manualClock();
      const busy = work(throwing(new StepError('busy', { retryAfter: '2h' })), { retries: 1 });
      const { waitingFor } = await finish(await open(flow({ busy }), { clock }));
      expect(waitingFor).toMatchObject([{ at: new Date(clock.now() + 7_200_000).toISOString() }]);
    });

    it('can say that its effect may have been applied', async (open) => {
      const pay = write(throwing(new StepError('no answer', { uncertain: true })));
      const engine = await open(flow({ pay }));
      const { id, waitingFor } = await finish(engine);
      expect(waitingFor).toMatchObject([{ type: 'settlement', step: 'pay' }]);
      expect(await entries(engine, id, 'effect.uncertain')).toMatchObject([
        { reason: 'thrown', error: { message: 'no answer' } },
      ]);
      expect((await engine.settle(id, { applied: true, output: 'receipt' })).output).toBe('receipt');
    });
  });

  describe('a retry', () => {
    it('is refused if the budget would stop the run again', async (open) => {
      const workflow = flow({ a: think(), b: think() }, { budget: { modelCalls: 1 } });
      const engine = await open(workflow, { model: { call: async () => ANSWER } });
      const stopped = await finish(engine);
      for (const budget of [undefined, { modelCalls: 1 }, { modelCalls: 2.5 }, { modelCalls: 2, usd: 0 }]) {
        await expect(engine.retry(stopped.id, { budget })).rejects.toMatchObject({ code: 'invalid_request' });
      }
      expect(await engine.get(stopped.id)).toEqual(stopped);
      await engine.retry(stopped.id, { budget: { modelCalls: 2 } });
      expect((await engine.wait(stopped.id)).outcome).toBe('unverified');
    });
  });

  describe('a schedule', () => {
    it('skips a tick whose input does not return within a minute', async (open) => {
      const [clock, asked, skipped] = [manualClock(), gate(), gate()];
      let timeOut;
      clock.after = (ms, ring) =>
        ms === 60_000 ? ((timeOut = ring), () => {}) : systemClock.after(ms, ring);
      const input = () => new Promise(asked.open);
      const workflow = flow({ a: work() }, { schedule: { cron: '0 0 * * *', timezone: 'UTC', input } });
      const api = await open(workflow, { clock, worker: 'none' });
      await api.pauseSchedule('flow');
      await api.resumeSchedule('flow');
      clock.jump(86_400_000);
      const opening = open(workflow, { clock, logger: { ...silentLogger, warn: skipped.open } });
      await asked.opened;
      timeOut();
      expect((await skipped.opened).reason).toContain('did not return within a minute');
      expect((await (await opening).schedules())[0].recent).toHaveLength(1);
    });
  });

  describe("a caller's context", () => {
    it('reaches no step, action or hook', async (open) => {
      const tenant = new AsyncLocalStorage();
      const [seen, ended] = [[], gate()];
      const look = (where) => seen.push([where, tenant.getStore()]);
      const workflow = flow({
        first: write(() => (look('first'), tenant.enterWith('a step'))),
        between: (target) => ({ entry: () => look('action'), always: target }),
        second: work(() => look('second')),
      });
      const onEnd = () => ended.open(look('onEnd'));
      const engine = await tenant.run('the first request', () => open(workflow, { onEnd }));
      await tenant.run('a later request', async () => {
        await finish(engine);
        expect(tenant.getStore()).toBe('a later request');
      });
      await ended.opened;
      await expect.poll(() => seen).toHaveLength(4);
      tenant.disable();
      expect(seen.filter(([, store]) => store !== undefined)).toEqual([]);
    });
  });
}
