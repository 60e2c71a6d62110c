import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { keelson, oneStep, project, suggested, write } from './cli.ts';
import { REFUND } from './fixtures.ts';

async function desk(...texts) {
  project({ 'machines/refund.ts': REFUND });
  for (const [index, text] of texts.entries())
    await keelson(['run', 'refund', '--offline', '--key', `T${index}`, '-F', 'id=T', '-F', `text=${text}`]);
}

test('backtest groups the runs by where they first differ, and leaves the database as it was', async () => {
  await desk('Refund 5', 'Refund 6', 'Refund 15', 'Refund 45', 'Hello');
  const before = readFileSync('.keelson/keelson.db');
  expect(await keelson('backtest --strict --since 7d')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('5 runs: 5 same'),
  });

  write({
    'next/refund.ts': REFUND.replace('amount < 20', 'amount < 1').replace(
      'amount > 0',
      'amount > 0 && event.output.amount < 40',
    ),
  });
  const { status, stdout } = await keelson('backtest next');
  expect(status).toBe(1);
  expect(stdout).toContain(
    '3 runs changed in reviewing\n  Then: approved automatically. Now: goes to a person.',
  );
  expect(stdout).toContain('1 run changed in triaging\n  Then: reviewing. Now: noRefund.');
  expect((await keelson('backtest next --json --limit 2')).json).toMatchObject({
    runs: 2,
    same: 1,
    changed: [{ state: 'triaging' }],
  });
  expect(await keelson('backtest --strict --tenant nobody')).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('nothing was tested'),
  });
  expect(await keelson('backtest --live pay')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('it has an effect'),
  });
  expect(readFileSync('.keelson/keelson.db').equals(before)).toBe(true);
});

test('fork takes an output by its fields, and show says what was done in the source', async () => {
  await desk('Hello', 'Refund 5');
  const forked = await keelson('fork refund:T0 triaging -F wantsRefund=true -F amount=30 --key again');
  expect(forked.status).toBe(4);
  expect((await keelson(suggested(forked.stdout, 'approve'))).stdout).toContain('verified');
  const refused = await keelson('fork refund:T1 paying');
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining('--repeat-effects')]);

  const again = await keelson('fork refund:again paying --repeat-effects --key third');
  expect(again.stderr).toContain('The fork begins at reviewing');
  await keelson('fork refund:T1 reviewing --repeat-effects --key fourth');
  expect((await keelson('show refund:fourth')).stdout).toMatch(/triaging.*reused from the source/);
  const { stdout } = await keelson('show refund:third');
  expect(stdout).toMatch(/fork of \w+[^]*given by hand[^]*was not done again[^]*asked a person/);
});

test('stats prints states, transitions and edits', async () => {
  await desk('Refund 5', 'Refund 45', 'Refund 50', 'Hello');
  await keelson('approve refund:T1 -F amount=40');
  await keelson('reject refund:T2');
  const { stdout } = await keelson('stats refund');
  expect(stdout).toMatch(/^reviewing +3 +1 \(33%\)/m);
  expect(stdout).toMatch(/^triaging +done +noRefund +1$/m);
  expect(stdout).toMatch(/^reviewing +1 +1 +1 \(50%\) +amount 1 \(100%\)$/m);
  expect((await keelson('stats refnud')).stderr).toContain('No runs of "refnud"');
});

test('show suggests no replay that replay refuses', async () => {
  const tools = `{ save: tool({ description: 'Saves', input: z.object({}), writes: true, run: () => 1 }) }`;
  const step = `agent({ input: z.any(), output: z.object({}), model: 'claude-haiku-5-5', prompt: () => 'Go', allowWrites: true, tools: ${tools} })`;
  project({ 'machines/writer.ts': `import { agent, tool } from 'keelson';\n${oneStep('writer', step)}` });
  await keelson('run writer --offline --key k');
  expect((await keelson('replay writer:k working')).stderr).toContain('tools that write');
  expect((await keelson('show writer:k')).stdout).not.toContain('keelson replay');
});
