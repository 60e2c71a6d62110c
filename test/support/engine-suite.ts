import type { Engine, EngineOptions } from 'keelson';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { deskSuite } from './desk-suite.ts';
import { historySuite } from './history-suite.ts';
import { silentLogger } from './logger.ts';
import { modelSuite } from './model-suite.ts';
import { strainSuite } from './strain-suite.ts';
import { afterReading, checkOf, model, payOf, reviewOf } from './unseen-flows.ts';
import {
  ANSWER,
  ask,
  flow,
  gate,
  heldCalls,
  manualClock,
  pause,
  think,
  until,
  work,
  write,
} from './engine-flows.ts';

/** Called once for each test. The engines that its result opens share their runs. */
export type EngineFactory = () => (options: Omit<EngineOptions, 'store'>) => Promise<Engine>;

const refusal = (promise) =>
  promise.then(
    () => 'accepted',
    ({ code }) => code,
  );
const errorOf = (promise) =>
  promise.then(
    () => 'accepted',
    (error) => error,
  );
const APPROVE = { decision: 'approve', by: 'finance' } as const;

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

type SuiteOptions = {
  /** The reason for each test that is left out. */
  skip?: Record<string, string>;
  /** Tells a run that the clock has jumped, for an engine that does not poll. */
  wake?: (runId: string) => Promise<void>;
};

// Shorter than the local engine's lease, which a jump of the clock must not end.
const TIMEOUT = 5000;

/** What every `Engine` must do. */
export function engineSuite(factory: EngineFactory, { skip = {}, wake }: SuiteOptions = {}) {
  /** Starts an effect, and moves the clock to its timeout once it has begun. */
  async function timedOutEffect(open) {
    const [held, clock] = [heldCalls(), manualClock()];
    const engine = await open(flow({ pay: write(held.run, { timeout: TIMEOUT }) }), { clock });
    const { id } = await engine.start('flow');
    await held.call(0);
    clock.jump(TIMEOUT);
    await wake?.(id);
    return { engine, held, ...(await engine.wait(id)) };
  }

  const it = (name, body) =>
    test(name, async (context) => {
      if (skip[name]) context.skip(skip[name]);
      const create = factory();
      await body(async (workflows, options = {}) => {
        const engine = await create({ workflows: [workflows].flat(), logger: silentLogger, ...options });
        onTestFinished(() => engine.close({ grace: 0 }));
        return engine;
      });
    });

  describe('starting', () => {
    it('runs steps in order, with their context', async (open) => {
      const tell = work((input, { deps, runId, now }) => [input, deps.name, runId, now instanceof Date]);
      const engine = await open(flow({ first: work(), tell }), { deps: { name: 'shop' } });
      const { id } = await engine.start('flow', 'a\u0000\ud800');
      expect(id).toMatch(/^[\w-]+$/);
      const run = await engine.wait(id);
      expect(run).toMatchObject({ outcome: 'unverified', output: ['a\u0000\ud800', 'shop', id, true] });
      expect(await engine.get(id)).toEqual(run);
    });

    it('turns a throw into step_failed', async (open) => {
      const engine = await open(flow({ broken: work(() => Promise.reject(new Error('no stock'))) }));
      const run = await engine.wait((await engine.start('flow')).id);
      expect(run).toMatchObject({ outcome: 'failed', error: { code: 'step_failed', message: 'no stock' } });
    });

    it('takes the input as it was at the call', async (open) => {
      const engine = await open(flow({ echo: work() }));
      const input = { n: 1 };
      const started = engine.start('flow', input);
      input.n = 2;
      expect((await started).input).toEqual({ n: 1 });
    });

    it('gives one run for one key, in a race too', async (open) => {
      let calls = 0;
      const workflow = flow({ count: work(() => ++calls) });
      const engines = [await open(workflow), await open(workflow)];
      const starts = Array.from({ length: 10 }, (_, n) =>
        engines[n % 2].start('flow', { a: 1 }, { key: 'k:1' }),
      );
      expect(new Set((await Promise.all(starts)).map(({ id }) => id)).size).toBe(1);
      expect((await engines[0].wait('flow:k:1')).output).toBe(1);
      expect(await refusal(engines[1].start('flow', { a: 2 }, { key: 'k:1' }))).toBe('key_reused');
      expect(calls).toBe(1);
    });

    it('refuses bad requests, and stores nothing', async (open) => {
      const engine = await open(flow({ echo: work() }, { input: z.string() }));
      expect(await refusal(engine.start('flow', 1))).toBe('invalid_input');
      expect(await refusal(engine.start('other', 'a'))).toBe('workflow_not_found');
      expect(await refusal(engine.start('flow', 'a', { key: '' }))).toBe('invalid_request');
      expect(await refusal(engine.decide('nope.1', APPROVE))).toBe('approval_not_found');
      for (const id of ['nope', 'flow:nope']) {
        const calls = [
          engine.get(id),
          engine.wait(id),
          engine.log(id),
          engine.cancel(id),
          collect(engine.watch(id)),
        ];
        expect(await Promise.all(calls.map(refusal))).toEqual(Array(5).fill('run_not_found'));
      }
      expect((await engine.runs()).items).toEqual([]);
    });

    it('refuses a model without a price under a budget in dollars', async (open) => {
      const steps = { think: think({ model: 'other', offline: () => ({ ok: false }) }) };
      const free = flow(steps, { name: 'free', budget: { usd: Infinity } });
      const engine = await open([flow(steps), free], { model: { call: async () => ANSWER } });
      expect(await refusal(engine.start('flow'))).toBe('unknown_price');
      expect((await engine.wait((await engine.start('free')).id)).output).toEqual({ ok: true });
      const offline = await engine.wait((await engine.start('flow', 1, { offline: true })).id);
      expect(offline).toMatchObject({ offline: true, output: { ok: false } });
    });
  });

  describe('waiting', () => {
    it('lets one of many racing decisions win, and runs the next step once', async (open) => {
      let paid = 0;
      const workflow = flow({ review: ask(), pay: write(() => ++paid) });
      const engines = [await open(workflow), await open(workflow)];
      const { id } = await engines[0].wait((await engines[0].start('flow', { amount: 5 })).id);
      await expect.poll(async () => (await engines[1].approvals()).items).toHaveLength(1);
      const [approval] = (await engines[1].approvals({ runId: id })).items;
      expect(approval).toMatchObject({ runId: id, input: { amount: 5 } });
      const decide = (_, n) => refusal(engines[n % 2].decide(approval.id, { ...APPROVE, comment: `${n}` }));
      const answers = await Promise.all(Array.from({ length: 10 }, decide));
      expect(answers).toContain('accepted');
      expect(await refusal(engines[0].decide(approval.id, { decision: 'reject', by: 'x' }))).toBe(
        'approval_closed',
      );
      expect(await engines[1].wait(id)).toMatchObject({ outcome: 'verified', output: 1 });
      expect((await engines[0].log(id)).filter(({ type }) => type === 'approval.decided')).toHaveLength(1);
      await expect.poll(async () => (await engines[0].approvals()).items).toEqual([]);
    });

    it('takes an event once for its key, and refuses one that it cannot take', async (open) => {
      const engine = await open(flow({ a: until('GO'), b: until('GO'), c: until('STOP') }));
      const { id } = await engine.start('flow');
      expect(await refusal(engine.send(id, { type: 'STOP' }, { key: 'stop' }))).toBe('event_not_accepted');
      expect((await engine.send(id, { type: 'GO' }, { key: '1' })).state).toBe('b');
      expect((await engine.send(id, { type: 'GO' }, { key: '1' })).state).toBe('b');
      await engine.send(id, { type: 'GO' });
      expect((await engine.send(id, { type: 'STOP' }, { key: 'stop' })).status).toBe('done');
    });

    it('fires timers, retries and expiries', async (open) => {
      let tries = 0;
      const flaky = work(() => (++tries < 2 ? Promise.reject(new Error('later')) : tries), { retries: 1 });
      const engine = await open(flow({ nap: pause(20), flaky, review: ask({ expires: 30 }) }));
      const run = await engine.wait((await engine.start('flow')).id, { until: 'done' });
      expect(run).toMatchObject({ outcome: 'incomplete', error: { code: 'approval_expired' } });
      expect(tries).toBe(2);
    });

    it('ends a wait at its timeout or its signal', async (open) => {
      const engine = await open(flow({ slow: work(heldCalls().run) }));
      const { id } = await engine.start('flow');
      expect((await engine.wait(id, { timeout: 10 })).status).toBe('running');
      await expect(engine.wait(id, { signal: AbortSignal.timeout(10) })).rejects.toThrow(/abort/);
    });
  });

  describe('a closed approval', () => {
    const ANN = { decision: 'approve', by: 'ann', comment: 'Less postage', value: { amount: 4 } } as const;
    const review = ask({ editable: ['amount'] });
    const repeatsIn = async (engine, id) =>
      (await engine.log(id)).filter(({ type }) => type === 'approval.repeated');

    async function asked(open, steps) {
      const clock = manualClock();
      const engine = await open(flow(steps), { clock });
      const { id, waitingFor } = await engine.wait((await engine.start('flow', { amount: 5 })).id);
      const now = () => new Date(clock.now()).toISOString();
      return { engine, clock, now, id, ids: { id: waitingFor[0].id, runId: id } };
    }

    it('says whose decision counted, and logs who repeats it', async (open) => {
      const { engine, clock, now, id, ids } = await asked(open, { review, gate: until('GO') });
      const approval = { ...ids, status: 'decided', ...ANN, at: now() };
      const first = await engine.decide(ids.id, ANN);
      expect(first.approval).toEqual(approval);
      clock.jump(1000);
      expect(await engine.decide(ids.id, ANN)).toEqual(first);
      const bob = { ...ANN, by: 'bob', comment: 'Fine by me' };
      for (const _attempt of [1, 2])
        expect(await engine.decide(ids.id, bob)).toEqual({ ...first, seq: first.seq + 1 });
      expect(await repeatsIn(engine, id)).toEqual([
        {
          type: 'approval.repeated',
          seq: first.seq + 1,
          at: now(),
          id: ids.id,
          decision: 'approve',
          by: 'bob',
          comment: 'Fine by me',
        },
      ]);

      const refused = await errorOf(engine.decide(ids.id, { decision: 'reject', by: 'eve' }));
      expect([refused.code, refused.details]).toEqual(['approval_closed', approval]);
      expect(refused.message).toContain(
        `ann has already approved ${ids.id}, at ${approval.at}, with the value {"amount":4} and the comment "Less postage".`,
      );
      expect(await engine.send(id, { type: 'GO' })).toMatchObject({ outcome: 'verified', unseen: [] });
    });

    it('answers a repeat after its run has ended, and leaves the run as it was', async (open) => {
      const { engine, clock, id, ids } = await asked(open, { review });
      const { seq: _seq, ...ended } = await engine.decide(ids.id, ANN);
      expect(ended).toMatchObject({ outcome: 'verified', unseen: [], approval: { by: 'ann' } });
      await engine.wait(id);
      clock.jump(1000);
      expect(await engine.decide(ids.id, { ...ANN, by: 'bob' })).toEqual({
        ...ended,
        seq: expect.any(Number),
      });
    });

    it('logs a repeat after its run has ended for good', async (open) => {
      const { engine, id, ids } = await asked(open, { review });
      await engine.decide(ids.id, ANN);
      await engine.decide(ids.id, { ...ANN, by: 'bob' });
      expect(await repeatsIn(engine, id)).toMatchObject([{ by: 'bob', comment: 'Less postage' }]);
    });

    it('logs only so many repeats, also of a rejection that stopped its run', async (open) => {
      const { engine, id, ids } = await asked(open, { review });
      for (let n = 0; n < 23; n++) {
        const run = await engine.decide(ids.id, { decision: 'reject', by: `person ${n}` });
        expect(run).toMatchObject({
          outcome: 'failed',
          retryable: true,
          approval: { by: 'person 0', value: { amount: 5 } },
        });
      }
      expect(await repeatsIn(engine, id)).toHaveLength(20);
    });

    it('says when it expired, whether or not a worker has noticed', async (open) => {
      const { engine, clock, now, id, ids } = await asked(open, { review: ask({ expires: TIMEOUT }) });
      clock.jump(TIMEOUT);
      const details = { ...ids, status: 'expired', at: now() };
      const expired = {
        code: 'approval_closed',
        message: expect.stringContaining(`expired at ${now()}`),
        details,
      };
      clock.jump(1000);
      expect(await errorOf(engine.decide(ids.id, APPROVE))).toMatchObject(expired);
      await wake?.(id);
      await engine.wait(id, { until: 'done' });
      expect(await errorOf(engine.decide(ids.id, APPROVE))).toMatchObject(expired);
    });

    it('says that it was withdrawn when its run was cancelled', async (open) => {
      const { engine, now, id, ids } = await asked(open, { review });
      await engine.cancel(id);
      expect(await errorOf(engine.decide(ids.id, APPROVE))).toMatchObject({
        code: 'approval_closed',
        message: expect.stringMatching(/withdrawn.*its run was cancelled/),
        details: { ...ids, status: 'withdrawn', reason: 'cancelled', at: now() },
      });
    });

    it('says that it was withdrawn when its run went on', async (open) => {
      const skippable = (target) => ({ invoke: { src: 'review', input: 1 }, on: { SKIP: target } });
      const { engine, clock, now, id, ids } = await asked(open, { skippable, review });
      await engine.send(id, { type: 'SKIP' });
      const details = { ...ids, status: 'withdrawn', reason: 'went_on', at: now() };
      clock.jump(1000);
      await engine.cancel(id);
      expect(await errorOf(engine.decide(ids.id, APPROVE))).toMatchObject({
        code: 'approval_closed',
        details,
      });
    });
  });

  describe('provenance', () => {
    it('follows a model-written value through a restart', async (open) => {
      const around = (name, checking) =>
        afterReading({ resting: until('GO'), checking, paying: payOf() }, { name });
      const workflows = [
        around(
          'leaks',
          checkOf(({ cents }) => cents > 0),
        ),
        around(
          'sound',
          checkOf(({ iban, cents }) => iban && cents > 0),
        ),
      ];
      const before = await open(workflows, { model });
      for (const { name } of workflows) await before.wait((await before.start(name, {}, { key: 'k' })).id);
      await before.close();

      const after = await open(workflows, { model });
      const finish = async (id) => after.wait((await after.send(id, { type: 'GO' })).id);
      expect(await finish('leaks:k')).toMatchObject({
        outcome: 'unverified',
        unseen: [{ state: 'paying', field: 'iban', from: ['reading'] }],
      });
      expect(await finish('sound:k')).toMatchObject({ outcome: 'verified', unseen: [] });
    });

    it('tells an approver what a model wrote, and what has failed', async (open) => {
      const engine = await open(afterReading({ checking: checkOf(() => false), reviewing: reviewOf() }), {
        model,
      });
      const { id } = await engine.wait((await engine.start('payment')).id);
      const [approval] = (await engine.approvals({ runId: id })).items;
      expect(approval).toMatchObject({
        modelWritten: ['iban', 'cents'],
        failures: [{ code: 'check_failed', state: 'checking' }],
      });
      expect(await engine.decide(approval.id, APPROVE)).toMatchObject({
        outcome: 'verified',
        failures: [{ cleared: true }],
      });
    });
  });

  strainSuite(it, wake);
  modelSuite(it, wake);
  deskSuite(it);
  historySuite(it);

  describe('stopping', () => {
    it('aborts a step on cancel, whichever engine is told', async (open) => {
      const held = heldCalls();
      const workflow = flow({ slow: work(held.run) });
      const [one, other] = [await open(workflow), await open(workflow)];
      const { id } = await one.start('flow');
      const { ctx } = await held.call(0);
      const aborted = new Promise((resolve) => ctx.signal.addEventListener('abort', resolve));
      await other.cancel(id, { reason: 'no longer needed' });
      await aborted;
      expect(await one.wait(id)).toMatchObject({ outcome: 'incomplete', error: { code: 'cancelled' } });
    });

    it('holds an effect that timed out until its late result', async (open) => {
      const { engine, held, id, waitingFor } = await timedOutEffect(open);
      expect(waitingFor).toMatchObject([{ type: 'settlement', step: 'pay' }]);
      (await held.call(0)).end('receipt');
      expect((await engine.wait(id, { until: 'done' })).output).toBe('receipt');
    });

    it('runs an effect again, with its key, once it is settled as not applied', async (open) => {
      const { engine, held, id } = await timedOutEffect(open);
      await engine.settle(id, { applied: false });
      const [first, second] = [await held.call(0), await held.call(1)];
      expect(first.ctx.idempotencyKey).toContain(id);
      expect(second.ctx.idempotencyKey).toBe(first.ctx.idempotencyKey);
      second.end('second');
      expect((await engine.wait(id, { until: 'done' })).output).toBe('second');
      expect(await refusal(engine.settle(id, { applied: true }))).toBe('nothing_to_settle');
    });

    it('retries a failed run at its step', async (open) => {
      let [before, tries] = [0, 0];
      const flaky = work(() => (++tries < 2 ? Promise.reject(new Error('down')) : 'up'));
      const engine = await open(flow({ before: work(() => ++before), flaky }));
      const { id, retryable } = await engine.wait((await engine.start('flow')).id);
      expect(retryable).toBe(true);
      await engine.retry(id);
      expect([(await engine.wait(id)).output, before]).toEqual(['up', 1]);
      expect(await refusal(engine.retry(id))).toBe('not_retryable');
    });

    it('lifts a limit on a retry with Infinity', async (open) => {
      const engine = await open(flow({ a: work(), b: work() }, { budget: { steps: 1 } }));
      const { id, error } = await engine.wait((await engine.start('flow')).id);
      expect(error.code).toBe('budget_exceeded');
      expect(await refusal(engine.retry(id, { budget: { stpes: Infinity } }))).toBe('invalid_request');
      await engine.retry(id, { budget: { steps: Infinity, usd: 2 } });
      const budget = { limits: { steps: null, usd: 2 } };
      expect(await engine.wait(id)).toMatchObject({ outcome: 'unverified', budget });
    });

    it('takes nothing once it is closed', async (open) => {
      const engine = await open(flow({ echo: work() }));
      await engine.health();
      await engine.close();
      expect(await refusal(engine.start('flow'))).toBe('engine_closed');
      expect(await refusal(engine.health())).toBe('engine_closed');
    });
  });

  describe('reading', () => {
    it('gives every entry once and in order, whichever engine does the work', async (open) => {
      const workflow = flow({ a: work(), gate: until('GO'), b: work() });
      const [one, other] = [await open(workflow), await open(workflow)];
      const { id } = await one.wait((await one.start('flow')).id);
      const watched = collect(other.watch(id, { after: 2 }));
      await one.send(id, { type: 'GO' });
      const { seq } = await one.wait(id);
      const log = await other.log(id);
      expect(seq).toBeGreaterThan(5);
      expect(log.map((entry) => entry.seq)).toEqual(Array.from({ length: seq }, (_, n) => n + 1));
      expect(await watched).toEqual(log.slice(2));
      expect(await one.log(id, { after: 3, limit: 2 })).toEqual(log.slice(3, 5));
      expect(await collect(one.watch(id, { after: seq }))).toEqual([]);
    });

    it("puts a model's text between its call and its answer", async (open) => {
      const held = heldCalls();
      const engine = await open(flow({ think: think() }), { model: { call: held.run } });
      const { id } = await engine.start('flow');
      const seen = [];
      for await (const { type, text } of engine.watch(id)) {
        if (type === 'text' || type.startsWith('model.')) seen.push(text ?? type);
        if (type !== 'model.called') continue;
        const call = await held.call(0);
        for (const piece of ['{"ok"', ':true}']) call.ctx.onText(piece);
        call.end(ANSWER);
      }
      expect(seen).toEqual(['model.called', '{"ok"', ':true}', 'model.answered']);
    });

    it('lists runs, and reads them without their workflow', async (open) => {
      const workflow = flow({ gate: until('GO') });
      const engine = await open(workflow);
      const [a, b] = [await engine.start('flow'), await engine.start('flow')];
      await engine.send(a.id, { type: 'GO' });
      const reader = await open([]);
      await expect
        .poll(async () => (await reader.runs({ status: 'waiting' })).items)
        .toMatchObject([{ id: b.id }]);
      expect((await reader.get(b.id)).state).toBe('gate');
      expect(await reader.chart(b.id)).toEqual(JSON.parse(JSON.stringify(workflow.chart)));
    });

    it('prunes finished runs, which frees their keys', async (open) => {
      const engine = await open(flow({ echo: work() }));
      const { id } = await engine.wait((await engine.start('flow', 1, { key: 'k' })).id);
      expect(await engine.prune({ olderThan: '1h' })).toBe(0);
      await expect.poll(() => engine.prune({ olderThan: 0 })).toBe(1);
      expect((await engine.start('flow', 2, { key: 'k' })).id).not.toBe(id);
    });

    it('omits large values from lists, and gives one approval whole', async (open) => {
      const input = { amount: 5, pages: [{ n: 1, pdf: 'é'.repeat(20_000) }] };
      const engine = await open(
        flow({ review: ask(), fail: work(() => Promise.reject(new Error('e'.repeat(50_000)))) }),
      );
      const { id: runId } = await engine.start('flow', input);
      const [listed] = (await engine.approvals({ runId, omit: true })).items;
      expect(listed.input).toEqual({ amount: 5, pages: [{ n: 1, pdf: { omitted: 40_002 } }] });
      expect(await engine.approval(listed.id)).toEqual({ ...listed, input });
      expect((await engine.approvals({ runId })).items).toEqual([{ ...listed, input }]);
      expect(await refusal(engine.approvals({ omit: 'yes' }))).toBe('invalid_request');

      await engine.decide(listed.id, APPROVE);
      expect(await errorOf(engine.approval(listed.id))).toMatchObject({
        code: 'approval_closed',
        details: APPROVE,
      });
      for (const id of [`${runId}.999`, 'nothing.1', 'nothing'])
        expect(await refusal(engine.approval(id))).toBe('approval_not_found');
      expect((await engine.wait(runId)).error.message).toHaveLength(50_000);
      await expect.poll(async () => (await engine.runs()).items[0]?.error?.message.length).toBe(2000);
      const log = await engine.log(runId);
      const second = log.filter((entry) => entry.input)[1];
      expect(await engine.log(runId, { maxBytes: 60_000 })).toEqual(log.slice(0, second.seq));
    });

    it('calls the hooks', async (open) => {
      const [asked, ended] = [gate(), gate()];
      const engine = await open(flow({ review: ask() }), { onApproval: asked.open, onEnd: ended.open });
      const { id } = await engine.start('flow');
      await engine.decide((await asked.opened).id, APPROVE);
      expect(await ended.opened).toMatchObject({ id, outcome: 'verified' });
    });
  });
}
