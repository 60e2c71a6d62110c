import { expect, test } from 'vitest';
import { start } from './built.ts';
import { keelson, oneStep, project, write } from './cli.ts';
import { REFUND, SLOW } from './fixtures.ts';

async function startRun(url: string, name: string, body = '{"input":{}}') {
  const headers = { 'Content-Type': 'application/json' };
  const reply = await fetch(`${url}/v1/workflows/${name}/runs?wait=30`, { method: 'POST', headers, body });
  return (await reply.json()) as Record<string, unknown>;
}

test('--json is one value whatever a step prints, and the process ends whatever it leaves open', async () => {
  const noisy = `code({ input: z.any(), output: z.any(), run() {
    console.log('from a step'); process.stdout.write('raw'); setInterval(() => {}, 1000); return 'x'.repeat(200_000);
  } })`;
  project({ 'a.ts': `console.log('on load');\n${oneStep('a', noisy)}` });
  const { status, stdout, stderr } = await start('run', 'a.ts', '--key', 'k', '--json').ended;
  expect(JSON.parse(stdout).output).toHaveLength(200_000);
  expect({ status, stderr }).toEqual({ status: 0, stderr: 'on load\nfrom a step\nraw' });

  const reader = start('show', 'a:k', '--json');
  reader.child.stdout.destroy();
  expect(await reader.ended).toMatchObject({ status: 0, stderr: '' });
});

test("an error that escapes a step is reported with its place in the user's code", async () => {
  const run = "() => new Promise(() => void Promise.reject(new Error('forgot to await')))";
  project({ 'a.ts': oneStep('a', `code({ input: z.any(), output: z.any(), run: ${run} })`) });
  const { status, stdout } = await start('run', 'a.ts', '--json').ended;
  expect(JSON.parse(stdout).error.message).toContain('at a.ts:4: forgot to await');
  expect(status).toBe(1);
});

test('Ctrl-C saves the run and says how to go on', async () => {
  project({ 'flows/slow.ts': SLOW });
  const { child, said, ended } = start('run', 'flows/slow.ts');
  await said(/hanging/);
  child.kill('SIGINT');
  const [resume] = await said(/resume .*/);
  expect((await ended).status).toBe(130);
  write({ go: '' });
  expect((await keelson(`${resume} --json`)).json).toMatchObject({ status: 'done', output: 'went' });
});

test('serve prints its real URL, and on SIGTERM lets an effect finish', async () => {
  const effect = `effect({ input: z.any(), output: z.any(), run: () => new Promise((resolve) => {
    process.once('SIGUSR2', () => resolve('applied')); console.log('applying');
  }) })`;
  project({ 'machines/a.ts': oneStep('a', effect) });
  const { child, said, ended } = start('serve', '--port', '0');
  const [url] = await said(/http:\/\/127\.0\.0\.1:[1-9]\d*/);
  const waiting = startRun(url, 'a');
  await said(/applying/);
  child.kill('SIGTERM');
  const { id } = await waiting;
  child.kill('SIGUSR2');
  expect((await ended).status).toBe(0);
  expect((await keelson(`show ${String(id)} --json`)).json.output).toBe('applied');
});

test('dev goes offline, prints lines that work, reloads helpers and outlives a bad save', async () => {
  const step = 'code({ input: z.any(), output: z.any(), run: () => typed + plain })';
  project({
    'machines/refund.ts': REFUND,
    'machines/sum.ts': `import { typed } from '../lib/typed.ts';\nimport { plain } from '../lib/plain.mjs';\n${oneStep('sum', step)}`,
    'lib/typed.ts': 'export const typed = 1;',
    'lib/plain.mjs': 'export const plain = 10;',
  });
  const { child, said, ended } = start('dev', '--port', '0');
  const [url] = await said(/http:\S+/);
  await said(/ANTHROPIC_API_KEY is not set/);
  const [run] = await said(/run machines.*/);
  const [, body] = await said(/curl .* -d '(.*)'/);
  expect((await keelson(run)).status).toBe(4);
  expect(await startRun(url, 'refund', body)).toMatchObject({ state: 'reviewing', offline: true });

  write({ 'lib/plain.mjs': 'export const plain = 20;' });
  await said(/Reloaded/);
  write({ 'lib/typed.ts': 'export const typed = ;' });
  await said(/typed\.ts:1: Unexpected token/);
  expect((await startRun(url, 'sum')).output).toBe(21);
  write({ 'lib/typed.ts': 'export const typed = 2;' });
  await said(/Reloaded/);
  expect((await startRun(url, 'sum')).output).toBe(22);
  child.kill('SIGINT');
  expect((await ended).status).toBe(0);
});

test.each(['serve', 'dev'])("%s outlives a step's stray errors", async (command) => {
  const strays = `void Promise.reject(new Error('not awaited')); setTimeout(() => { throw new Error('in a timer'); });`;
  const apply = `() => new Promise((end) => { ${strays} process.once('SIGUSR2', () => end('applied')); })`;
  project({ 'machines/a.ts': oneStep('a', `effect({ input: z.any(), output: z.any(), run: ${apply} })`) });
  const { child, said } = start(command, '--port', '0');
  const [url] = await said(/http:\S+/);
  const run = startRun(url, 'a');
  await said(/not awaited/);
  await said(/a\.ts:\d+.*in a timer|in a timer.*a\.ts:\d+/s);
  child.kill('SIGUSR2');
  expect((await run).output).toBe('applied');
});
