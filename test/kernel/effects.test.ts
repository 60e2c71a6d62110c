import { describe, expect, test, vi } from 'vitest';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { approval, effect, failedWith, fanOut } from 'keelson';
import { failed } from '../../src/core/step.ts';
import { anyStep, chain, drive, throwing } from '../support/kernel.ts';

const machine = (config, actors = {}) =>
  createMachine({ id: 'test', context: ({ input }) => input ?? {}, ...config }, { actors });
const refusal = (code, text = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

const Refund = z.object({ id: z.string(), amount: z.number().positive() });
const refund = { id: 'a', amount: 50 };
const review = (options = {}) => approval({ input: Refund, covers: ['pay'], ...options });
const pay = (options = {}) => effect({ input: Refund, output: z.string(), run: () => 'receipt', ...options });
const irreversible = (options = {}) => pay({ irreversible: true, ...options });
const takeValue = { target: 'pay', actions: assign(({ event }) => event.output.value) };

describe('an approval', () => {
  const reviewed = (options?, extra = {}) =>
    drive(
      machine(chain(['review', 'pay'], { review: { onDone: takeValue }, ...extra }), {
        review: review(options),
        pay: irreversible(),
      }),
      refund,
    );

  test('by a person is evidence; an automatic one is not', async () => {
    const flow = reviewed({ auto: ({ amount }) => amount < 20 });
    expect((await flow.work()).waitingFor).toMatchObject([{ type: 'approval', state: 'review' }]);
    flow.approve();
    expect(await flow.work()).toMatchObject({ outcome: 'verified', ending: 'check' });
    expect(flow.run.evidence).toEqual([{ state: 'review', kind: 'approval', by: 'finance' }]);
    expect(await reviewed({ auto: () => true }).work()).toMatchObject({
      outcome: 'unverified',
      evidence: [],
    });
  });

  test('takes the first decision, a repeat of it, and no other', () => {
    const flow = reviewed();
    const task = flow.ask().id;
    expect(flow.approve().closed).toEqual([`run.${task}`]);
    expect(flow.apply({ type: 'decision', task, decision: 'approve', by: 'finance' }).log).toEqual([]);
    expect(flow.apply({ type: 'decision', task, decision: 'approve' })).toMatchObject({
      log: [{ type: 'approval.repeated', by: 'anonymous' }],
      start: [],
    });
    expect(() => flow.apply({ type: 'decision', task, decision: 'reject' })).toThrow(
      refusal('approval_closed', 'already approved'),
    );
    expect(() => flow.apply({ type: 'decision', task: 99, decision: 'reject' })).toThrow(
      refusal('approval_not_found'),
    );
  });

  test('fails closed', () => {
    const flow = reviewed();
    flow.reject();
    expect(flow.run).toMatchObject({ outcome: 'failed', error: { code: 'approval_rejected' } });
  });

  test('that expired while no worker was up cannot be given', () => {
    const flow = reviewed({ expires: '3d' });
    flow.sleep('4d');
    expect(() => flow.approve()).toThrow(refusal('approval_closed', 'expired'));
    flow.pass(0);
    expect(flow.run).toMatchObject({ outcome: 'incomplete', error: { code: 'approval_expired' } });
  });

  test('lets a person change only the editable fields, to valid values', async () => {
    const flow = reviewed({ editable: ['amount'] });
    expect(() => flow.approve({ value: { id: 'b' } })).toThrow(refusal('invalid_input', 'id: Not editable'));
    expect(() => flow.approve({ value: { amount: -1 } })).toThrow(refusal('invalid_input', 'amount'));
    flow.approve({ value: { id: 'a', amount: 40 } });
    expect(await flow.work()).toMatchObject({ outcome: 'verified', context: { amount: 40 } });
  });

  test('does not allow another value', () => {
    const flow = reviewed({ editable: ['amount'] }, { review: { onDone: 'pay' } });
    flow.approve({ value: { amount: 40 } });
    expect(flow.run.error).toEqual(refusal('not_approved', 'amount differs'));
  });

  test('is used once', async () => {
    const flow = reviewed({}, { pay: { onDone: { target: 'pay', reenter: true } } });
    flow.approve();
    expect((await flow.work()).error).toEqual(refusal('not_approved', 'used up'));
    expect(flow.entries('step.finished').filter(({ step }) => step === 'pay')).toHaveLength(1);
  });

  test('must share a field with the effect', () => {
    const other = approval({ input: z.object({ note: z.string().optional() }), covers: ['pay'] });
    const flow = drive(machine(chain(['other', 'pay']), { other, pay: irreversible() }), refund);
    flow.approve();
    expect(flow.run.error).toEqual(refusal('not_approved', 'shares no field'));
  });

  test('is needed unless the effect is unattended', async () => {
    expect(drive(machine(chain(['pay']), { pay: irreversible() }), refund).run.error.code).toBe(
      'not_approved',
    );
    const unattended = irreversible({ unattended: 'Capped by the bank' });
    expect((await drive(machine(chain(['pay']), { pay: unattended }), refund).work()).state).toBe('done');
  });

  test('of a list allows each element once', async () => {
    const paid = [];
    const other = { id: 'b', amount: 5 };
    const actors = {
      review: approval({ input: z.array(Refund), covers: ['pay'] }),
      pay: fanOut({ each: irreversible({ run: ({ id }) => String(paid.push(id)) }), max: 5, tolerate: 5 }),
    };
    const flow = drive(
      machine(
        chain(['review', 'pay'], {
          review: { input: [refund, other] },
          pay: { input: [other, other, refund] },
        }),
        actors,
      ),
    );
    flow.approve();
    expect((await flow.work()).failures).toMatchObject([{ item: [1], code: 'not_approved' }]);
    expect(paid).toEqual(['b', 'a']);
  });

  test('still holds when the effect is retried', async () => {
    const run = vi.fn(() => 'receipt').mockRejectedValueOnce(new Error('bank is down'));
    const flow = drive(
      machine(chain(['review', 'pay']), { review: review(), pay: irreversible({ run }) }),
      refund,
    );
    flow.approve();
    await flow.work();
    flow.apply({ type: 'retry' });
    expect((await flow.work()).outcome).toBe('verified');
  });
});

describe('an effect', () => {
  const paying = (options?, extra = {}) =>
    drive(
      machine({ ...chain(['pay'], { pay: { onError: 'done' } }), ...extra }, { pay: pay(options) }),
      refund,
    );

  test('cannot take retries unless it is idempotent', () => {
    expect(() => pay({ retries: 1 })).toThrow(refusal('invalid_workflow', 'idempotent'));
  });

  test('that is idempotent runs again after a crash', async () => {
    const flow = paying({ idempotent: true });
    flow.crash();
    expect((await flow.work()).outcome).toBe('unverified');
  });

  test('that is cut off waits for a person, and onError does not catch that', () => {
    const flow = paying();
    flow.crash();
    expect(flow.tasks()).toEqual([]);
    expect(flow.run).toMatchObject({ status: 'waiting', waitingFor: [{ type: 'settlement', step: 'pay' }] });
    expect(() => flow.apply({ type: 'settle', applied: true })).toThrow(
      refusal('invalid_input', 'Give the output'),
    );
    flow.apply({ type: 'settle', applied: true, output: 'found it' });
    expect(flow.run.outcome).toBe('unverified');
    expect(() => flow.apply({ type: 'settle', applied: false })).toThrow(refusal('nothing_to_settle'));
  });

  test('that was settled as not applied runs again', async () => {
    const flow = paying();
    flow.crash();
    expect(flow.apply({ type: 'settle', applied: false }).start).toHaveLength(1);
    expect((await flow.work()).outcome).toBe('unverified');
  });

  test('that timed out is resolved by a late success, but not by the error of its abort', async () => {
    const flow = paying({ timeout: '1s' });
    const [task] = flow.tasks();
    flow.pass('1s');
    flow.apply({ type: 'result', task: task.id, result: failed('step_failed', 'aborted') });
    expect(flow.run.waitingFor).toMatchObject([{ type: 'settlement' }]);
    await flow.finish(task);
    expect(flow.run.outcome).toBe('unverified');
  });

  test('that is idempotent and timed out has its late result logged', () => {
    const flow = paying({ timeout: '1s', idempotent: true }, chain(['pay']));
    const [task] = flow.tasks();
    flow.pass('1s');
    expect(flow.run.error.code).toBe('step_timeout');
    flow.apply({ type: 'result', task: task.id, result: { type: 'value', value: 'receipt' } });
    expect(flow.entries('effect.late')).toMatchObject([{ step: 'pay', output: 'receipt' }]);
  });

  test('whose state is left is not aborted, and the run is not done before it', async () => {
    const flow = paying({}, { on: { SKIP: '.done' } });
    flow.send('SKIP');
    expect(flow.stopped).toEqual([]);
    expect(flow.run).toMatchObject({ status: 'running', state: 'done' });
    expect(await flow.work()).toMatchObject({
      outcome: 'partial',
      failures: [{ code: 'effect_abandoned', details: { output: 'receipt' } }],
    });
  });

  test('that lands after another region stopped the run is kept for the retry', async () => {
    const run = vi.fn(() => 'receipt');
    const other = vi.fn().mockRejectedValueOnce(new Error('once'));
    const config = { type: 'parallel', states: { a: chain(['other']), b: chain(['pay']) } };
    const flow = drive(machine(config, { other: anyStep(other), pay: pay({ run }) }), refund);
    expect(await flow.work()).toMatchObject({
      outcome: 'failed',
      failures: [{ code: 'effect_abandoned', cleared: false }],
    });
    flow.apply({ type: 'retry' });
    expect(await flow.work()).toMatchObject({ outcome: 'unverified', failures: [{ cleared: true }] });
    expect(run).toHaveBeenCalledTimes(1);
  });

  test('that ran but returned nonsense is settled on retry, not run again', async () => {
    const flow = paying({ run: () => 5 }, chain(['pay']));
    expect((await flow.work()).error.code).toBe('invalid_output');
    expect(flow.apply({ type: 'retry' }).start).toEqual([]);
    expect(flow.run.waitingFor).toMatchObject([{ type: 'settlement' }]);
  });

  test('that hangs in a cancelled run can be settled in the end', () => {
    const flow = paying();
    flow.apply({ type: 'cancel' });
    flow.pass('10m');
    flow.apply({ type: 'settle', applied: false });
    expect(flow.run).toMatchObject({ outcome: 'incomplete', failures: [] });
  });
});

describe('cancel', () => {
  const compensating = (undo = anyStep()) => {
    const states = {
      ...chain(['work']).states,
      undo: {
        invoke: {
          src: 'undo',
          onDone: 'done',
          onError: { guard: failedWith('invalid_input'), target: 'done' },
        },
      },
    };
    return drive(
      machine({ initial: 'work', states, on: { 'keelson.cancel': '.undo' } }, { work: anyStep(), undo }),
    );
  };

  test('aborts steps, closes approvals, and is never a success', () => {
    const flow = drive(
      machine(
        { type: 'parallel', states: { a: chain(['work']), b: chain(['review']) } },
        { work: anyStep(), review: review() },
      ),
      refund,
    );
    const change = flow.apply({ type: 'cancel', by: 'ops', reason: 'duplicate' });
    expect([change.stop.length, change.closed.length]).toEqual([1, 1]);
    expect(flow.run).toMatchObject({
      outcome: 'incomplete',
      ending: 'stopped',
      error: refusal('cancelled', 'by ops: duplicate'),
    });
    expect(flow.apply({ type: 'cancel' }).log).toEqual([]);
    expect(() => flow.apply({ type: 'retry' })).toThrow(refusal('not_retryable'));
  });

  test('lets the chart compensate, unless forced', async () => {
    const flow = compensating();
    flow.apply({ type: 'cancel' });
    expect(flow.tasks('undo')).toHaveLength(1);
    expect(await flow.work()).toMatchObject({
      state: 'done',
      outcome: 'incomplete',
      error: { code: 'cancelled' },
    });
    const forced = compensating();
    forced.apply({ type: 'cancel', force: true });
    expect(forced.run).toMatchObject({ status: 'done', state: 'work' });
  });

  test('shows a compensation that failed, which can be retried', async () => {
    const flow = compensating(throwing());
    flow.apply({ type: 'cancel' });
    expect(await flow.work()).toMatchObject({
      outcome: 'incomplete',
      error: { code: 'step_failed', state: 'undo' },
      retryable: true,
    });
  });

  test('of a finished run is refused', async () => {
    const flow = compensating();
    await flow.work();
    expect(() => flow.apply({ type: 'cancel' })).toThrow(refusal('run_done'));
  });
});
