import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { mockAnthropic } from '../support/mock-anthropic.ts';
import { tempDatabase } from './cluster.ts';

test('a process is killed during a model call, a timer, an approval and an effect', async () => {
  const api = await mockAnthropic([{ json: { ok: true }, fault: 'stall' }, { json: { ok: true } }]);
  onTestFinished(api.close);
  const path = tempDatabase();
  const worker = (role) => {
    const env = { ...process.env, ...api.env };
    const child = fork(new URL('victim.mjs', import.meta.url), [path, role], { env, execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  };

  const first = worker('first');
  await Promise.all([once(first, 'message'), api.request(0)]);
  first.send('die');
  expect(await once(first, 'exit')).toEqual([null, 'SIGKILL']);

  const second = worker('second');
  const [[[model, timer, approval, effect]], [status]] = await Promise.all([
    once(second, 'message'),
    once(second, 'exit'),
  ]);
  expect(model).toMatchObject({ outcome: 'unverified', usage: { modelCalls: 2 } });
  expect([timer.state, approval.outcome]).toEqual(['end', 'verified']);
  expect(effect.waitingFor).toMatchObject([{ type: 'settlement', step: 'pay' }]);
  expect(readFileSync(`${path}.paid`, 'utf8')).toBe('paid\n');
  // A closed engine leaves nothing that keeps its process alive.
  expect(status).toBe(0);
});
