import { describe, expect, test } from 'vitest';
import { Queue } from '../../src/engine/queue.ts';
import { ask, flow, heldCalls, pause, until, work, write } from '../support/engine-flows.ts';
import { cluster, outage } from './cluster.ts';

describe('leases', () => {
  test("a dead worker's step runs again within 10 s, and a live worker's does not", async () => {
    const { open, advance } = cluster();
    const held = heldCalls();
    const workflow = flow({ slow: work(held.run) });
    const [first, second] = [await open(workflow), await open(workflow)];
    const { id } = await first.start('flow');
    await advance('15s');
    expect(held.calls).toHaveLength(1);
    first.kill();
    await advance('10s');
    held.calls[0].end('first');
    held.calls[1].end('second');
    expect((await second.wait(id)).output).toBe('second');
  });

  test('a jump of the clock costs few polls, and no worker its runs', async () => {
    const { open, advance, store } = cluster();
    const held = heldCalls();
    const workflow = flow({ pay: write(held.run) }, { budget: { time: Infinity } });
    const [other, owner] = [await open(workflow), await open(workflow)];
    let polls = 0;
    other.store.due = (query) => (polls++, store.due(query));
    const { id } = await owner.start('flow');
    await advance('30d');
    await advance('10s');
    expect(polls).toBeGreaterThan(0);
    expect(polls).toBeLessThan(400);
    expect((await other.get(id)).status).toBe('running');
    expect(held.calls).toHaveLength(1);
  });

  test("a stale worker's result counts only for a once-only effect", async () => {
    const { open, advance, store } = cluster();
    const [steps, effects] = [heldCalls(), heldCalls()];
    const workflows = [flow({ slow: work(steps.run) }), flow({ pay: write(effects.run) }, { name: 'pay' })];
    const [stale, other] = [await open(workflows), await open(workflows)];
    const [step, pay] = [await stale.start('flow'), await stale.start('pay')];
    stale.store.lease = outage;
    await advance('10s');
    expect((await other.get(pay.id)).waitingFor).toMatchObject([{ type: 'settlement' }]);
    steps.calls[0].end('stale');
    effects.calls[0].end('receipt');
    stale.store.lease = store.lease.bind(store);
    await advance('3s');
    steps.calls[1].end('fresh');
    expect((await other.wait(step.id)).output).toBe('fresh');
    expect([(await other.get(pay.id)).output, effects.calls.length]).toEqual(['receipt', 1]);
  });

  test('a worker that was paused between a commit and its effect does not begin it', async () => {
    const { open, advance, store, clock } = cluster();
    const held = heldCalls();
    const workflow = flow({ pay: write(held.run) });
    const [paused, other] = [await open(workflow), await open(workflow, { worker: 'none' })];
    paused.store.commit = async (commits) => {
      paused.store.commit = store.commit.bind(store);
      const applied = await store.commit(commits);
      clock.jump('10s');
      // Any input makes it notice that the owner is dead.
      await other.send(commits[0].summary.id, { type: 'NOTHING' }).catch(() => {});
      return applied;
    };
    const { id } = await paused.start('flow');
    await advance('5s');
    expect((await paused.get(id)).waitingFor).toMatchObject([{ type: 'settlement' }]);
    expect(held.calls).toEqual([]);
  });

  test('a step that kills its process runs apart from other suspects the third time, and only its run fails', async () => {
    const { open, advance } = cluster();
    const [killer, bystander] = [heldCalls(), heldCalls()];
    const workflows = [flow({ kill: work(killer.run) }), flow({ ok: work(bystander.run) }, { name: 'ok' })];
    let engine = await open(workflows);
    const [bad, good] = [await engine.start('flow'), await engine.start('ok')];
    const restart = async () => {
      engine.kill();
      engine = await open(workflows);
      await advance('7s');
    };
    await restart();
    await restart();
    expect(killer.calls.length + bystander.calls.length).toBe(5);
    bystander.calls[2]?.end('fine');
    await advance(0);
    await restart();
    bystander.calls[2].end('fine');
    expect((await engine.wait(good.id)).output).toBe('fine');
    expect((await engine.wait(bad.id)).error).toMatchObject({ code: 'step_failed', details: { crashes: 3 } });
  });

  test('a step that two crashes have hit does not hold up its worker', async () => {
    const { open, advance } = cluster();
    const suspect = heldCalls();
    const workflows = [flow({ slow: work(suspect.run) }), flow({ ok: work() }, { name: 'ok' })];
    let engine = await open(workflows);
    await engine.start('flow');
    for (const _crash of [1, 2]) {
      engine.kill();
      engine = await open(workflows);
      await advance('7s');
    }
    const { id } = await engine.start('ok');
    await advance(0);
    expect([suspect.calls.length, (await engine.get(id)).status]).toEqual([3, 'done']);
  });

  test('a last attempt waits for second attempts, which may yet kill the process', () => {
    const queue = new Queue({ tasks: 10, calls: () => 1 });
    const task = (crashes, command = { type: 'function' }) => ({ crashes, command });
    const call = { type: 'model', request: { model: 'a' } };
    const [second, fresh, lastCall] = [task(1), task(0, call), task(2, call)];
    const startAll = () => {
      const started = [];
      for (let run; (run = queue.peek()) && queue.take(run);) started.push(run);
      return started;
    };
    for (const [run, each] of Object.entries({ lastCall, second, fresh })) queue.set(run, [each]);
    expect(startAll()).toEqual(['second', 'fresh']);
    queue.set('later', [task(0, call)]);
    queue.release(second);
    expect(startAll()).toEqual([]);
    queue.release(fresh);
    expect(startAll()).toEqual(['lastCall']);
    queue.release(lastCall);
    expect(startAll()).toEqual(['later']);
  });

  test('time without a worker is not charged, but an expiry still wins', async () => {
    const { open, advance, clock } = cluster();
    const workflows = [flow({ a: work() }), flow({ review: ask({ expires: '1h' }) }, { name: 'ask' })];
    const api = await open(workflows, { worker: 'none' });
    const [idle, asking] = [await api.start('flow'), await api.start('ask')];
    clock.jump('2h');
    const late = api.decide(asking.waitingFor[0].id, { decision: 'approve', by: 'finance' });
    await expect(late).rejects.toMatchObject({ code: 'approval_closed' });
    await open(workflows);
    await advance(0);
    expect((await api.get(idle.id)).outcome).toBe('unverified');
    expect((await api.get(asking.id)).error.code).toBe('approval_expired');
  });

  test('a timer of 40 days fires on time, in another process', async () => {
    const { open, advance } = cluster();
    const workflow = flow({ nap: pause('40d') });
    const first = await open(workflow);
    const { id, createdAt } = await first.start('flow');
    first.kill();
    const second = await open(workflow);
    await advance('50d');
    expect(Date.parse((await second.get(id)).updatedAt) - Date.parse(createdAt)).toBe(40 * 86_400_000);
  });

  test('a refusal is judged on the newest state', async () => {
    const { open } = cluster();
    const slow = (target) => ({
      initial: 'a',
      states: { a: { on: { A: 'b' } }, b: { on: { B: 'c' } }, c: {} },
      on: { END: target },
      invoke: { src: work(heldCalls().run), input: 1 },
    });
    const workflow = flow({ slow });
    const [owner, other] = [await open(workflow), await open(workflow)];
    const { id } = await owner.start('flow');
    await other.send(id, { type: 'A' });
    expect((await owner.send(id, { type: 'B' })).state).toBe('slow.c');
  });
});

describe('a failing store', () => {
  test('callers are told, and results are kept until it is back', async () => {
    const { open, advance, store } = cluster();
    const held = heldCalls();
    const engine = await open(flow({ pay: write(held.run) }));
    const { id } = await engine.start('flow');
    const methods = ['commit', 'read', 'lease', 'due'];
    for (const name of methods) engine.store[name] = outage;
    held.calls[0].end('receipt');
    await expect(engine.start('flow')).rejects.toMatchObject({ code: 'store_unavailable' });
    await advance('15s');
    for (const name of methods) engine.store[name] = store[name];
    await advance('2s');
    expect((await engine.get(id)).output).toBe('receipt');
    expect([(await engine.runs()).items.length, held.calls.length]).toEqual([1, 1]);
  });

  test.each([1, 2, 3])('each effect runs once when commit %i lands without an answer', async (lost) => {
    const { open, advance, store } = cluster();
    const ran = [];
    const engine = await open(flow({ a: write(() => ran.push('a')), b: write(() => ran.push('b')) }));
    let commits = 0;
    engine.store.commit = (batch) =>
      store.commit(batch).then((applied) => (++commits === lost ? outage() : applied));
    await engine.start('flow', 1, { key: 'k' }).catch(() => {});
    await advance('1s');
    expect([(await engine.get('flow:k')).outcome, ran]).toEqual(['unverified', ['a', 'b']]);
  });

  test('nothing begins before its commit, and runs share one', async () => {
    const { open, store } = cluster();
    const [commits, steps] = [heldCalls(), heldCalls()];
    const engine = await open(flow({ a: work(steps.run) }));
    engine.store.commit = commits.run;
    const starts = Promise.all([1, 2, 3].map((n) => engine.start('flow', n)));
    const { input, end } = await commits.call(0);
    expect([input.length, steps.calls.length]).toEqual([3, 0]);
    end(store.commit(input));
    await starts;
    expect(steps.calls).toHaveLength(3);
  });

  test('a corrupt run is reported once, and the others go on', async () => {
    const { open, advance, store, logged } = cluster();
    const engine = await open(flow({ nap: pause('1s') }));
    const [bad, good] = [await engine.start('flow'), await engine.start('flow')];
    let reads = 0;
    engine.store.read = async (id, options) => {
      const row = await store.read(id, options);
      if (id !== bad.id) return row;
      reads++;
      return { ...row, patches: [{ ...row.patches[0], patch: '{"run":' }] };
    };
    await advance('15s');
    await advance('2m');
    expect(reads).toBeLessThan(4);
    expect(logged).toMatchObject([{ runId: bad.id, code: 'run_corrupt' }]);
    expect((await engine.get(good.id)).status).toBe('done');
    await expect(engine.get(bad.id)).rejects.toMatchObject({ code: 'run_corrupt' });
  });
});

describe('closing', () => {
  test('effects finish, other steps are handed on at once, and nothing new begins', async () => {
    const { open, settle } = cluster();
    const [steps, effects, after] = [heldCalls(), heldCalls(), heldCalls()];
    const pay = flow({ pay: write(effects.run), after: work(after.run) }, { name: 'pay' });
    const workflows = [flow({ slow: work(steps.run) }), pay];
    const engine = await open(workflows);
    const { id } = await engine.start('flow');
    await engine.start('pay');
    const closed = engine.close();
    await settle();
    expect([steps.calls[0].ctx.signal.aborted, effects.calls[0].ctx.signal.aborted]).toEqual([true, false]);
    effects.calls[0].end('receipt');
    await closed;
    expect(after.calls).toEqual([]);
    const next = await open(workflows);
    expect([steps.calls.length, effects.calls.length, after.calls.length]).toEqual([2, 1, 1]);
    expect(await next.log(id)).toContainEqual(
      expect.objectContaining({ type: 'step.interrupted', crashed: false }),
    );
  });

  test('an effect that outlasts the grace is uncertain', async () => {
    const { open, advance } = cluster();
    const engine = await open(flow({ pay: write(heldCalls().run) }));
    const { id } = await engine.start('flow');
    const waiting = engine.wait(id, { until: 'done' }).catch(({ code }) => code);
    await Promise.all([engine.close({ grace: '2s' }), advance('2s')]);
    expect(await waiting).toBe('engine_closed');
    expect((await (await open([])).get(id)).waitingFor).toMatchObject([{ type: 'settlement' }]);
  });
});

describe('upgrades', () => {
  const old = flow({ gate: until('GO') });
  const renamed = (options) => flow({ door: until('GO') }, { version: 2, ...options });

  test('a new worker strands a run, a later one migrates it, and the old chart is kept', async () => {
    const { open } = cluster();
    const first = await open(old);
    const { id } = await first.start('flow');
    await first.close();
    const second = await open(renamed());
    expect((await second.get(id)).waitingFor).toMatchObject([{ type: 'migration' }]);
    const third = await open(renamed({ migrate: ({ context }) => ({ state: 'door', context }) }));
    expect((await third.get(id)).state).toBe('door');
    expect((await third.chart(id, old.chart.hash)).hash).toBe(old.chart.hash);
  });

  test.each([{}, { version: 1 }, { migrate: ({ context }) => ({ state: 'door', context }) }])(
    'old and new workers do not take turns at a run (%#)',
    async (options) => {
      const { open, advance } = cluster();
      const first = await open(old);
      const { id, seq: started } = await first.start('flow');
      await open(renamed(options));
      await advance('1m');
      const { seq } = await first.get(id);
      expect(seq).toBeGreaterThan(started);
      for (let round = 0; round < 3; round++) await advance('1m');
      expect((await first.get(id)).seq).toBe(seq);
    },
  );
});
