import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { client, scratch } from './harness.ts';

const path = (relative: string) => join(import.meta.dirname, relative);

async function server(folder: string) {
  const args = ['serve', path('fixtures'), '--port', '0', '--db', join(folder, 'runs.db')];
  const child = spawn(process.execPath, [path('../../dist/src/cli/main.js'), ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH },
  });
  const exited = once(child, 'exit');
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  const url = await new Promise((resolve, reject) => {
    const read = (chunk) => {
      const [found] = /http:\/\/127\.0\.0\.1:\d+/.exec((output += chunk)) ?? [];
      if (found) resolve(found);
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    void exited.then(() => reject(new Error(output)));
  });
  return { child, exited, ...client(url) };
}

it('runs two servers on one database', async () => {
  const folder = scratch();
  const [one, two] = await Promise.all([server(folder), server(folder)]);

  // Twenty different decisions race: one wins, and the payment is made once.
  const ledger = join(folder, 'ledger');
  const run = await one.start('payout', { amount: 100, ledger });
  const replies = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      [one, two][index % 2].post(`/v1/approvals/${run.waitingFor[0].id}?wait=30`, {
        decision: 'approve',
        value: { amount: index + 1 },
      }),
    ),
  );
  const winner = replies.findIndex(({ status }) => status === 200);
  expect(
    replies.filter(({ status, body }) => status === 409 && body.code === 'approval_closed'),
  ).toHaveLength(19);
  expect(replies[winner].body).toMatchObject({ outcome: 'verified', output: { amount: winner + 1 } });
  expect(readFileSync(ledger, 'utf8')).toBe(`${winner + 1}\n`);

  // Twenty starts with one key race: there is one run.
  const starts = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      [one, two][index % 2].start('notes', undefined, { 'Idempotency-Key': 'k' }),
    ),
  );
  const { id } = starts[0];
  expect(starts.filter((each) => each.id === id)).toHaveLength(20);

  // A client drops and comes back, always to the server that is not doing the work: each entry comes once.
  const seen = [];
  for (const [index, event] of [
    { type: 'add', text: 'a' },
    { type: 'add', text: 'b' },
    { type: 'close' },
  ].entries()) {
    const [reader, worker] = index % 2 ? [one, two] : [two, one];
    const events = await reader.stream(`/v1/runs/${id}/log`, { 'Last-Event-ID': seen.at(-1)?.id ?? '0' });
    await worker.post(`/v1/runs/${id}/events`, event);
    seen.push(
      ...(await events.until(({ data }) => data?.type === (event.text ? 'event.received' : 'run.ended'))),
    );
    await events.drop();
  }
  expect(seen.filter(({ id }) => id).map(({ data }) => data)).toEqual(
    (await one.get(`/v1/runs/${id}/log`)).body.items,
  );

  // SIGTERM comes in the middle of an effect: it finishes, and the other server finds the run done.
  const signals = { started: join(folder, 'started'), finish: join(folder, 'finish') };
  const slow = (await one.post('/v1/workflows/slow/runs', { input: signals })).body;
  const watching = await one.stream(`/v1/runs/${slow.id}/log`);
  await vi.waitUntil(() => existsSync(signals.started), { timeout: 30_000 });
  one.child.kill('SIGTERM');
  await watching.rest();
  writeFileSync(signals.finish, '');
  expect(await one.exited).toEqual([0, null]);
  expect((await two.get(`/v1/runs/${slow.id}?wait=30`)).body).toMatchObject({
    status: 'done',
    state: 'done',
    waitingFor: [],
  });
});
