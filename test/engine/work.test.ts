import { KeelsonError } from 'keelson';
import { describe, expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { newId } from '../../src/engine/ids.ts';
import {
  ANSWER,
  ask,
  each,
  flow,
  heldCalls,
  pause,
  think,
  until,
  work,
  write,
} from '../support/engine-flows.ts';
import { cluster } from './cluster.ts';

describe('limits', () => {
  test('each model has its own limit, and waiting in line is not charged', async () => {
    const { open, advance } = cluster();
    const held = heldCalls();
    const big = flow({ think: think({ model: 'claude-opus-5-6' }) }, { name: 'big' });
    const engine = await open([flow({ think: think() }), big], {
      model: { call: held.run },
      modelConcurrency: { 'claude-haiku-5-5': 2 },
    });
    const runs = await Promise.all(['flow', 'flow', 'flow', 'big'].map((name) => engine.start(name)));
    await advance('1m');
    expect(held.calls.map(({ input }) => input.model.slice(7, 11)).sort()).toEqual(['haik', 'haik', 'opus']);
    held.calls.find(({ input }) => input.model.includes('haiku')).end(ANSWER);
    (await held.call(3)).end(ANSWER);
    expect((await engine.wait(runs[2].id)).budget.used.time).toBe(0);
  });

  test('a huge run does not starve a small one', async () => {
    const held = heldCalls();
    const workflows = [
      flow({ all: each(work(held.run), 50) }),
      flow({ one: work(held.run) }, { name: 'small' }),
    ];
    const engine = await cluster().open(workflows, { concurrency: 1 });
    await engine.start('flow', Array(50).fill('huge'));
    await engine.start('small', 'small');
    for (const index of [0, 1]) (await held.call(index)).end(1);
    expect((await held.call(2)).input).toBe('small');
  });

  test('a step that ignores its signal does not keep its concurrency slot', async () => {
    const { open, advance } = cluster();
    const held = heldCalls();
    const engine = await open(flow({ deaf: work(held.run, { timeout: '1s' }) }), { concurrency: 1 });
    const { id } = await engine.start('flow');
    await advance('1s');
    await engine.start('flow');
    expect([(await engine.get(id)).error.code, held.calls.length]).toEqual(['step_timeout', 2]);
  });

  test('an effect does not time out while it waits in line', async () => {
    const { open, advance } = cluster();
    const held = heldCalls();
    const pay = flow({ pay: write(() => 'receipt', { timeout: '1s' }) }, { name: 'pay' });
    const engine = await open([flow({ slow: work(held.run) }), pay], { concurrency: 1 });
    await engine.start('flow');
    const { id } = await engine.start('pay');
    await advance('5s');
    held.calls[0].end(1);
    expect((await engine.wait(id)).output).toBe('receipt');
  });

  test('beyond maxBacklog a start is overloaded, but a repeat and a run at rest are not counted', async () => {
    const held = heldCalls();
    const engine = await cluster().open(flow({ slow: work(held.run), gate: until('GO') }), { maxBacklog: 1 });
    const { id } = await engine.start('flow', 1, { key: 'k' });
    await expect(engine.start('flow')).rejects.toMatchObject({ code: 'overloaded' });
    expect((await engine.start('flow', 1, { key: 'k' })).id).toBe(id);
    held.calls[0].end(1);
    await engine.wait(id);
    expect((await engine.start('flow')).status).toBe('running');
  });
});

describe('hooks and actions', () => {
  test('a hook that fails is called again, later each time, and after a crash', async () => {
    const { open, advance, clock } = cluster();
    const [workflow, began, times] = [flow({ a: work() }), clock.now(), []];
    const failing = () => Promise.reject(new Error(`call ${times.push(clock.now() - began)}`));
    const first = await open(workflow, { onEnd: failing });
    const { id } = await first.start('flow');
    await advance('4s');
    expect(times).toEqual([0, 1000, 3000]);
    first.kill();
    const [cut, last] = [heldCalls(), []];
    const second = await open(workflow, { onEnd: cut.run });
    await advance('4s');
    second.kill();
    const third = await open(workflow, { onEnd: (run) => last.push(run.id) });
    await advance('1h');
    expect([cut.calls.length, last]).toEqual([1, [id]]);
    expect(await third.prune({ olderThan: 0 })).toBe(1);
  });

  test.each(['own', 'none'])("a worker's hooks hear of what a '%s' engine commits", async (worker) => {
    const { open, advance } = cluster();
    const [workflow, heard] = [flow({ review: ask() }), []];
    await open(workflow, {
      onApproval: ({ step }) => heard.push(step),
      onEnd: ({ state }) => heard.push(state),
    });
    const other = await open(workflow, { worker });
    const { waitingFor } = await other.start('flow');
    await other.decide(waitingFor[0].id, { decision: 'approve', by: 'finance' });
    await advance('1s');
    expect(heard).toEqual(['review', 'end']);
  });

  test('an action that fails is logged, and the run goes on', async () => {
    const { open, logged } = cluster();
    const entry = [() => Promise.reject(new Error('rejected')), () => JSON.parse('')];
    const engine = await open(flow({ a: (target) => ({ entry, always: target }) }));
    expect((await engine.start('flow')).outcome).toBe('unverified');
    await engine.idle();
    expect(logged.map(({ message }) => message)).toEqual(Array(2).fill('An action of the chart failed'));
  });
});

describe('kinds of worker', () => {
  test("'own' works only on the runs that it is asked about", async () => {
    const { open, advance } = cluster();
    const workflow = flow({ a: work(), nap: pause('5s') });
    const [api, own] = [await open(workflow, { worker: 'none' }), await open(workflow, { worker: 'own' })];
    const [asked, other] = [await api.start('flow'), await api.start('flow')];
    const [run] = await Promise.all([own.wait(asked.id), advance('6s')]);
    expect([run.state, (await api.get(other.id)).state]).toEqual(['end', 'a']);
  });

  test("'own' does not lose a start to a poll that comes before its commit", async () => {
    const { open } = cluster();
    const workflow = flow({ a: work() });
    const [api, own] = [await open(workflow, { worker: 'none' }), await open(workflow, { worker: 'own' })];
    const other = await api.start('flow');
    // Waiting for a run that is new to it makes the engine poll.
    const [started] = await Promise.all([own.start('flow'), own.wait(other.id)]);
    expect((await own.wait(started.id)).state).toBe('end');
  });

  test('a worker without a key says so, and leaves the run for one that has it', async () => {
    const { open, advance, logged } = cluster();
    const workflow = flow({ gate: until('GO'), think: think() });
    const model = { call: async () => ANSWER };
    const ready = () => {
      throw new KeelsonError('missing_api_key', 'Set the key.');
    };
    const { id } = await (await open(workflow, { model, worker: 'none' })).start('flow');
    const cli = await open(workflow, { model: { ready }, worker: 'own' });
    await expect(cli.start('flow')).rejects.toMatchObject({ code: 'missing_api_key' });
    await cli.send(id, { type: 'GO' });
    const waited = cli.wait(id).catch(({ code }) => code);
    await open(workflow, { model: { ready } });
    await advance('1h');
    expect([await waited, logged[0].error]).toEqual(['missing_api_key', 'Set the key.']);
    expect((await (await open(workflow, { model })).wait(id)).output).toEqual({ ok: true });
  });
});

describe('storage', () => {
  test('it grows linearly, and the log reads the same from any place', async () => {
    const { open, store } = cluster();
    const add = assign({ notes: ({ context, event }) => [...context.notes, event.note] });
    const engine = await open(
      createMachine({ id: 'notes', context: { notes: [] }, on: { ADD: { actions: add } } }),
    );
    let [bytes, checkpoints] = [0, 0];
    engine.store.commit = (commits) => {
      for (const { patch, checkpoint = '' } of commits) bytes += patch.length + checkpoint.length;
      checkpoints += commits.filter(({ checkpoint }) => checkpoint).length;
      return store.commit(commits);
    };
    const { id } = await engine.start('notes');
    for (let n = 0; n < 400; n++) await engine.send(id, { type: 'ADD', note: `${n}`.padEnd(400, '.') });
    expect(checkpoints).toBeGreaterThan(1);
    expect(bytes).toBeLessThan(700_000);
    const log = await engine.log(id);
    expect(log.length).toBeGreaterThan(400);
    expect(log).toHaveLength((await engine.get(id)).seq);
    for (let after = 0; after < log.length; after += 37) {
      expect(await engine.log(id, { after, limit: 37 })).toEqual(log.slice(after, after + 37));
    }
  });

  test('ids sort by time', () => {
    const ids = [0, 31, 32, 1e12, 1e12 + 1, 2e13].map(newId);
    expect(ids.toSorted()).toEqual(ids);
    expect(new Set(Array.from({ length: 1000 }, () => newId(0))).size).toBe(1000);
  });
});

test.each([
  [[flow({ a: work() }), flow({ b: work() })], {}, /Two workflows are named "flow"/],
  [[flow({ pay: write(() => 1, { irreversible: true }) })], {}, /unapproved-effect/],
  [[flow({ a: work() }, { schedule: { cron: '61 * * * *', timezone: 'UTC' } })], {}, /schedule\.cron/],
  [
    [flow({ a: work() }, { schedule: { cron: '* * * * *', timezone: 'Mars/Base' } })],
    {},
    /schedule\.timezone/,
  ],
  [[{}], {}, /workflows\[0\]/],
  [[], { concurrency: 0 }, /concurrency/],
  [[], { modelConcurrency: { a: -1 } }, /modelConcurrency\['a'\]/],
  [[], { prices: { a: { input: 1 } } }, /prices\['a'\]/],
  [[], { worker: 'some' }, /worker/],
  [[], { store: undefined }, /store is needed/],
])('createEngine refuses what cannot work (%#)', async (workflows, options, message) => {
  await expect(cluster().open(workflows, options)).rejects.toThrow(message);
});
