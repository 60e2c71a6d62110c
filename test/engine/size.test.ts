import { chart, code, fanOut } from 'keelson';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { patch } from '../../src/patch/index.ts';
import { range } from '../store/commits.ts';
import { ANSWER, ask, flow, heldCalls, pause, think, until, work, write } from '../support/engine-flows.ts';
import { cluster, outage } from './cluster.ts';

const text = (kilobytes, fill = 'x') => fill.repeat(kilobytes * 1000);
const statuses = async (engine) => (await engine.runs()).items.map(({ status }) => status);

/** A store as the first release knew them. */
function withoutNewMethods({ store }) {
  const { history } = store;
  Object.assign(store, { sizes: undefined, revisions: undefined });
  store.history = (id, after, limit) => history(id, after, limit);
}

describe('a worker takes only the runs that it has room for', () => {
  const ROOM = { memoryBytes: 250_000 };

  async function finishAll(held, settle, count, result = null) {
    for (let index = 0; index < count; index++) {
      (await held.call(index)).end(result);
      await settle();
    }
  }

  test.each([true, false])('of those that fall due together (the store gives sizes: %s)', async (sized) => {
    const { open, advance, settle } = cluster();
    const held = heldCalls();
    const engine = await open(flow({ pause: pause(1000), work: work(held.run) }), {}, ROOM);
    if (!sized) withoutNewMethods(engine);
    for (let count = 0; count < 8; count++) await engine.start('flow', text(100));
    const read = vi.spyOn(engine.store, 'read');
    await advance('2s');
    expect(held.calls).toHaveLength(3);
    expect(new Set(read.mock.calls.map(([id]) => id)).size).toBe(3);
    for (let index = 0; index < 8; index++) {
      held.calls[index].end(null);
      await settle();
      if (!sized) await advance(200);
    }
    expect(await statuses(engine)).toEqual(range(8, () => 'done'));
  });

  test('of those that it starts, whose time in line is not counted, while small runs go on', async () => {
    const { open, advance, settle } = cluster();
    const held = heldCalls();
    const quick = flow({ pause: pause(1000), work: work() }, { name: 'quick' });
    const engine = await open([flow({ work: work(held.run) }), quick], {}, ROOM);
    const runs = [];
    for (let count = 0; count < 5; count++) runs.push(await engine.start('flow', text(100)));
    const small = await engine.start('quick');
    await advance('2s');
    expect(held.calls).toHaveLength(3);
    expect((await engine.get(small.id)).status).toBe('done');
    await finishAll(held, settle, 5);
    expect(await engine.get(runs[4].id)).toMatchObject({ status: 'done', budget: { used: { time: 0 } } });
  });

  test('of those that grow and then wait in line', async () => {
    const { open, store, settle, advance } = cluster();
    const held = heldCalls();
    const workflow = flow({ read: think({ prompt: () => text(100) }) }, { budget: { usd: 10 } });
    const engine = await open(workflow, { model: { call: held.run }, modelConcurrency: 1 }, ROOM);
    const runs = await Promise.all(range(12, () => engine.start('flow')));
    await held.call(0);
    await settle();
    const rows = await Promise.all(runs.map(({ id }) => store.read(id, { now: 0 })));
    expect(rows.filter(({ owner }) => owner !== null).length).toBeLessThanOrEqual(5);
    await finishAll(held, () => advance(100), 12, ANSWER);
    const usage = (await engine.runs()).items.map(({ status, usage }) => [status, usage.modelCalls]);
    expect(usage).toEqual(range(12, () => ['done', 1]));
  });

  test('and leaves the others to another worker', async () => {
    const { open, advance } = cluster();
    const held = heldCalls();
    const workflow = flow({ work: work(held.run) });
    const engine = await open(workflow, {}, ROOM);
    const decline = (engine.store.decline = vi.fn(async () => {}));
    const ids = [];
    for (let count = 0; count < 4; count++) ids.push((await engine.start('flow', text(100))).id);
    await advance(200);
    expect(decline).toHaveBeenCalledWith(expect.any(String), [ids[3]]);
    await open(workflow, {}, ROOM);
    expect(held.calls).toHaveLength(4);
  });
});

describe('commits', () => {
  test('that are large go in batches of their own, after the small ones', async () => {
    const engine = await cluster().open(flow({ gate: until('GO') }));
    const commit = vi.spyOn(engine.store, 'commit');
    await Promise.all([text(5000), text(5000, 'y'), 1, 2].map((input) => engine.start('flow', input)));
    expect(commit.mock.calls.map(([batch]) => batch.length)).toEqual([2, 1, 1]);
  });

  /** Each commit takes 10 ms by the clock, and a large one 100. Gives the names of the workflows, a commit at a time. */
  async function timed(workflows, options = {}) {
    const { open, clock } = cluster();
    let elapsed = 0;
    const engine = await open(workflows, {
      clock: { ...clock, elapsed: () => elapsed },
      lease: '1h',
      ...options,
    });
    const commit = engine.store.commit.bind(engine.store);
    const order = [];
    engine.store.commit = (batch) => {
      order.push(batch.map(({ summary }) => summary.workflow).join());
      elapsed += order.at(-1).includes('large') ? 100 : 10;
      return commit(batch);
    };
    const run = async (name, input?) => engine.wait((await engine.start(name, input)).id);
    return { engine, order, run };
  }
  const steps = (count, name) =>
    flow(Object.fromEntries(range(count, (n) => [`step${n}`, work()])), { name });

  test('of a large run take no more than half of the time while a small run is at work', async () => {
    const { order, run } = await timed([steps(2, 'large'), steps(40, 'small')]);
    await Promise.all([run('large', text(1000)), run('small')]);
    const smallBetween = order
      .join(' ')
      .split('large')
      .slice(1, -1)
      .map((part) => part.split('small').length - 1);
    expect(smallBetween).toHaveLength(2);
    for (const count of smallBetween) expect(count).toBeGreaterThanOrEqual(10);
    for (const count of smallBetween) expect(count).toBeLessThan(15);
  });

  test('of a large run wait for nothing when it is alone, and leave none of its tasks behind in line', async () => {
    const each = code({ input: z.number(), output: z.number(), run: (item) => item * 2 });
    const actors = { all: fanOut({ each, max: 10, concurrency: 6 }) };
    const input = () => range(6, (n) => n);
    const machine = setup({ actors }).createMachine({
      id: 'large',
      initial: 'all',
      states: { all: { invoke: { src: 'all', input, onDone: 'end' } }, end: { type: 'final' } },
    });
    const { order, run } = await timed(machine, { concurrency: 2 });
    expect(await run('large', text(1000))).toMatchObject({ status: 'done', error: null });
    expect(order).toHaveLength(4);
  });

  test('that hold a large result keep its slot, so no more of them pile up than `concurrency`', async () => {
    let [returned, most] = [0, 0];
    const load = work(() => text(800, String(returned++ % 10)));
    const engine = await cluster().open(flow({ load }), { concurrency: 2 });
    const commit = engine.store.commit.bind(engine.store);
    let stored = 0;
    engine.store.commit = (batch) => {
      most = Math.max(most, returned - stored);
      stored += batch.filter(({ summary }) => summary.status === 'done').length;
      return commit(batch);
    };
    await Promise.all(range(12, async () => engine.wait((await engine.start('flow')).id)));
    expect([returned, most]).toEqual([12, 2]);
  });

  test('that launch a step with a timeout are sent as soon as they are encoded', async () => {
    const { open, clock } = cluster();
    let now = clock.now();
    const late = [];
    const large = flow({ first: work(), second: work(undefined, { timeout: '1m' }) }, { name: 'large' });
    const engine = await open([large, steps(40, 'small')], {
      clock: { ...clock, now: () => now, elapsed: () => now++ },
      lease: '1h',
    });
    const commit = engine.store.commit.bind(engine.store);
    engine.store.commit = (batch) => {
      for (const { summary } of batch)
        if (summary.workflow === 'large' && summary.state === 'second')
          late.push(now - Date.parse(summary.updatedAt));
      now += 100;
      return commit(batch);
    };
    const run = async (name, input?) => engine.wait((await engine.start(name, input)).id);
    await Promise.all([run('large', text(1000)), run('small')]);
    expect(late).toHaveLength(1);
    expect(late[0]).toBeLessThan(100);
  });

  test('that are large hold up a new run for one batch at most', async () => {
    const { engine, order } = await timed(
      ['large', 'small'].map((name) => flow({ gate: until('GO') }, { name })),
    );
    const large = range(4, () => engine.start('large', text(5000)));
    await large[0];
    await Promise.all([engine.start('small'), ...large]);
    expect(order).toEqual(['large', 'small', 'large', 'large', 'large']);
  });

  test("that are large hold up no small run's timer, though a large run fell due before it", async () => {
    const { open, clock, settle } = cluster();
    const sleeping = (name, ms) => flow({ pause: pause(ms) }, { name });
    const engine = await open([sleeping('large', 1000), sleeping('small', 2000)], { lease: '1h' });
    await Promise.all([engine.start('large', text(1000)), engine.start('small')]);
    await settle();
    const commit = engine.store.commit.bind(engine.store);
    const order = [];
    engine.store.commit = async (batch) => {
      if (order.push(batch[0].summary.workflow) <= 2) await clock.advance(1000, async () => {});
      return commit(batch);
    };
    await Promise.all(range(6, () => engine.start('large', text(2000))));
    await settle();
    expect(order.indexOf('small')).toBe(2);
  });

  test('that are large and still wait when the engine dies are refused, not left hanging', async () => {
    const engine = await cluster().open(flow({ gate: until('GO') }));
    const [first, ...others] = range(4, () => engine.start('flow', text(5000)));
    await first;
    engine.kill();
    const refused = await Promise.allSettled(others);
    expect(refused.map(({ reason }) => reason?.code)).toEqual(range(3, () => 'engine_closed'));
  });

  test('that are large and still wait when the engine closes are made, and each effect runs once', async () => {
    const { open, settle } = cluster();
    const pay = vi.fn(() => null);
    const workflow = flow({ pay: write(pay) });
    const engine = await open(workflow);
    const starts = range(4, () => engine.start('flow', text(2000)));
    await starts[0];
    await engine.close();
    const runs = await Promise.all(starts);
    const next = await open(workflow);
    await Promise.all(runs.map(({ id }) => next.wait(id)));
    await settle();
    expect(await statuses(next)).toEqual(range(4, () => 'done'));
    expect(pay).toHaveBeenCalledTimes(4);
  });

  test.each([
    ['before', () => outage()],
    ['after', (commit) => commit().then(outage)],
  ])('of large results that fail %s they are stored lose no result and no slot', async (_, fail) => {
    const { open, advance } = cluster();
    const load = vi.fn(() => text(800));
    const engine = await open(flow({ load: work(load) }), { concurrency: 2 });
    const commit = engine.store.commit.bind(engine.store);
    let failures = 5;
    engine.store.commit = (batch) =>
      batch.some(({ summary }) => summary.status === 'done') && failures-- > 0
        ? fail(() => commit(batch))
        : commit(batch);
    await Promise.all(range(6, () => engine.start('flow')));
    await advance('5s');
    expect(await statuses(engine)).toEqual(range(6, () => 'done'));
    expect(load).toHaveBeenCalledTimes(6);
  });

  test('that the store cannot take do not fail the others of their batch', async () => {
    const engine = await cluster().open(flow({ gate: until('GO') }));
    const commit = engine.store.commit.bind(engine.store);
    engine.store.commit = (batch) =>
      batch.some((each) => each.patch.includes('poison')) ? outage() : commit(batch);
    const inputs = [...range(20, (n) => (n % 9 === 4 ? 'poison' : n)), text(8000)];
    const started = await Promise.allSettled(inputs.map((input) => engine.start('flow', input)));
    expect(started.map(({ value, reason }) => value?.input ?? reason.code)).toEqual(
      inputs.map((input) => (input === 'poison' ? 'store_unavailable' : input)),
    );
  });

  test('that were applied, though the store seemed to fail, are not applied again', async () => {
    const { open, advance } = cluster();
    const engine = await open(flow({ first: until('GO'), second: until('GO') }));
    const runs = [await engine.start('flow'), await engine.start('flow')];
    const commit = engine.store.commit.bind(engine.store);
    vi.spyOn(engine.store, 'commit').mockImplementationOnce((batch) => commit(batch).then(outage));
    const sent = await Promise.allSettled(runs.map(({ id }) => engine.send(id, { type: 'GO' })));
    await advance('2s');
    expect(sent.map(({ reason }) => reason?.code)).toEqual(['store_unavailable', 'store_unavailable']);
    expect((await engine.runs()).items.map(({ state }) => state)).toEqual(['second', 'second']);
  });

  test('are not split without end in an outage, and later batches still get their answer', async () => {
    const engine = await cluster().open(flow({ gate: until('GO') }));
    const commit = vi.spyOn(engine.store, 'commit').mockImplementation(outage);
    const inputs = [...range(200, (n) => n), text(8000)];
    const started = await Promise.allSettled(inputs.map((input) => engine.start('flow', input)));
    expect(new Set(started.map(({ reason }) => reason.code))).toEqual(new Set(['store_unavailable']));
    expect(commit.mock.calls.length).toBeLessThan(70);
  });
});

test('a file that two prompts load is stored once, also across a restart', async () => {
  const { open, store, settle } = cluster();
  const pdf = Buffer.alloc(100_000, 'a file');
  const read = think({ prompt: () => [{ type: 'pdf', data: pdf.toString('base64') }] });
  const workflow = flow({ first: read, gate: until('GO'), second: read }, { budget: { usd: 100 } });
  const options = { model: { call: async () => ANSWER } };
  const first = await open(workflow, options);
  const { id } = await first.wait((await first.start('flow')).id);
  first.kill();
  const second = await open(workflow, options);
  await second.send(id, { type: 'GO' });
  await second.wait(id);
  await settle();

  const { checkpoint } = await store.read(id, { now: 0 });
  const stored = [checkpoint?.state, ...(await store.history(id, 0, 100)).map((each) => each.patch)].join();
  expect(stored.split(pdf.toString('base64'))).toHaveLength(2);
  const calls = (await (await open([])).log(id)).filter(({ type }) => type === 'model.called');
  expect(calls.map(({ messages }) => messages[0].content[0].data)).toEqual(
    range(2, () => pdf.toString('base64')),
  );
});

describe('readers', () => {
  test('of a large run share one copy of it, whenever they come', async () => {
    const { open } = cluster();
    const { id } = await (await open(flow({ gate: until('GO') }))).start('flow', { file: text(100) });
    const reader = await open([]);
    const together = await Promise.all(range(3, () => reader.log(id)));
    const inputs = [...together, await reader.log(id)].map(([{ input }]) => input);
    expect(new Set(inputs).size).toBe(1);
    const runs = [...(await Promise.all(range(3, () => reader.get(id)))), await reader.get(id)];
    expect(new Set(runs.map(({ input }) => input)).size).toBe(1);
  });

  test('do not take a read that began before a commit for the present', async () => {
    const { open } = cluster();
    const engine = await open(flow({ gate: until('GO') }));
    const { id } = await engine.start('flow');
    const reader = await open([]);
    const slow = heldCalls();
    for (const name of ['read', 'history']) {
      const real = reader.store[name];
      let calls = name === 'read' ? 0 : -Infinity;
      reader.store[name] = async (...values) => {
        const answer = await real(...values);
        if (calls++ === 0 || (name === 'history' && slow.calls.length < 2)) await slow.run();
        return answer;
      };
    }
    const early = [reader.get(id), reader.log(id)];
    await slow.call(1);
    await engine.send(id, { type: 'GO' });
    const late = [reader.get(id), reader.log(id)];
    await reader.idle();
    for (const call of slow.calls) call.end();
    await Promise.all(early);
    expect((await late[0]).status).toBe('done');
    expect((await late[1]).at(-1).type).toBe('run.ended');
  });

  test.each([true, false])('that wait hear of commits (one query serves them all: %s)', async (shared) => {
    const { open, advance, settle } = cluster();
    const engine = await open(flow({ gate: until('GO') }));
    const reader = await open([], { worker: 'none' });
    if (!shared) withoutNewMethods(reader);
    const runs = await Promise.all(range(5, () => engine.start('flow')));
    const waits = runs.map(({ id }) => reader.wait(id, { until: 'done' }));
    await settle();
    const read = vi.spyOn(reader.store, 'read');
    await advance('1s');
    expect(read.mock.calls.length === 0).toBe(shared);
    for (const { id } of runs) await engine.send(id, { type: 'GO' });
    await advance(200);
    expect((await Promise.all(waits)).map(({ status }) => status)).toEqual(range(5, () => 'done'));
  });
});

describe('a long run', () => {
  const listening = flow({ listening: (GO) => ({ on: { GO, ADD: { actions: () => {} } } }) });
  const add = (engine, id, n) => engine.send(id, { type: 'ADD', n }, { key: `key ${n}` });

  test('takes each key once in any process, reads only what is new, and stores its keys as before', async () => {
    const { open, store } = cluster();
    const engines = [await open(listening), await open(listening)];
    const { id } = await engines[0].start('flow', text(20));
    for (let n = 0; n < 150; n++) await add(engines[n % 2], id, n);
    const read = vi.spyOn(engines[0].store, 'read');
    const { seq } = await add(engines[0], id, 150);
    expect(read.mock.settledResults.map(({ value }) => [value.checkpoint, value.patches])).toEqual([
      [undefined, []],
    ]);

    for (const engine of [...engines, await open(listening)]) {
      for (const n of [0, 64, 65, 150]) expect((await add(engine, id, n)).seq).toBe(seq);
      const other = engine.send(id, { type: 'ADD' }, { key: 'key 100' });
      await expect(other).rejects.toMatchObject({ code: 'key_reused' });
    }
    // An earlier release looks for them in this one plain record.
    const { run } = (await store.history(id, 0, 1000)).reduce(
      (doc, each) => patch(doc, each.patch),
      undefined,
    );
    expect(Object.keys(structuredClone(run.eventKeys))).toEqual(range(151, (n) => `key ${n}`));
  });

  test('forgets a key whose commit failed', async () => {
    const engine = await cluster().open(listening);
    const { id } = await engine.start('flow');
    for (let n = 0; n < 70; n++) await add(engine, id, n);
    vi.spyOn(engine.store, 'commit').mockImplementationOnce(outage);
    await expect(add(engine, id, 70)).rejects.toMatchObject({ code: 'store_unavailable' });
    const { seq } = await add(engine, id, 71);
    expect((await add(engine, id, 70)).seq).toBeGreaterThan(seq);
  });

  test('is read again if the database has lost the revision that this process remembers', async () => {
    const [here, replica] = [cluster(), cluster()];
    const workflow = flow({ first: until('GO'), second: until('GO') });
    const engine = await here.open(workflow);
    const commit = vi.spyOn(engine.store, 'commit');
    const { id } = await engine.start('flow', text(100));
    const other = await replica.open(workflow);
    await replica.store.commit(commit.mock.calls[0][0]);
    await engine.send(id, { type: 'GO' });
    await other.cancel(id);
    Object.assign(engine.store, other.store);
    expect(await engine.get(id)).toMatchObject({ state: 'first', outcome: 'incomplete' });
  });
});

test('with omit, a page of approvals is not cut short by the values that it omits', async () => {
  const engine = await cluster().open(flow({ review: ask() }));
  for (let count = 0; count < 4; count++) await engine.start('flow', text(100));
  const approvals = engine.store.approvals.bind(engine.store);
  engine.store.approvals = ({ id: _unknown, ...filter }) => approvals({ ...filter, limit: 1 });
  const first = await engine.approvals({ omit: true, limit: 3 });
  const second = await engine.approvals({ omit: true, cursor: first.next });
  expect([first.items.length, second.items.length, second.next]).toEqual([3, 1, null]);
  expect((await engine.approval(second.items[0].id)).input).toBe(text(100));
});

test('a list of small records that a step extends at its front is stored in linear space', async () => {
  const Chat = z.object({ messages: z.array(z.custom()) });
  const run = ({ messages }) => ({
    messages: [{ role: 'user', content: `number ${messages.length}` }, ...messages],
  });
  const actors = { reply: code({ input: Chat, output: Chat, run, maxVisits: 1000 }) };
  const more = { guard: ({ event }) => event.output.messages.length < 200, target: 'reply', reenter: true };
  const machine = chart({ input: Chat, actors }).createMachine({
    id: 'chat',
    initial: 'reply',
    states: { reply: { invoke: { src: 'reply', onDone: [more, 'end'] } }, end: { type: 'final' } },
  });
  const { open, store } = cluster();
  const engine = await open(machine);
  const { id, context } = await engine.wait((await engine.start('chat', { messages: [] })).id);
  expect(context.messages).toHaveLength(200);
  const patches = (await store.history(id, 0, 1000)).map((each) => each.patch);
  expect(patches.join().length).toBeLessThan(200 * 1200);
});
