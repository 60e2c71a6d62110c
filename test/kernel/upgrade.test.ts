import { describe, expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { approval, effect, fanOut, workflow } from 'keelson';
import { openClaims } from '../../src/kernel/claims.ts';
import { fit } from '../../src/kernel/upgrade.ts';
import { anyStep, chain, drive, modelStep } from '../support/kernel.ts';

const Refund = z.object({ amount: z.number() });
const run = vi.fn(() => 'receipt');
const actors = {
  review: approval({ input: Refund, covers: ['pay'] }),
  pay: effect({ input: Refund, output: z.string(), run }),
  extra: anyStep(),
};
const machine = (config, more = {}) =>
  createMachine({ id: 'test', context: ({ input }) => input, ...config }, { actors: { ...actors, ...more } });
const version = (config, options = {}, more = {}) =>
  workflow({ name: 'refund', machine: machine(config, more), ...options });
const first = version(chain(['review', 'pay']));
const refusal = (code, text = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

function renamed(from, to, input = ({ context }) => context) {
  const { initial, states } = chain(['review', 'pay'], {
    review: { input, onDone: from === 'pay' ? to : 'pay' },
  });
  const { [from]: moved, ...others } = states;
  return { initial: initial === from ? to : initial, states: { ...others, [to]: moved } };
}

test('a run goes on under a chart that still has its state and its step', async () => {
  const flow = drive(first, { amount: 5 });
  const next = version(chain(['review', 'extra', 'pay']));
  expect(fit(next, flow.state)).toEqual({ verdict: 'fits' });
  flow.deploy(next);
  flow.approve();
  expect((await flow.work()).outcome).toBe('verified');
  expect(flow.entries('step.started').map(({ step }) => step)).toEqual(['review', 'extra', 'pay']);
});

test.each([
  ['state "review" is gone', version(renamed('review', 'checking'))],
  ['version rose from 1 to 2', version(chain(['review', 'pay']), { version: 2 })],
  ['of another kind', version(chain(['review', 'pay']), {}, { review: anyStep() })],
  [
    'migrate function failed: oops',
    version(renamed('review', 'checking'), {
      migrate: () => {
        throw new Error('oops');
      },
    }),
  ],
  ['does not exist', version(renamed('review', 'checking'), { migrate: (stored) => stored })],
  [
    'input of "review" is not valid: amount',
    version(chain(['review', 'pay']), { version: 2, migrate: ({ state }) => ({ state, context: {} }) }),
  ],
])('a run waits, intact, when %s', (reason, next) => {
  const flow = drive(first, { amount: 5 });
  const { frames, invocations, tasks } = flow.state;
  expect(fit(next, flow.state)).toEqual({ verdict: 'stranded', reason: expect.stringContaining(reason) });
  flow.deploy(next);
  expect(() => flow.approve()).toThrow(refusal('needs_migration', reason));
  flow.apply({ type: 'tick' });
  expect(flow.run).toMatchObject({ status: 'waiting', waitingFor: [{ type: 'migration' }] });
  expect(flow.state).toMatchObject({ frames, invocations, tasks });
  expect(flow.apply({ type: 'tick' }).log).toEqual([]);

  flow.deploy(first);
  flow.approve();
  expect(flow.run.state).toBe('pay');
});

test('migrate renames a state, and the open approval stays open', async () => {
  const flow = drive(first, { amount: 5 });
  const asked = flow.ask().id;
  const migrate = vi.fn(({ context }) => ({ state: 'checking', context }));
  flow.deploy(version(renamed('review', 'checking'), { version: 2, migrate }));
  flow.apply({ type: 'tick' });
  expect(migrate).toHaveBeenCalledWith({ version: 1, state: 'review', context: { amount: 5 } });
  expect(flow.ask().id).toBe(asked);
  flow.approve();
  expect(await flow.work()).toMatchObject({ version: 2, evidence: [{ state: 'checking' }] });
});

test('an approval whose value a migration changed is asked again', () => {
  const flow = drive(first, { amount: 5 });
  const task = flow.ask().id;
  flow.deploy(
    version(chain(['review', 'pay']), {
      version: 2,
      migrate: ({ state, context }) => ({ state, context: { amount: context.amount * 100 } }),
    }),
  );
  expect(() => flow.approve()).toThrow(refusal('approval_closed'));
  expect(flow.apply({ type: 'tick' })).toMatchObject({
    closed: [`run.${task}`],
    opened: [{ input: { amount: 500 } }],
  });
});

test('the result of an effect that lands in a stranded run is kept', async () => {
  run.mockClear();
  const flow = drive(first, { amount: 5 });
  flow.approve();
  const [task] = flow.tasks();
  flow.deploy(version(renamed('pay', 'paying')));
  flow.apply({ type: 'result', task: task.id, result: { type: 'value', value: 'receipt' } });
  flow.deploy(
    version(renamed('pay', 'paying'), { migrate: ({ context }) => ({ state: 'review', context }) }),
  );
  expect(flow.apply({ type: 'tick' }).log).toEqual([]);
  flow.deploy(
    version(renamed('pay', 'paying'), { migrate: ({ context }) => ({ state: 'paying', context }) }),
  );
  flow.apply({ type: 'tick' });
  expect(flow.run.outcome).toBe('verified');
  expect(run).not.toHaveBeenCalled();
});

test('old code leaves a migrated run alone, but keeps a result for the new code', () => {
  const second = version(chain(['extra']), { version: 2 });
  const flow = drive(second, {});
  flow.deploy(version(chain(['extra'])));
  expect(() => flow.apply({ type: 'cancel' })).toThrow(refusal('needs_migration', 'newer version'));
  flow.apply({ type: 'result', task: flow.tasks()[0].id, result: { type: 'value', value: 1 } });
  expect(flow.run.state).toBe('extra');
  flow.deploy(second);
  flow.pass(0);
  expect(flow.run.state).toBe('done');
});

test('an edited delay counts from when the state was entered, and one that fired stays fired', () => {
  const waiting = (delay) =>
    version({
      initial: 'open',
      states: { open: { after: { '1h': { actions: 'remind' }, [delay]: 'done' } }, done: { type: 'final' } },
    });
  const flow = drive(waiting('2d'), {});
  flow.pass('1d');
  flow.deploy(waiting('3d'));
  flow.apply({ type: 'tick' });
  expect(flow.run.waitingFor).toMatchObject([{ at: '2030-01-04T00:00:00.000Z' }]);
});

test("a child is migrated by its own workflow's function", async () => {
  const parent = (child) => version(chain(['child']), {}, { child });
  const flow = drive(parent(first), { amount: 5 });
  flow.deploy(
    parent(
      version(renamed('review', 'checking'), { migrate: ({ context }) => ({ state: 'checking', context }) }),
    ),
  );
  flow.approve();
  expect(await flow.work()).toMatchObject({ outcome: 'verified', evidence: [{ state: 'child/checking' }] });
});

test('migrate is given nested and parallel states as XState writes them', () => {
  const config = { type: 'parallel', states: { 'a.b': chain(['review']), idle: {} } };
  const migrate = vi.fn((stored) => stored);
  const flow = drive(version(config), { amount: 5 });
  expect(fit(version(config, { version: 2, migrate }), flow.state).verdict).toBe('migrates');
  expect(migrate.mock.calls[0][0].state).toEqual({ 'a.b': 'review', idle: {} });
});

const rename = (from, to) => ({
  version: 2,
  migrate: ({ state, context }) => ({ state: state === from ? to : state, context }),
});
const only = (key, state) => ({ initial: key, states: { [key]: state, done: { type: 'final' } } });
const paying = { src: 'pay', input: ({ context }) => context };

test('a step that has ended, and a timer that has fired, stay so when their state is renamed', async () => {
  const state = { invoke: paying, after: { '1h': { actions: 'remind' } }, on: { SHIPPED: 'done' } };
  const flow = drive(version(only('paying', state)), { amount: 5 });
  await flow.work();
  flow.pass('2h');
  flow.deploy(version(only('charging', state), rename('paying', 'charging')));
  expect(flow.apply({ type: 'tick' }).start).toEqual([]);
  expect(flow.run).toMatchObject({ state: 'charging', waitingFor: [{ type: 'event' }] });
});

describe('an effect in flight', () => {
  const pay = (options) => ({ pay: effect({ input: Refund, output: z.string(), run, ...options }) });
  const idempotent = pay({ idempotent: true });
  const leaving = (key) => ({
    initial: key,
    states: {
      [key]: { invoke: paying, on: { SKIP: 'idle' } },
      idle: { on: { GO: 'done' } },
      done: { type: 'final' },
    },
  });

  test('whose state was left is finished by the state of another name', async () => {
    const flow = drive(version(leaving('paying'), {}, idempotent), { amount: 5 });
    flow.send('SKIP');
    flow.deploy(version(leaving('charging'), {}, idempotent));
    flow.crash();
    flow.send('GO');
    expect((await flow.work()).failures).toMatchObject([{ details: { output: 'receipt' } }]);
  });

  test('whose step is gone is settled by a person, and no other step runs in its place', () => {
    const flow = drive(version(leaving('paying'), {}, idempotent), { amount: 5 });
    flow.send('SKIP');
    const { states } = leaving('paying');
    const other = { ...states, paying: { invoke: { ...paying, src: 'charge' } } };
    flow.deploy(version({ initial: 'paying', states: other }, {}, { charge: idempotent.pay }));
    flow.send('GO');
    expect(flow.run.waitingFor).toMatchObject([{ type: 'settlement', step: 'pay' }]);
    flow.apply({ type: 'settle', applied: false });
    expect(flow.run.status).toBe('done');
  });

  test('is not repeated by code that no longer calls it idempotent', () => {
    const flow = drive(version(leaving('paying'), {}, idempotent), { amount: 5 });
    flow.deploy(version(leaving('paying')));
    flow.crash();
    expect(flow.run).toMatchObject({ status: 'waiting', waitingFor: [{ type: 'settlement' }, {}] });
  });

  test.each([false, true])('lets a stranded run be cancelled (idempotent: %s)', (idempotent) => {
    const flow = drive(version(leaving('paying'), {}, pay({ idempotent })), { amount: 5 });
    flow.deploy(version(chain(['extra'])));
    flow.crash();
    flow.apply({ type: 'cancel' });
    flow.apply({ type: 'settle', applied: true, output: 'receipt' });
    expect(flow.run).toMatchObject({ outcome: 'incomplete', failures: [{ code: 'effect_abandoned' }] });
  });

  test('that returned nonsense keeps migrate from starting it afresh', async () => {
    const flow = drive(version(leaving('paying'), {}, pay({ run: () => 7 })), { amount: 5 });
    await flow.work();
    flow.deploy(version(leaving('paying'), rename('paying', 'idle')));
    expect(() => flow.apply({ type: 'retry' })).toThrow(refusal('needs_migration', 'has started an effect'));
  });
});

test('a stranded run is not cancelled without its compensation, unless by force', () => {
  const undoing = (name) => ({ ...chain([name]), on: { 'keelson.cancel': '.done' } });
  const flow = drive(version(undoing('pay')), { amount: 5 });
  flow.deploy(version(undoing('extra')));
  expect(() => flow.apply({ type: 'cancel' })).toThrow(refusal('needs_migration', 'with force'));
  flow.apply({ type: 'cancel', force: true });
  expect(flow.run.error).toMatchObject({ code: 'cancelled' });
});

test('a kept result is listed as abandoned when its stranded run is cancelled', () => {
  const flow = drive(version(chain(['pay'])), { amount: 5 });
  const [task] = flow.tasks();
  flow.deploy(version(chain(['extra'])));
  flow.apply({ type: 'result', task: task.id, result: { type: 'value', value: 'receipt' } });
  flow.apply({ type: 'cancel' });
  expect(flow.run.failures).toMatchObject([{ code: 'effect_abandoned', details: { output: 'receipt' } }]);
});

test('old code ends a stopped run of a newer version when its last effect lands', () => {
  const flow = drive(version(chain(['pay']), { version: 2 }), { amount: 5 });
  const [task] = flow.tasks();
  flow.apply({ type: 'cancel' });
  flow.deploy(version(chain(['pay'])));
  flow.apply({ type: 'result', task: task.id, result: { type: 'value', value: 'receipt' } });
  expect(flow.run.status).toBe('done');
});

test('time spent stranded counts against no timeout and no budget', async () => {
  const actors = { extra: anyStep(undefined, { timeout: '1m' }) };
  const config = { type: 'parallel', states: { a: chain(['extra']), b: chain(['pay']) } };
  const flow = drive(version(config, {}, actors), { amount: 5 });
  flow.deploy(version(config, { version: 2 }, actors));
  flow.apply({ type: 'tick' });
  flow.sleep('1d');
  flow.deploy(version(config, { version: 2, migrate: (stored) => stored }, actors));
  flow.apply({ type: 'tick' });
  expect(await flow.work()).toMatchObject({ outcome: 'unverified', budget: { used: { time: 0 } } });
});

test('a model call that old code finds cut off is left due for the new code', async () => {
  const thinking = (options) => version(chain(['think']), options, { think: modelStep() });
  const flow = drive(thinking({ version: 2 }), {});
  flow.deploy(thinking({}));
  flow.crash();
  flow.deploy(thinking({ version: 2 }));
  flow.pass(0);
  expect(await flow.work()).toMatchObject({ state: 'done', usage: { modelCalls: 2 } });
});

describe('a migration out of the state of an effect', () => {
  const pay = (options) => ({ pay: effect({ input: Refund, output: z.string(), run, ...options }) });
  const paying = (options) => version(chain(['extra', 'pay']), {}, pay(options));
  const toExtra = version(chain(['extra']), { migrate: ({ context }) => ({ state: 'extra', context }) });
  const env = { shared: { spend: [] } };

  function waitingForKey() {
    const flow = drive(paying({ once: () => 'invoice' }), { amount: 5 });
    flow.apply({ type: 'result', task: flow.tasks()[0].id, result: { type: 'value', value: null } }, env);
    expect(flow.run.waitingFor).toMatchObject([{ type: 'turn', for: 'once' }]);
    return flow;
  }

  test('goes ahead while that waits for its once key, and gives up its place', () => {
    const flow = waitingForKey();
    flow.deploy(toExtra);
    expect(flow.apply({ type: 'tick' }, env).claims).toMatchObject([{ type: 'release', used: 0 }]);
    expect(flow.run).toMatchObject({ state: 'extra', status: 'running', failures: [] });
  });

  test('goes ahead if the run was stranded in that wait', () => {
    const flow = waitingForKey();
    flow.deploy(version(chain(['extra'])));
    flow.apply({ type: 'tick' }, env);
    expect(flow.run.waitingFor).toMatchObject([{ type: 'migration' }]);
    expect(fit(toExtra, flow.state)).toEqual({ verdict: 'migrates' });
  });

  const refused = { verdict: 'stranded', reason: expect.stringContaining('has started an effect') };

  test('is refused once the key is granted', () => {
    const flow = waitingForKey();
    const answers = openClaims(flow.state).map(({ id }) => ({
      id,
      answer: 'granted',
      used: 0,
      usedBy: null,
    }));
    flow.apply({ type: 'answers', answers }, env);
    expect(fit(toExtra, flow.state)).toEqual(refused);
  });

  test('is refused if an item waits for its key, as other items may have been applied', () => {
    const each = pay({ once: ({ amount }) => String(amount) }).pay;
    const flow = drive(
      version(
        chain(['extra', 'pay'], { pay: { input: [{ amount: 5 }] } }),
        {},
        { pay: fanOut({ each, max: 9 }) },
      ),
      {},
    );
    flow.apply({ type: 'result', task: flow.tasks()[0].id, result: { type: 'value', value: null } }, env);
    expect(flow.run.waitingFor).toMatchObject([{ type: 'turn', for: 'once', item: [0] }]);
    expect(fit(toExtra, flow.state)).toEqual(refused);
  });

  test('is refused between two attempts, as the first may have been applied', async () => {
    const flow = drive(paying({ idempotent: true, retries: 1, timeout: '1s' }), { amount: 5 });
    await flow.finish('extra');
    flow.pass('1s');
    expect(flow.run.waitingFor).toMatchObject([{ type: 'timer', retry: true }]);
    expect(fit(toExtra, flow.state)).toEqual(refused);
  });
});

test('a migration gives no further visit to a step that has had them all', async () => {
  const looping = (options) =>
    version(chain(['extra'], { extra: { onDone: { target: 'extra', reenter: true } } }), options, {
      extra: anyStep(undefined, { maxVisits: 1 }),
    });
  const flow = drive(looping(), { amount: 5 });
  await flow.work();
  flow.deploy(looping({ version: 2, migrate: ({ state }) => ({ state, context: { amount: 6 } }) }));
  flow.apply({ type: 'retry' });
  expect(flow.run).toMatchObject({ status: 'done', error: { code: 'visit_limit' } });
});

test('an auto rule that was already started does not stand in for the signatures that a deploy requires', async () => {
  const reviewing = (options) =>
    version(
      chain(['review', 'pay']),
      {},
      { review: approval({ input: Refund, auto: () => true, ...options }) },
    );
  const flow = drive(reviewing(), { amount: 5 });
  flow.deploy(reviewing({ count: 2 }));
  expect((await flow.finish('review')).opened).toMatchObject([{ count: 2, signedBy: [] }]);
});
