import { randomBytes } from 'node:crypto';
import { fanOut, workflow } from 'keelson';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { setup } from 'xstate';
import { checkInterval } from '../../../src/engine/temporal/heartbeats.ts';
import { Host } from '../../../src/engine/temporal/host.ts';
import {
  ANSWER,
  ask,
  each,
  flow,
  gate,
  heldCalls,
  manualClock,
  think,
  until,
  work,
  write,
} from '../../support/engine-flows.ts';
import {
  describeTemporal,
  fireTimer,
  freshQueue,
  LEASE,
  temporalClient,
  useFastHeartbeats,
  wholeLog,
} from '../../support/temporal.ts';
import { chain, spread } from './flows.mjs';

const TIMEOUT = 60_000;
const noise = (length) => randomBytes(length).toString('base64').slice(0, length);
const HUGE = noise(2_200_000);
const upTo = (count) => Array.from({ length: count }, (_, n) => n);
const codeOf = (promise) => promise.then(String, ({ code }) => code);

// One worker serves all of these at once, so each has a workflow of its own.
describeTemporal('runs on Temporal', () => {
  const held = { abandoned: heldCalls(), timeout: heldCalls(), calls: heldCalls() };
  const acted = [];
  const ended = [];
  const named = (name, steps, options = {}) => flow(steps, { name, ...options });
  const acting = workflow({
    name: 'acting',
    machine: setup({ actors: { step: work() } }).createMachine({
      entry: () => acted.push('start'),
      initial: 'one',
      states: {
        one: {
          invoke: { src: 'step', input: 1, onDone: { target: 'two', actions: () => acted.push('one') } },
        },
        two: { on: { GO: { target: 'end', actions: () => acted.push('two') } } },
        end: { type: 'final' },
      },
    }),
  });
  const workflows = [
    chain,
    spread(8),
    acting,
    named('events', { loop: () => ({ on: { ADD: { actions: () => {} }, STOP: 'end' } }) }),
    named('crowded', { loop: () => ({ on: { ADD: { actions: () => {} }, GO: 'end' } }) }),
    named('result', { big: work(() => HUGE) }),
    named('receipt', { pay: write(() => HUGE) }),
    named('gate', { gate: until('GO') }),
    named('listed', { outer: (target) => ({ initial: "it's", states: { "it's": {} }, on: { GO: target } }) }),
    named('inbox', { all: fanOut({ each: ask(), max: 5 }), last: ask() }),
    named('hooked', { echo: work() }),
    named('abandoned', { pay: write(held.abandoned.run) }),
    named('timeout', { pay: write(held.timeout.run, { timeout: TIMEOUT }) }),
    named('calls', { all: each(think(), 3) }),
    named('ui', { lookUp: work(), waiting: until('GO') }),
  ];
  const open = freshQueue();
  const clock = manualClock();
  let engine, reader, client;
  useFastHeartbeats();

  beforeAll(async () => {
    const onEnd = ({ workflow: name, id }) => {
      if (name === 'hooked' && ended.push(id) === 1) throw new Error('Not yet');
    };
    const model = { call: held.calls.run };
    engine = await open({ workflows, clock, onEnd, model, modelConcurrency: 2 });
    // It has nothing in memory, so all that it shows comes from the history.
    reader = await open({ workflows: [], clock, worker: 'none' });
    client = await temporalClient();
  });
  afterAll(() => Promise.all([engine.close({ grace: 0 }), reader.close(), client.connection.close()]));

  const finish = async (name, input?, until = 'done') =>
    engine.wait((await engine.start(name, input)).id, { until });

  describe.concurrent('limits', () => {
    test('goes on as new executions, and loses no event and no entry', async ({ expect }) => {
      const { id } = await engine.start('events');
      const watched = [];
      const watching = (async () => {
        for await (const entry of reader.watch(id)) watched.push(entry);
      })();
      // Each is in the history twice, and 8 MB are enough for a new execution.
      const send = (n) =>
        engine.send(id, { type: 'ADD', n, text: HUGE.slice(n, n + 190_000) }, { key: `${n}` });
      await Promise.all(
        upTo(3).map(async (lane) => {
          for (const n of upTo(9)) await send(lane * 9 + n);
        }),
      );
      const before = await send(0);
      const { seq } = await engine.send(id, { type: 'STOP' });
      await watching;
      const [first] = (await client.workflow.getHandle(id).fetchHistory()).events;
      expect(first.workflowExecutionStartedEventAttributes.continuedExecutionRunId).toMatch(/^[\da-f-]{36}$/);

      const log = await wholeLog(reader, id);
      expect(log.map((entry) => entry.seq - 1)).toEqual(upTo(seq));
      expect(log.flatMap(({ event }) => event?.n ?? []).sort((a, b) => a - b)).toEqual(upTo(27));
      expect(watched).toEqual(log);
      expect(await reader.log(id, { after: before.seq - 1, limit: 1 })).toEqual([log[before.seq - 1]]);
      await expect
        .poll(async () => (await reader.runs({ workflow: 'events' })).items)
        .toMatchObject([{ id, status: 'done' }]);
    });

    test('sends a growing state as patches', async ({ expect }) => {
      const { id, output } = await finish('chain', { steps: 20, bytes: 20_000 });
      expect(output).toBe(20);
      // Each text is in a result and in a patch. Whole states would take over 4 MB.
      expect((await client.workflow.getHandle(id).describe()).historySize).toBeLessThan(1_100_000);
    });

    test('runs a fan-out', async ({ expect }) => {
      expect((await finish('spread', { items: 30 })).output).toBe(29 * 30);
    });

    test('fails a run whose state outgrows a payload', async ({ expect }) => {
      const run = await finish('chain', { steps: 10, bytes: 1_400_000 });
      expect(run).toMatchObject({ outcome: 'failed', error: { code: 'state_too_large' }, context: { n: 4 } });
    });

    test('fails a run whose result is too large, and owns up to an effect', async ({ expect }) => {
      const error = { code: 'state_too_large', message: expect.stringContaining('takes 2.2 MB') };
      expect(await finish('result')).toMatchObject({ outcome: 'failed', error });
      const failures = [
        { code: 'effect_abandoned', message: expect.stringContaining('may have been applied') },
      ];
      expect(await finish('receipt')).toMatchObject({ outcome: 'failed', error, failures });
    });

    test('refuses an input that is too large, and leaves the run as it was', async ({ expect }) => {
      expect(await codeOf(engine.start('gate', HUGE))).toBe('state_too_large');
      const run = await engine.start('crowded', noise(1e6));
      expect(await codeOf(engine.send(run.id, { type: 'GO', text: HUGE }))).toBe('state_too_large');
      expect(await codeOf(engine.send(run.id, { type: 'ADD', text: noise(1e6) }))).toBe('state_too_large');
      expect(await codeOf(engine.send(run.id, { type: 'GO', map: new Map() }))).toBe('invalid_input');
      expect((await reader.get(run.id)).seq).toBe(run.seq);
    });

    test('keeps to modelConcurrency', async ({ expect }) => {
      const { id } = await engine.start('calls', [1, 2, 3]);
      const [first] = await Promise.all([held.calls.call(0), held.calls.call(1)]);
      const pending = async () => (await client.workflow.getHandle(id).describe()).raw.pendingActivities;
      await expect
        .poll(async () => (await pending()).filter((each) => each.lastHeartbeatTime && each.state === 2))
        .toHaveLength(3);
      expect(held.calls.calls).toHaveLength(2);
      first.end(ANSWER);
      for (const n of [2, 1]) (await held.calls.call(n)).end(ANSWER);
      expect((await engine.wait(id)).usage.modelCalls).toBe(3);
    });
  });

  test('a run is not there for another task queue', async ({ expect, onTestFinished }) => {
    const other = await freshQueue()({ workflows, worker: 'none' });
    onTestFinished(() => other.close());
    for (const key of [undefined, 'ours']) {
      const { id } = await engine.start('gate', 1, { key });
      const calls = [other.get(id), other.log(id), other.send(id, { type: 'GO' }), other.cancel(id)];
      expect(await Promise.all(calls.map(codeOf))).toEqual(Array(4).fill('run_not_found'));
      expect((await reader.get(id)).status).toBe('waiting');
    }
  });

  describe.concurrent('a finished run', () => {
    test('keeps its key, and tells a repeat from a refusal', async ({ expect }) => {
      const { id } = await engine.start('gate', 1, { key: 'order 7' });
      await engine.send(id, { type: 'GO' }, { key: 'go' });
      await client.workflow.getHandle(id.split('-')[0]).result();
      expect(await engine.start('gate', 1, { key: 'order 7' })).toMatchObject({ id, status: 'done' });
      expect((await engine.send('gate:order 7', { type: 'GO' }, { key: 'go' })).id).toBe(id);
      expect(await codeOf(engine.send(id, { type: 'GO' }))).toMatch(/event_not_accepted|run_done/);
      expect(await codeOf(engine.cancel(id))).toBe('run_done');
    });

    test('calls onEnd until it returns', async ({ expect }) => {
      const { id } = await finish('hooked');
      await client.workflow.getHandle(id).result();
      expect(ended).toEqual([id, id]);
    });

    test('has run each custom action once, in order', async ({ expect }) => {
      const { id } = await finish('acting', undefined, 'rest');
      await engine.send(id, { type: 'GO' });
      await expect.poll(() => acted).toEqual(['start', 'one', 'two']);
    });
  });

  // One at a time, because a jump of the clock reaches every run.
  describe('an effect that has begun', () => {
    test('is seen through when its run is cancelled', async ({ expect, onTestFinished }) => {
      const { id } = await engine.start('abandoned');
      const call = await held.abandoned.call(0);
      const sleep = vi.spyOn(Host.prototype, 'sleep');
      onTestFinished(() => sleep.mockRestore());
      await engine.cancel(id);
      // The activity sleeps once it has heard of the cancel, and found that the run still wants the effect.
      await expect.poll(() => sleep.mock.calls.flat()).toContain(checkInterval(LEASE));
      expect(call.ctx.signal.aborted).toBe(false);
      call.end('receipt');
      const failures = [{ code: 'effect_abandoned', details: { output: 'receipt' } }];
      expect(await engine.wait(id)).toMatchObject({ outcome: 'incomplete', failures });
    });

    test('is aborted, and uncertain, when it times out', async ({ expect }) => {
      const { id } = await engine.start('timeout');
      const { ctx } = await held.timeout.call(0);
      const aborted = gate();
      ctx.signal.addEventListener('abort', aborted.open);
      clock.jump(TIMEOUT);
      await fireTimer(client, id);
      await aborted.opened;
      await expect
        .poll(async () => (await reader.runs({ needs: 'settlement' })).items)
        .toMatchObject([{ id }]);
      expect((await engine.settle(id, { applied: true, output: 'found' })).output).toBe('found');
    });
  });

  describe.concurrent('lists', () => {
    async function pages(list, filter) {
      const items = [];
      for (let cursor; cursor !== null;) {
        const page = await list({ ...filter, cursor });
        items.push(...page.items);
        cursor = page.next;
      }
      return items.map(({ id }) => id);
    }

    test('give runs newest first, whichever has ended, and filter them', async ({ expect }) => {
      const runs = [];
      for (const n of upTo(5)) {
        clock.jump(1);
        runs.push(await engine.start('listed', n));
      }
      for (const n of [3, 0]) await engine.send(runs[n].id, { type: 'GO' });
      const ids = (filter) => pages((each) => reader.runs(each), { workflow: 'listed', limit: 2, ...filter });
      const expected = (...numbers) => numbers.map((n) => runs[n].id);
      await expect.poll(() => ids({ outcome: 'unverified' })).toEqual(expected(3, 0));
      await expect.poll(() => ids({})).toEqual(expected(4, 3, 2, 1, 0));
      for (const state of ['outer', "outer.it's"]) expect(await ids({ state })).toEqual(expected(4, 2, 1));
      expect(await ids({ state: "x' OR 'a'='a" })).toEqual([]);
      const [since, before] = [1, 3].map((n) => new Date(runs[n].createdAt));
      expect(await ids({ since, until: before })).toEqual(expected(2, 1));
      expect(await codeOf(reader.runs({ cursor: 'nope' }))).toBe('invalid_request');
    });

    test('give approvals oldest first', async ({ expect }) => {
      const waits = ({ waitingFor }) => waitingFor.map(({ id }) => id);
      const a = await finish('inbox', [1], 'rest');
      clock.jump(1);
      const b = await finish('inbox', [1, 2, 3], 'rest');
      clock.jump(1);
      await engine.decide(waits(a)[0], { decision: 'approve' });
      const last = await engine.wait(a.id);
      const inbox = () => pages((each) => reader.approvals(each), { workflow: 'inbox', limit: 1 });
      expect([waits(b).length, waits(last).length]).toEqual([3, 1]);
      await expect.poll(inbox).toEqual([...waits(b), ...waits(last)]);
    });
  });

  describe.concurrent("Temporal's own tools", () => {
    test('show the names of the workflow, its state and its steps', async ({ expect }) => {
      const handle = client.workflow.getHandle((await finish('ui', 1, 'rest')).id);
      expect(await handle.describe()).toMatchObject({
        type: 'keelson.ui',
        searchAttributes: { KeelsonState: ['waiting'] },
      });
      const { events } = await handle.fetchHistory();
      expect(
        events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []),
      ).toEqual(['step.lookUp']);
    });

    test.for(['cancel', 'terminate'])('can %s a run', async (action, { expect }) => {
      const { id } = await engine.start('gate');
      const waiting = reader.wait(id, { until: 'done' });
      await client.workflow.getHandle(id)[action]();
      const stopped = { id, status: 'done', outcome: 'incomplete', error: { code: 'cancelled' } };
      expect(await waiting).toMatchObject(stopped);
      expect(await reader.get(id)).toMatchObject(stopped);
      await expect
        .poll(async () => (await reader.runs({ outcome: 'incomplete' })).items.map((run) => run.id))
        .toContain(id);
    });
  });
});
