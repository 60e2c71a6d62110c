import { approval } from 'keelson';
import { backtest } from 'keelson/testing';
import { describe, expect, vi } from 'vitest';
import { z } from 'zod';
import { codeOf } from './desk-suite.ts';
import { ANSWER, flow, think, until, work, write } from './engine-flows.ts';

/** Temporal's lists lag behind its runs. */
const soon = (check) => vi.waitFor(check, { timeout: 20_000, interval: 50 });

/** What every `Engine` must do with the runs that it has stored. */
export function historySuite(it) {
  describe('history', () => {
    it('forks a run at a step, with the earlier results unpaid and the source untouched', async (open) => {
      const [calls, keys] = [[], []];
      const model = { call: async (request) => (calls.push(request), ANSWER) };
      const send = write(
        (_, { idempotencyKey, tenant, startedBy }) => (keys.push(idempotencyKey), [tenant, startedBy]),
      );
      const engine = await open(flow({ think: think(), waiting: until('GO'), send }), { model });
      const { id } = await engine.start('flow', 1, { tenant: 'acme', by: 'ann', labels: ['x'] });
      await engine.wait(id);
      await engine.send(id, { type: 'GO' });
      const [source, log] = [await engine.wait(id), await engine.log(id)];

      const fork = await engine.fork(id, { at: 'send', key: 'again', by: 'bob' });
      expect(await engine.wait('flow@acme:again')).toMatchObject({
        id: fork.id,
        outcome: 'unverified',
        output: ['acme', 'ann'],
        labels: ['x'],
        forkedFrom: { runId: id, state: 'send', visit: 1 },
        forkedBy: 'bob',
        usage: { modelCalls: 0, usd: 0 },
      });
      expect([calls.length, new Set(keys).size, keys[1].startsWith(fork.id)]).toEqual([1, 2, true]);
      expect([await engine.get(id), await engine.log(id)]).toEqual([source, log]);
      expect((await engine.fork(id, { at: 'send', key: 'again' })).id).toBe(fork.id);
      expect(await codeOf(engine.fork(id, { at: 'think', key: 'again' }))).toBe('key_reused');
      expect(await codeOf(engine.fork(id, { at: 'sned' }))).toBe('invalid_request');
      await soon(async () =>
        expect(await backtest({ workflows: engine.workflows, from: engine })).toMatchObject({
          runs: 2,
          same: 2,
        }),
      );
    });

    it('counts what runs have done in each state, finished or not', async (open) => {
      const review = approval({ input: z.object({ amount: z.number() }), editable: ['amount'] });
      const items = (target) => ({ on: { GO: target } });
      const engine = await open(flow({ think: think(), review, items, last: work() }), {
        model: { call: async () => ANSWER },
      });
      const decisions = [{ decision: 'approve', value: { amount: 2 } }, { decision: 'reject' }, undefined];
      let usd = 0;
      for (const decision of decisions) {
        const run = await engine.wait(
          (await engine.start('flow', { amount: 1 }, { tenant: decision?.decision })).id,
        );
        if (decision) await engine.decide(run.waitingFor[0].id, decision);
        usd += run.usage.usd;
      }
      await soon(async () =>
        expect(await engine.stats('flow')).toMatchObject({
          runs: 3,
          outcomes: { failed: 1, waiting: 2, verified: 0 },
          usd: expect.closeTo(usd, 9),
          states: [
            { state: 'think', visits: 3, failures: 0, usd: expect.closeTo(usd, 9) },
            { state: 'review', visits: 3, failures: 1 },
            { state: 'items', visits: 1, meanMs: null },
            { state: 'last', visits: 0 },
            { state: 'end', visits: 0 },
          ],
          transitions: [3, 1, 0, 0].map((count) => ({ count })),
          approvals: [{ state: 'review', approved: 1, rejected: 1, edited: 1, fields: { amount: 1 } }],
        }),
      );
      expect(await engine.stats('flow', { tenant: 'reject' })).toMatchObject({
        runs: 1,
        approvals: [{ approved: 0 }],
      });
    });
  });
}
