import { describe, expect, test, vi } from 'vitest';
import {
  assign,
  createMachine,
  emit,
  fromCallback,
  fromPromise,
  raise,
  sendParent,
  sendTo,
  spawnChild,
} from 'xstate';
import { z } from 'zod';
import { code, failedWith, failure, fanOut, workflow } from 'keelson';
import { atRest } from '../../src/core/run.ts';
import { anyStep, chain, drive, START, throwing } from '../support/kernel.ts';

const machine = (config, actors = {}) =>
  createMachine({ id: 'test', context: ({ input }) => input ?? {}, ...config }, { actors });
const refusal = (code, text = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

describe('a step', () => {
  test('sees only its declared input, and its output is parsed', async () => {
    const run = vi.fn(() => ({ total: '7', secret: true }));
    const add = code({
      input: z.object({ a: z.number() }),
      output: z.object({ total: z.coerce.number() }),
      run,
    });
    const flow = drive(machine(chain(['add']), { add }), { a: 1, password: 'x' });
    await flow.work();
    expect(run.mock.calls[0][0]).toEqual({ a: 1 });
    expect(flow.entries('step.finished')[0].output).toEqual({ total: 7 });
    expect(flow.run).toMatchObject({ status: 'done', state: 'done', outcome: 'unverified', ending: 'path' });
    expect(flow.log.map(({ seq }) => seq)).toEqual(flow.log.map((_, index) => index + 1));
  });

  test.each([
    ['invalid_input', { a: 'one' }, () => 1, 'a: Invalid input'],
    ['invalid_output', { a: 1 }, () => 'one', 'expected number'],
    ['step_failed', { a: 1 }, () => Promise.reject(new Error('no disk')), 'no disk'],
  ])('fails with %s', async (expected, input, run, text) => {
    const add = code({ input: z.object({ a: z.number() }), output: z.number(), run });
    const ended = await drive(machine(chain(['add']), { add }), input).work();
    expect(ended).toMatchObject({
      outcome: 'failed',
      ending: 'error',
      error: { code: expected, state: 'add' },
    });
    expect(ended.error.message).toContain(text);
  });

  test('retries on a stored timer, under one idempotency key', async () => {
    const keys = [];
    const flaky = anyStep(
      (_, ctx) => (keys.push(ctx.idempotencyKey) < 3 ? Promise.reject(new Error('later')) : 1),
      { retries: 2 },
    );
    const flow = drive(machine(chain(['flaky']), { flaky }));
    await flow.work();
    expect(flow.run.waitingFor).toMatchObject([{ type: 'timer', retry: true }]);
    expect(atRest(flow.run, START)).toBe(false);
    for (let attempt = 0; attempt < 2; attempt++) {
      flow.pass('1s');
      await flow.work();
    }
    expect(flow.run).toMatchObject({ outcome: 'unverified', failures: [] });
    expect(keys).toEqual([keys[0], keys[0], keys[0]]);
  });

  test('times out, and its late result is refused', async () => {
    const flow = drive(machine(chain(['slow']), { slow: anyStep(undefined, { timeout: '5s' }) }));
    const [task] = flow.tasks();
    flow.pass('5s');
    expect(flow.stopped).toEqual([task.id]);
    expect(flow.run).toMatchObject({ outcome: 'incomplete', error: { code: 'step_timeout' } });
    await expect(flow.finish(task)).rejects.toEqual(refusal('stale_result'));
  });

  test('is not timed out by the hours in which no worker was up', async () => {
    const flow = drive(machine(chain(['slow']), { slow: anyStep(undefined, { timeout: '5s' }) }));
    flow.sleep('2h');
    flow.crash();
    expect(await flow.work()).toMatchObject({ outcome: 'unverified', budget: { used: { time: 0 } } });
  });

  test('is blamed on its third crash, without using its retries', () => {
    const flow = drive(machine(chain(['poison']), { poison: anyStep(undefined, { retries: 5 }) }));
    flow.crash();
    flow.apply({ type: 'interrupted', tasks: [flow.tasks()[0].id], crashed: false });
    flow.crash();
    expect(flow.tasks()[0].crashes).toBe(2);
    flow.crash();
    expect(flow.run).toMatchObject({
      outcome: 'failed',
      error: { code: 'step_failed', details: { crashes: 3 } },
    });
    expect(flow.run.error.message).toMatch(/it crashed, or its event loop was blocked.*raise lease/);
  });

  test('bounds a loop with maxVisits', async () => {
    const again = anyStep(undefined, { maxVisits: 3 });
    const flow = drive(
      machine(chain(['again'], { again: { onDone: { target: 'again', reenter: true } } }), { again }),
    );
    expect(await flow.work()).toMatchObject({ outcome: 'incomplete', error: { code: 'visit_limit' } });
    expect(flow.entries('step.finished')).toHaveLength(3);
  });

  test('of a state that was entered again gets a new key, and the old result is refused', async () => {
    const flow = drive(
      machine(
        { ...chain(['work']), on: { RESTART: { target: '.work', reenter: true } } },
        { work: anyStep() },
      ),
    );
    const [old] = flow.tasks();
    flow.send('RESTART');
    expect(flow.tasks()[0].owner).not.toBe(old.owner);
    expect(() => flow.apply({ type: 'result', task: old.id, result: { type: 'value', value: 1 } })).toThrow(
      refusal('stale_result'),
    );
  });

  test('that one transition starts and leaves never runs', () => {
    const config = {
      initial: 'a',
      states: { a: { invoke: { src: 'work' }, always: 'b' }, b: { type: 'final' } },
    };
    expect(drive(machine(config, { work: anyStep() })).entries('step.started')).toEqual([]);
  });

  test('can be a plain fromPromise actor, and failure() reads its error', async () => {
    const plain = fromPromise(({ input }) => Promise.reject(new Error(`no ${input.what}`)));
    const onError = {
      guard: failedWith('step_failed'),
      target: 'done',
      actions: assign({ why: ({ event }) => failure(event).message }),
    };
    const ended = await drive(machine(chain(['plain'], { plain: { onError } }), { plain }), {
      what: 'luck',
    }).work();
    expect(ended).toMatchObject({ outcome: 'partial', context: { why: 'no luck' } });
  });
});

describe('a chart', () => {
  test('is stuck when no branch holds, and the result is still recorded', async () => {
    const flow = drive(
      machine(chain(['a'], { a: { onDone: { guard: () => false, target: 'done' } } }), { a: anyStep() }),
    );
    expect(await flow.work()).toMatchObject({
      outcome: 'failed',
      error: { code: 'stuck', state: 'a' },
      retryable: false,
    });
    expect(flow.entries('step.finished')).toHaveLength(1);
  });

  test.each([
    ['throws', () => JSON.parse('{'), 'JSON'],
    ['changes its context in place', ({ context }) => context.list.push(1), 'not extensible'],
    [
      'keeps a Map',
      () => ({ seen: new Map() }),
      'context.seen is a Map, which cannot be stored. Use a plain object.',
    ],
    ['spawns', ({ spawn }) => ({ ref: spawn('a') }), 'spawn() cannot be stored. Use invoke'],
  ])('that %s ends with chart_error, after the result is recorded', async (_, change, text) => {
    const config = chain(['a'], { a: { onDone: { target: 'done', actions: assign(change) } } });
    const flow = drive(machine(config, { a: anyStep() }), { list: [] });
    expect(await flow.work()).toMatchObject({ outcome: 'failed', error: refusal('chart_error', text) });
    expect(flow.entries('step.finished')).toHaveLength(1);
  });

  test('that spins in always, or throws as it starts, ends with chart_error', () => {
    const spin = machine({ initial: 'a', states: { a: { always: 'b' }, b: { always: 'a' } } });
    expect(drive(spin).run.error).toEqual(refusal('chart_error', 'Infinite loop'));
    expect(drive(machine({ context: ({ input }) => input.missing.field })).run.error.code).toBe(
      'chart_error',
    );
  });

  test('keeps Dates, and data that looks like an actor', () => {
    const context = { at: new Date(5), sessionId: 1, send: 2, ref: 3 };
    expect(drive(machine({ on: { X: { actions: () => {} } } }), { context }).run.context).toEqual({
      context,
    });
  });

  test('hands back custom actions instead of running them, and logs what it emits', () => {
    const notify = vi.fn();
    const flow = drive(
      machine({ entry: [notify, emit({ type: 'hello' })], on: { X: { actions: notify } } }),
      { n: 1 },
    );
    expect(notify).not.toHaveBeenCalled();
    flow.actions.forEach((action) => action());
    expect(notify).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ context: { n: 1 } }), undefined);
    expect(flow.entries('event.emitted')).toMatchObject([{ event: { type: 'hello' } }]);
  });

  test('has its output checked', () => {
    const ends = machine({
      initial: 'done',
      states: { done: { type: 'final' } },
      output: ({ context }) => context,
    });
    const flow = workflow({ name: 'out', machine: ends, output: z.object({ total: z.number() }) });
    expect(drive(flow, { total: 1, extra: 2 }).run.output).toEqual({ total: 1 });
    expect(drive(flow, {}).run).toMatchObject({
      outcome: 'failed',
      output: null,
      error: refusal('invalid_output', 'total'),
    });
  });

  test.each([
    ['not_durable', 'callback', { invoke: { src: fromCallback(() => {}) } }],
    ['not_durable', 'spawnChild', { entry: spawnChild('x') }],
    ['not_durable', 'context.tags is a Set', { context: { tags: new Set() } }],
    ['invalid_workflow', 'actors of chart() or setup()', { invoke: { src: 'missing' } }],
    ['invalid_workflow', 'guards of chart() or setup()', { on: { X: { guard: 'missing', actions: 'a' } } }],
    ['invalid_workflow', 'no duration', { after: { '2 days': { actions: 'a' } } }],
  ])('is refused as %s: %s', (expected, text, config) => {
    expect(() => workflow({ name: 'bad', machine: machine(config) })).toThrow(refusal(expected, text));
  });
});

describe('events and timers', () => {
  const order = workflow({
    name: 'order',
    events: { paid: z.object({ amount: z.number() }) },
    machine: machine({
      initial: 'open',
      states: {
        open: {
          on: { paid: { guard: ({ event }) => event.amount > 0, target: 'paid' } },
          after: { '2d': 'lapsed' },
        },
        paid: { type: 'final' },
        lapsed: { type: 'final', tags: 'incomplete' },
      },
    }),
  });

  test('a waiting run says what for', () => {
    expect(drive(order).run.waitingFor).toEqual([
      { type: 'timer', state: 'open', at: '2030-01-03T00:00:00.000Z', retry: false },
      { type: 'event', event: 'paid' },
    ]);
  });

  test('a refused event leaves its key unused, and a key is taken once', () => {
    const flow = drive(order);
    expect(() => flow.send({ type: 'paid', amount: 0 }, 'constructor')).toThrow(
      refusal('event_not_accepted', 'No guard holds'),
    );
    flow.send({ type: 'paid', amount: 5 }, 'constructor');
    expect(flow.send({ amount: 5, type: 'paid' }, 'constructor').log).toEqual([]);
    expect(() => flow.send({ type: 'paid', amount: 6 }, 'constructor')).toThrow(refusal('key_reused'));
  });

  test.each([
    [{ type: 'xstate.after.2d.test.open' }, 'event_not_accepted', 'reserved'],
    [{ type: 'keelson.cancel' }, 'event_not_accepted', 'reserved'],
    [{ type: 'toString' }, 'event_not_accepted', 'It declares paid'],
    [{ type: 'paid', amount: '5' }, 'invalid_input', 'amount'],
    [{ amount: 5 }, 'invalid_request', 'type'],
  ])('%j is refused', (event, expected, text) => {
    expect(() => drive(order).send(event)).toThrow(refusal(expected, text));
  });

  test('a timer that was due first wins, even if no worker fired it', () => {
    const flow = drive(order);
    flow.sleep('3d');
    expect(() => flow.send({ type: 'paid', amount: 5 })).toThrow(refusal('event_not_accepted'));
    flow.pass(0);
    expect(flow.run).toMatchObject({ state: 'lapsed', outcome: 'incomplete' });
  });

  test('a raised event takes a duration as its delay', () => {
    const config = {
      entry: raise({ type: 'GO' }, { delay: '1h' }),
      initial: 'a',
      states: { a: { on: { GO: 'b' } }, b: { type: 'final' } },
    };
    const flow = drive(machine(config));
    flow.pass('59m');
    expect(flow.run.state).toBe('a');
    flow.pass('1m');
    expect(flow.run.state).toBe('b');
  });
});

describe('a child', () => {
  test('talks with its parent, runs its own steps, and gives its output', async () => {
    const child = machine(
      {
        initial: 'idle',
        states: {
          idle: { on: { GO: 'working' } },
          working: {
            invoke: {
              src: 'double',
              input: ({ context }) => context.n,
              onDone: { target: 'done', actions: assign({ n: ({ event }) => event.output }) },
            },
          },
          done: { type: 'final', entry: sendParent({ type: 'NEARLY' }) },
        },
        output: ({ context }) => context.n,
      },
      { double: anyStep((n) => n * 2) },
    );
    const running = {
      entry: sendTo('kid', { type: 'GO' }),
      on: { NEARLY: { actions: assign({ heard: true }) } },
      invoke: {
        id: 'kid',
        src: 'child',
        input: { n: 21 },
        onDone: { target: 'done', actions: assign({ n: ({ event }) => event.output }) },
      },
    };
    const flow = drive(
      machine({ initial: 'running', states: { running, done: { type: 'final' } } }, { child }),
    );
    expect(await flow.work()).toMatchObject({ state: 'done', context: { heard: true, n: 42 } });
    expect(flow.entries('step.started').map(({ state }) => state)).toEqual(['running', 'running/working']);
    expect(Object.keys(flow.state.frames)).toEqual(['0']);
  });

  test('passes on an error that it does not catch, which is listed once', async () => {
    const child = machine(chain(['bad']), { bad: throwing() });
    const ended = await drive(machine(chain(['child'], { child: { onError: 'done' } }), { child })).work();
    expect(ended).toMatchObject({ outcome: 'partial', failures: [{ state: 'child', code: 'step_failed' }] });
  });

  test('that ends in a state tagged failed is no success', () => {
    const child = machine({ initial: 'no', states: { no: { type: 'final', tags: 'failed' } } });
    expect(drive(machine(chain(['child']), { child })).run).toMatchObject({
      outcome: 'failed',
      error: { code: 'child_failed' },
      retryable: false,
    });
  });

  test('is retried at its own step, not from its start', async () => {
    const first = vi.fn();
    const second = vi.fn().mockRejectedValueOnce(new Error('once'));
    const child = machine(chain(['first', 'second']), { first: anyStep(first), second: anyStep(second) });
    const flow = drive(machine(chain(['child']), { child }));
    expect((await flow.work()).error.state).toBe('child/second');
    flow.apply({ type: 'retry' });
    expect(await flow.work()).toMatchObject({ outcome: 'unverified', error: null });
    expect([first.mock.calls.length, second.mock.calls.length]).toEqual([1, 2]);
  });
});

describe('a fan-out', () => {
  const over = (options, items, budget?) => {
    const onDone = { target: 'done', actions: assign({ got: ({ event }) => event.output }) };
    const config = chain(['all'], { all: { input: ({ context }) => context.items, onDone } });
    return drive(
      workflow({ name: 'fan', budget, machine: machine(config, { all: fanOut({ max: 200, ...options }) }) }),
      { items },
    );
  };
  const halve = anyStep((n) => (n % 2 === 0 ? n / 2 : Promise.reject(new Error('odd'))));

  test('keeps to its concurrency and to the order of its items', async () => {
    const items = Array.from({ length: 70 }, (_, index) => index * 2);
    const flow = over({ each: halve, concurrency: 3 }, items);
    while (flow.tasks().length > 0) {
      expect(flow.tasks().length).toBeLessThanOrEqual(3);
      await flow.finish(flow.tasks().at(-1));
    }
    expect(flow.run.context.got).toEqual({
      results: items.map((item, index) => ({ index, item, output: index })),
      failures: [],
    });
  });

  test('of nothing succeeds; of too much runs nothing', () => {
    expect(over({ each: halve }, []).run.context.got).toEqual({ results: [], failures: [] });
    expect(over({ each: halve, max: 2 }, [2, 4, 6]).run.error.code).toBe('too_many_items');
    const flow = over({ each: halve }, [2, 4, 6], { steps: 3 });
    expect(flow.run).toMatchObject({ outcome: 'incomplete', error: { code: 'budget_exceeded' } });
    expect(flow.entries('step.started')).toHaveLength(1);
  });

  test('that tolerates a failure is partial', async () => {
    const ended = await over({ each: halve, tolerate: 1 }, [2, 3, 4]).work();
    expect(ended).toMatchObject({ outcome: 'partial', failures: [{ item: [1], cleared: false }] });
    expect(ended.context.got.failures).toEqual([
      { index: 1, item: 3, error: { code: 'step_failed', message: 'odd' } },
    ]);
  });

  test('is retried at the item that failed', async () => {
    const run = vi.fn((n) => n);
    run.mockImplementationOnce((n) => n).mockRejectedValueOnce(new Error('once'));
    const flow = over({ each: anyStep(run) }, [1, 2, 3]);
    expect((await flow.work()).error.code).toBe('items_failed');
    flow.apply({ type: 'retry' });
    expect((await flow.work()).context.got.results.map(({ output }) => output)).toEqual([1, 2, 3]);
    expect(run.mock.calls.map(([n]) => n).sort((a, b) => a - b)).toEqual([1, 2, 2, 3]);
  });

  test('nests, and runs workflows', async () => {
    const child = createMachine(
      {
        ...chain(['halve'], { halve: { input: ({ context }) => context.n } }),
        context: ({ input }) => ({ n: input }),
        output: ({ context }) => context.n,
      },
      { actors: { halve } },
    );
    const flow = over({ each: fanOut({ each: child, max: 5 }) }, [[2], [4, 6]]);
    const { results } = (await flow.work()).context.got;
    expect(results.map(({ output }) => output.results.map((each) => each.output))).toEqual([[2], [4, 6]]);
    expect(flow.entries('step.started').at(-1)).toMatchObject({ state: 'all/halve', item: [1, 1] });
  });
});
