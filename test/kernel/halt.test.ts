import { effect } from 'keelson';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { anyStep, chain, drive } from '../support/kernel.ts';

const HALT = { type: 'halt', failure: { code: 'state_too_large', message: 'Too large.' } };
const caught = (step, extra = {}) =>
  drive(
    createMachine(
      { id: 'test', ...chain(['step'], { step: { onError: 'done' } }), ...extra },
      { actors: { step } },
    ),
  );

describe('a halt', () => {
  test('fails the run past any onError, and aborts its steps', () => {
    const flow = caught(anyStep());
    const [task] = flow.tasks();
    expect(flow.apply(HALT).stop).toEqual([task.id]);
    expect(flow.run).toMatchObject({
      outcome: 'failed',
      retryable: false,
      error: { code: 'state_too_large', state: 'step' },
    });
    expect(flow.apply(HALT).log).toEqual([]);
  });

  test('fires no timer that is due', () => {
    const flow = caught(anyStep(), { after: { 10: '.done' } });
    flow.sleep(20);
    flow.apply(HALT);
    expect(flow.run).toMatchObject({ outcome: 'failed', state: 'step' });
  });

  test('waits for an effect in flight, and records its result', async () => {
    const flow = caught(effect({ input: z.any(), output: z.string(), run: () => 'receipt' }));
    flow.apply(HALT);
    expect(flow.run).toMatchObject({ status: 'running', error: { code: 'state_too_large' } });
    expect(await flow.work()).toMatchObject({ outcome: 'failed', failures: [{ code: 'effect_abandoned' }] });
  });
});
