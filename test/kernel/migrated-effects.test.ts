import { effect, fanOut, workflow } from 'keelson';
import { describe, expect, test } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { anyStep, drive } from '../support/kernel.ts';

const Bill = z.object({ invoice: z.string(), amount: z.number() });
const bill = { invoice: 'a', amount: 40 };
const whole = ({ context }) => context;
const unchanged = (stored) => stored;
const toCents = ({ state, context }) => ({ state, context: { ...context, amount: context.amount * 100 } });
const movingTo = (state) => ({ version: 2, migrate: ({ context }) => ({ state, context }) });
const paying = (run, options = {}) => effect({ input: Bill, output: z.void(), run, ...options });

/** One state, which invokes each of `actors` and then waits. */
function payable(state, actors, { input = whole, ...options } = {}) {
  const invoke = Object.keys(actors).map((src) => ({ src, input }));
  const machine = setup({ actors }).createMachine({
    context: ({ input }) => input,
    initial: state,
    states: { [state]: { invoke, on: { GO: 'done' } }, done: { type: 'final' } },
  });
  return workflow({ name: 'payable', machine, ...options });
}

/** Leaves out of the run what the first release did not store. */
function asFirstRelease(run) {
  const bare = ([id, { attempted: _attempted, hadEffect: _hadEffect, ...rest }]) => [id, rest];
  run.replace(({ trackedTo: _trackedTo, ...state }) => ({
    ...state,
    invocations: Object.fromEntries(Object.entries(state.invocations).map(bare)),
  }));
}
const releases = [
  ['this release', () => {}],
  ['the first release', asFirstRelease],
];

/** A bank that takes each key once, and whose first reply is lost. */
function bank() {
  const taken = new Map();
  const pay = (factor = 1) =>
    paying(
      ({ amount }, { idempotencyKey }) => {
        if (taken.has(idempotencyKey)) return;
        if (taken.set(idempotencyKey, amount * factor).size === 1) throw new Error('ECONNRESET');
      },
      { idempotent: true, retries: 0 },
    );
  return { pay, paid: () => [...taken.values()] };
}

describe('an invoke that a deploy puts in front of a payment', () => {
  const migrating = { version: 2, migrate: unchanged };

  test('does not take over its idempotency key', async () => {
    const { pay, paid } = bank();
    const run = drive(payable('paying', { pay: pay() }), bill);
    await run.work();
    run.deploy(payable('paying', { notify: paying(() => {}), pay: pay() }, migrating));
    run.apply({ type: 'retry' });
    await run.work();
    expect([paid(), run.entries('step.finished').map(({ step }) => step)]).toEqual([[40], ['pay', 'notify']]);
  });

  test('does not take over its uncertainty', () => {
    const pay = paying(() => {});
    const run = drive(payable('paying', { pay }), bill);
    run.crash();
    run.deploy(payable('paying', { notify: paying(() => {}), pay }, migrating));
    run.apply({ type: 'tick' });
    expect([run.tasks('pay'), run.tasks('notify')]).toMatchObject([[], [{}]]);
    expect(run.run.waitingFor).toContainEqual(expect.objectContaining({ type: 'settlement', step: 'pay' }));
  });

  test('does not make one that has ended run again', async () => {
    const calls = [];
    const pay = paying(() => void calls.push('pay'));
    const run = drive(payable('paying', { pay }), bill);
    await run.work();
    run.deploy(payable('paying', { notify: anyStep(() => calls.push('notify')), pay }));
    run.apply({ type: 'tick' });
    await run.work();
    expect(calls).toEqual(['pay', 'notify']);
  });
});

describe('a payment that gets a new name and a new place', () => {
  const migrating = { version: 2, migrate: unchanged };
  const pay = paying(() => {});
  const reasonAfter = (run, next) => {
    run.deploy(next);
    run.apply({ type: 'tick' });
    return run.state.stranded;
  };

  test('is not made again after it has ended', async () => {
    const run = drive(payable('paying', { pay }), bill);
    await run.work();
    const next = payable('wiring', { wire: pay }, movingTo('wiring'));
    expect(reasonAfter(run, next)).toContain('"wire" may be "pay"');
  });

  test('is not made again while another effect takes over its invocation', () => {
    const run = drive(payable('paying', { pay }), bill);
    const next = payable('paying', { notify: paying(() => {}), wire: pay }, migrating);
    expect(reasonAfter(run, next)).toContain('"wire" may be "pay"');
  });

  test('is not taken for a step that has ended', async () => {
    const declining = paying(() => Promise.reject(new Error('Declined.')));
    const run = drive(payable('paying', { note: anyStep(), pay: declining }), bill);
    await run.work();
    run.deploy(payable('paying', { wire: pay }, migrating));
    expect(() => run.apply({ type: 'retry' })).toThrow('"wire" may be "pay"');
  });

  test('is a new one if the old step keeps its state', async () => {
    const machine = setup({ actors: { pay, wire: pay } }).createMachine({
      initial: 'paying',
      states: {
        paying: { invoke: { src: 'pay', input: whole }, on: { GO: 'wiring' } },
        wiring: { invoke: { src: 'wire', input: whole } },
      },
    });
    const run = drive(payable('paying', { pay }), bill);
    await run.work();
    expect(reasonAfter(run, workflow({ name: 'payable', machine, ...movingTo('wiring') }))).toBeUndefined();
    expect(run.tasks('wire')).toHaveLength(1);
  });
});

describe('two payments by one actor, whose state is renamed', () => {
  /** Pays `a`, and has `b` declined. Gives what is paid after a deploy and a retry. */
  async function paidAfter(migrate) {
    const paid = [];
    const both = (state, declined, options?) => {
      const pay = paying(({ invoice }) =>
        invoice === declined ? Promise.reject(new Error('Declined.')) : void paid.push(invoice),
      );
      const invoke = ['a', 'b'].map((invoice) => ({
        src: 'pay',
        input: ({ context }) => ({ ...context, invoice }),
      }));
      const machine = setup({ actors: { pay } }).createMachine({
        context: bill,
        initial: state,
        states: { [state]: { invoke, on: { GO: 'done' } }, done: { type: 'final' } },
      });
      return workflow({ name: 'payable', machine, ...options });
    };
    const run = drive(both('paying', 'b'));
    await run.work();
    run.deploy(both('wiring', '', { migrate: ({ context }) => migrate({ state: 'wiring', context }) }));
    run.apply({ type: 'retry' });
    await run.work();
    return paid;
  }

  test('are told apart by their input', async () => {
    expect(await paidAfter(unchanged)).toEqual(['a', 'b']);
  });

  test('strand the run if their input changes too', async () => {
    await expect(paidAfter(toCents)).rejects.toThrow('Several steps named "pay" have moved');
  });
});

describe.each(releases)('a run of %s', (_release, stored) => {
  test('is not retried in another state and step, if its idempotent payment may have been made', async () => {
    const { pay } = bank();
    const run = drive(payable('paying', { pay: pay() }), bill);
    await run.work();
    stored(run);
    run.deploy(payable('wiring', { wire: pay() }, movingTo('wiring')));
    expect(() => run.apply({ type: 'retry' })).toThrow('"pay" has started an effect');
  });

  test("keeps that payment's key if it is retried, stranded before it begins, and then migrated", async () => {
    const { pay, paid } = bank();
    const run = drive(payable('paying', { pay: pay(100) }), bill);
    await run.work();
    stored(run);
    run.apply({ type: 'retry' });
    run.deploy(payable('paying', { pay: pay() }, { version: 2 }));
    run.apply({ type: 'tick' }, { started: [] });
    expect(run.run.waitingFor).toMatchObject([{ type: 'migration' }]);
    run.deploy(payable('paying', { pay: pay() }, { version: 2, migrate: toCents }));
    run.apply({ type: 'tick' }, { started: [] });
    await run.work();
    expect([paid(), run.entries('step.finished').length]).toEqual([[4000], 1]);
  });

  test("keeps that payment's key if an effect that is not idempotent takes its place", async () => {
    const { pay, paid } = bank();
    const run = drive(payable('paying', { pay: pay(100) }), bill);
    await run.work();
    stored(run);
    run.deploy(payable('paying', { notify: paying(() => {}), pay: pay() }, { version: 2, migrate: toCents }));
    run.apply({ type: 'retry' });
    await run.work();
    expect(paid()).toEqual([4000]);
  });

  test('pays the migrated amount if its payment was declined, and its state is renamed', async () => {
    const cents = [];
    const run = drive(payable('paying', { pay: paying(() => Promise.reject(new Error('Declined.'))) }), bill);
    await run.work();
    stored(run);
    const migrate = ({ context }) => toCents({ state: 'wiring', context });
    run.deploy(payable('wiring', { pay: paying(({ amount }) => void cents.push(amount)) }, { migrate }));
    run.apply({ type: 'retry' });
    await run.work();
    expect(cents).toEqual([4000]);
  });

  test.each([
    ['threw, and is not idempotent', paying(() => Promise.reject(new Error('Declined.')))],
    ['was refused before it ran', paying(() => {}, { idempotent: true, once: () => '' })],
  ])('pays the migrated amount if its payment %s', async (_how, failing) => {
    const cents = [];
    const run = drive(payable('paying', { pay: failing }), bill);
    await run.work();
    stored(run);
    const pay = paying(({ amount }) => void cents.push(amount));
    run.deploy(payable('paying', { pay }, { version: 2, migrate: toCents }));
    run.apply({ type: 'retry' });
    await run.work();
    expect(cents).toEqual([4000]);
  });

  test('does not begin a fan-out afresh that has paid some of its items', async () => {
    const each = paying(({ invoice }) =>
      invoice === 'c' ? Promise.reject(new Error('Declined.')) : undefined,
    );
    const [all, input] = [fanOut({ each, max: 9, concurrency: 1 }), ({ context }) => context.bills];
    const bills = ['a', 'b', 'c'].map((invoice) => ({ invoice, amount: 40 }));
    const run = drive(payable('paying', { payAll: all }, { input }), { bills });
    await run.work();
    stored(run);
    run.deploy(payable('wiring', { wireAll: all }, { input, ...movingTo('wiring') }));
    expect(() => run.apply({ type: 'retry' })).toThrow(/waits for a migration.*"payAll"/);
  });

  test('does not begin a child afresh that has paid, but can be moved past it', async () => {
    const machine = setup({ actors: { pay: paying(() => {}) } }).createMachine({
      context: ({ input }) => input,
      initial: 'paying',
      states: {
        paying: { invoke: { src: 'pay', input: whole, onDone: 'clearing' } },
        clearing: { after: { 86_400_000: 'done' } },
        done: { type: 'final' },
      },
    });
    const run = drive(payable('paying', { pay: workflow({ name: 'child', machine }) }), bill);
    await run.work();
    stored(run);
    run.deploy(payable('wiring', { wire: workflow({ name: 'child', machine }) }, movingTo('wiring')));
    run.apply({ type: 'tick' });
    expect(run.run.waitingFor).toMatchObject([
      { reason: expect.stringContaining('could repeat its effects') },
    ]);
    run.deploy(payable('past', { note: anyStep() }, movingTo('past')));
    run.apply({ type: 'tick' });
    expect([run.run.state, run.tasks('note').length]).toEqual(['past', 1]);
  });
});

test('an abandoned payment whose step is gone is not settled by the schema of the step in its place', () => {
  const version = (actors) =>
    workflow({
      name: 'payable',
      machine: setup({ actors }).createMachine({
        context: bill,
        initial: 'paying',
        states: {
          paying: { invoke: { src: Object.keys(actors)[0], input: whole }, on: { GO: 'waiting' } },
          waiting: { on: { GO: 'paying' } },
        },
      }),
    });
  const run = drive(version({ pay: paying(() => {}) }));
  run.send('GO');
  run.crash();
  run.deploy(version({ count: anyStep(() => 1, { output: z.number() }) }));
  run.apply({ type: 'settle', applied: true });
  expect(run.entries('effect.settled')).toMatchObject([{ step: 'pay', applied: true }]);
});
