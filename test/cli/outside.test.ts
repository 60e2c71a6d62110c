import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { mockAnthropic } from '../support/mock-anthropic.ts';
import { describePostgres, postgresUrl, sql } from '../support/postgres.ts';
import { keelson, project, suggested } from './cli.ts';
import { ORDER, REFUND } from './fixtures.ts';

test('with a key, a run goes through the SDK, reports its cost, and its model step is replayed', async () => {
  project({ 'machines/refund.ts': REFUND });
  const usage = { input: 1000, output: 100 };
  const mock = await mockAnthropic(
    [45, 54].map((amount) => ({ json: { wantsRefund: true, amount }, usage })),
  );
  onTestFinished(mock.close);
  for (const [name, value] of Object.entries(mock.env)) vi.stubEnv(name, value);

  const { stdout } = await keelson("run refund --key k -F id=1 -F 'text=My money back'");
  expect(stdout).toContain('1 model call · 1,000 tokens in, 100 out · $0.00015 of $0.10');
  const story = (await keelson('show refund:k --verbose')).stdout;
  expect(story).toMatch(/My money back[^]*✓ triaging +llm .* \$0\.00015 · 1,100 tokens · claude-haiku-5-5/);
  expect(story).not.toContain(mock.env.ANTHROPIC_API_KEY);
  expect((await keelson('replay refund:k triaging --json')).json.changes).toEqual([
    { path: 'output.amount', before: 45, after: 54 },
  ]);
  expect(mock.rejected).toEqual([]);
});

describePostgres('the command line on Postgres', () => {
  test('reads no empty database, and runs, checks and finishes a run', async () => {
    project({ 'machines/order.ts': ORDER });
    const name = `cli_${randomUUID().replaceAll('-', '')}`;
    await sql(`CREATE DATABASE ${name}`);
    onTestFinished(async () => {
      await sql(`DROP DATABASE ${name} WITH (FORCE)`);
    });
    const url = new URL(postgresUrl);
    url.pathname = `/${name}`;
    vi.stubEnv('KEELSON_DB', url.href);

    for (const line of ['check --db', 'runs', 'show x']) {
      expect(await keelson(line), line).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(/none\s+of\s+Keelson's\s+tables/),
      });
    }
    expect(await sql("SELECT FROM pg_namespace WHERE nspname = 'keelson'", [], url.href)).toEqual([]);

    const { stdout } = await keelson('run order --key k');
    expect(suggested(stdout, 'send')).toContain('--db');
    expect((await keelson('check --db --json')).json.runs).toMatchObject([{ verdict: 'fits' }]);
    expect((await keelson('send order:k PAID -F amount=5')).status).toBe(0);
    expect((await keelson('runs --json')).json.items).toMatchObject([{ state: 'paid' }]);
  });
});
