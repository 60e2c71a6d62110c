import { Context } from '@temporalio/activity';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withHeartbeat } from '../../../src/engine/temporal/heartbeats.ts';
import { gate } from '../../support/engine-flows.ts';

test.for([
  ['a step', false, 4500],
  ['an effect', true, 3000],
])('%s sends heartbeats until it ends', async ([, effect, interval]) => {
  vi.useFakeTimers();
  const heartbeat = vi.fn();
  const current = vi
    .spyOn(Context, 'current')
    .mockReturnValue({ heartbeat, info: { heartbeatTimeoutMs: 9000 } });
  onTestFinished(() => (current.mockRestore(), void vi.useRealTimers()));
  const work = gate();
  const working = withHeartbeat(() => work.opened, effect);
  const beatsAfter = (ms) => (vi.advanceTimersByTime(ms), heartbeat.mock.calls.length);
  expect([interval - 1, 1, interval].map(beatsAfter)).toEqual([0, 1, 2]);
  work.open();
  await working;
  expect(beatsAfter(9000)).toBe(2);
});
