import { Script } from 'node:vm';
import { code, workflow } from 'keelson';
import { createApp } from 'keelson/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import * as values from '../../src/check/summary/values.ts';
import { explore } from '../../src/explore/explore.ts';
import { walk } from '../../src/explore/walk.ts';
import { testEngine } from '../server/harness.ts';

const EMAIL = /^([a-z0-9]+[._ ]?)+@[a-z]+\.[a-z]+$/;

function mailing(to, guard = () => true) {
  const find = code({ input: z.any(), output: z.object({ to }), run: () => ({ to: 'ada@example.com' }) });
  const machine = setup({ actors: { find } }).createMachine({
    initial: 'finding',
    states: {
      finding: { invoke: { src: 'find', onDone: [{ guard, target: 'sent' }] } },
      sent: { type: 'final' },
    },
  });
  return workflow({ name: 'mailing', machine });
}

test.each([
  ['a pattern', z.string().max(254).regex(EMAIL)],
  [
    'a refinement',
    z
      .email()
      .max(254)
      .refine((text) => EMAIL.test(text)),
  ],
  [
    'a refinement of the whole',
    z.object({ address: z.string().max(254) }).refine(({ address }) => EMAIL.test(address) || true),
  ],
])('a sample on which %s never ends is left out', (_, to) => {
  const { transitions, findings, cut } = explore(mailing(to));
  expect([transitions.missed, findings, cut]).toEqual([[], [], null]);
});

test('a guard that never ends is a finding, and the server goes on', async () => {
  const stuck = mailing(z.string().max(254), ({ event }) => EMAIL.test(event.output.to));
  const app = createApp((await testEngine({ workflows: [stuck] })).engine);
  const get = async (path) => (await app.request(`http://localhost/v1/workflows/mailing${path}`)).json();
  expect((await get('')).findings).toContainEqual(
    expect.objectContaining({
      rule: 'chart-throws',
      severity: 'error',
      state: 'finding',
      message: expect.stringMatching(/did not return within \ds, on "finding succeeds/),
    }),
  );
  expect(await get('/paths')).toMatchObject({ paths: [], cut: expect.stringContaining('did not return') });
});

test('a search that the machine held up begins again, with the same result', () => {
  const expected = explore(mailing(z.boolean())).transitions;
  const timeout = Object.assign(new Error('timed out'), { code: 'ERR_SCRIPT_EXECUTION_TIMEOUT' });
  const stalled = vi.spyOn(Script.prototype, 'runInContext').mockImplementationOnce(() => {
    throw timeout;
  });
  onTestFinished(() => stalled.mockRestore());
  expect(explore(mailing(z.boolean())).transitions).toEqual(expected);
});

test('the proof of data flow is not on the clock, since a large chart makes it slow', () => {
  const flow = mailing(z.boolean());
  const timed = vi.spyOn(Script.prototype, 'runInContext');
  const timedBefore = [];
  const proving = vi.spyOn(values, 'summarizeValues').mockImplementationOnce(() => {
    timedBefore.push(timed.mock.calls.length);
    return [];
  });
  onTestFinished(() => [timed, proving].forEach((spy) => spy.mockRestore()));
  explore(flow);
  expect(timedBefore).toEqual([0]);
});

test('a walk is refused if a guard never ends, and for a minute the server tries no other', async () => {
  // oxlint-disable-next-line unbound-method
  const { runInContext } = Script.prototype;
  const sooner = vi.spyOn(Script.prototype, 'runInContext').mockImplementation(function (context) {
    return runInContext.call(this, context, { timeout: 100 });
  });
  onTestFinished(() => sooner.mockRestore());
  const endless = () => {
    for (;;);
  };
  const stuck = mailing(z.boolean(), endless);
  expect(() => walk(stuck)).toThrow(/did not return/);

  const app = createApp((await testEngine({ workflows: [stuck] })).engine);
  const post = async () => {
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{}' };
    return (await (await app.request('http://localhost/v1/workflows/mailing/walk', init)).json()).detail;
  };
  const hangs = () => sooner.mock.results.filter(({ type }) => type === 'throw').length;
  sooner.mockClear();
  expect(await Promise.all([post(), post(), post()])).toEqual(
    Array(3).fill(expect.stringContaining('did not return')),
  );
  expect(hangs()).toBe(1);
  const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 61_000);
  onTestFinished(() => later.mockRestore());
  await post();
  expect(hangs()).toBe(2);
});
