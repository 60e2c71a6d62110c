import { describe, expect, test } from 'vitest';
import { advance } from '../../src/kernel/advance.ts';
import { openClaims } from '../../src/kernel/claims.ts';
import { isWorking } from '../../src/kernel/view.ts';
import { flow } from '../support/engine-flows.ts';
import { modelStep, PRICES, START } from '../support/kernel.ts';

const DAY = 86_400_000;

describe('a call that has heard its grant under one limit, and is refused under another', () => {
  const workflow = flow({ call: modelStep() });
  const monthly = { usd: 9, per: 'month', by: 'tenant' };
  const daily = { usd: 1, per: 'day' };

  function refusedThen({ now = START, spend }) {
    const env = { now: START, prices: PRICES, queues: true, shared: { spend: [monthly, daily] } };
    const answering = ({ run }, answer, later = {}) => {
      const answers = openClaims(run).map(({ id }) => ({ id, answer, used: 1e9, usedBy: 'other' }));
      return advance(workflow, run, { type: 'answers', answers }, { ...env, ...later });
    };
    const started = advance(workflow, undefined, { type: 'start', id: 'run', input: null }, env);
    return answering(answering(started, 'granted'), 'refused', { now, shared: { spend } });
  }

  test.each([
    ['on the next day', { now: START + DAY, spend: [monthly, daily] }, { day: '2030-01-02', limit: 1e9 }],
    ['under a higher limit', { spend: [monthly, { ...daily, usd: 2 }] }, { day: '2030-01-01', limit: 2e9 }],
  ])('keeps the grant and asks again, if it hears of that %s', (_, later, { day, limit }) => {
    const { run, claims } = refusedThen(later);
    const asked = { quota: expect.stringContaining(day), limit };
    expect(claims).toMatchObject([{ type: 'release' }, { type: 'ask', ...asked }]);
    expect(openClaims(run)).toMatchObject([asked]);
  });

  test('goes on if that limit is gone', () => {
    expect(isWorking(refusedThen({ spend: [monthly] }).run)).toBe(true);
  });

  test('stops its run if the refusal still stands', () => {
    expect(refusedThen({ spend: [monthly, daily] }).run.stopped.error.details).toEqual({ limit: 'spend' });
  });
});
