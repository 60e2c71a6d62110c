import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { effect } from 'keelson';
import { wakeAt } from '../../src/kernel/time.ts';
import { anyStep, chain, drive, START } from '../support/kernel.ts';

const paying = (options, state = {}) => {
  const { initial, states } = chain(['pay']);
  const pay = effect({ input: z.any(), output: z.string(), run: () => 'receipt', ...options });
  return createMachine(
    { id: 'test', initial, states: { ...states, pay: { ...states.pay, ...state } } },
    { actors: { pay } },
  );
};

test('an idempotent effect that a crash cut off is seen through, though its state is left at once', async () => {
  const flow = drive(paying({ idempotent: true }, { after: { '1m': 'done' } }));
  flow.sleep('1h');
  flow.crash();
  expect(flow.run).toMatchObject({ status: 'running', state: 'done' });
  expect(await flow.work()).toMatchObject({ outcome: 'partial', failures: [{ code: 'effect_abandoned' }] });
});

test('the result of an attempt that was settled as not applied is still logged', () => {
  const flow = drive(paying({ timeout: '1s' }));
  const [first] = flow.tasks();
  flow.pass('1s');
  flow.apply({ type: 'settle', applied: false });
  flow.apply({ type: 'result', task: first.id, result: { type: 'value', value: 'after all' } });
  expect(flow.entries('effect.late')).toMatchObject([{ output: 'after all' }]);
  expect(flow.run.state).toBe('pay');
});

test('an effect that times out before it was begun is not doubted, and has its time again', async () => {
  const flow = drive(paying({ timeout: '1s' }));
  flow.sleep('1s');
  flow.apply({ type: 'tick' }, { started: [] });
  expect(wakeAt(flow.state)).toBe(START + 2000);
  expect(await flow.work()).toMatchObject({ outcome: 'unverified', failures: [] });
  expect(flow.entries('effect.uncertain')).toEqual([]);
});

test('the effect of a cancelled run that turns out not to have begun never does', () => {
  const flow = drive(paying({ timeout: '1s' }));
  flow.apply({ type: 'cancel', force: true });
  flow.sleep('1s');
  flow.apply({ type: 'tick' }, { started: [] });
  expect(flow.run).toMatchObject({ status: 'done', error: { code: 'cancelled' }, retryable: false });
  expect(flow.tasks()).toEqual([]);
});

test('a delay counts from when its input was applied, so one computed from the clock is never early', () => {
  const states = { idle: { on: { GO: 'waiting' } }, waiting: { after: { due: 'idle' } } };
  const flow = drive(createMachine({ id: 'test', initial: 'idle', states }, { delays: { due: () => 600 } }));
  flow.apply({ type: 'event', event: { type: 'GO' } }, { appliedAt: START + 400 });
  expect(flow.run.waitingFor).toMatchObject([{ at: new Date(START + 1000).toISOString() }]);
});

test('a result that comes after its timeout was due is dropped, and the timeout stands', async () => {
  const slow = anyStep(() => 1, { timeout: '1s' });
  const flow = drive(createMachine({ id: 'test', ...chain(['slow']) }, { actors: { slow } }));
  flow.sleep('2s');
  await flow.finish();
  expect(flow.run).toMatchObject({ error: { code: 'step_timeout' }, budget: { used: { time: 2000 } } });
});
