import { randomBytes } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { keelson, oneStep, project, suggested, write } from './cli.ts';

const FORMAT_1 = new URL('../formats/1/runs.db', import.meta.url);
const REVIEW = "approval({ input: z.any(), count: 2, eligible: ({ roles }) => roles.includes('finance') })";
const ORDER = `import { workflow } from 'keelson';
import { createMachine } from 'xstate';
export default workflow({ name: 'order', labels: ({ id }) => ['order:' + id], concurrency: { key: ({ id }) => id, limit: 1 },
  machine: createMachine({ context: ({ input }) => input, initial: 'unpaid', states: { unpaid: { on: { PAID: 'paid' } }, paid: { type: 'final' } } }) });`;
const FLAKY = "code({ input: z.any(), output: z.any(), run: () => { throw new Error('Down.'); } })";

const files = {
  'machines/review.ts': oneStep('review', REVIEW),
  'machines/order.ts': ORDER,
  'machines/flaky.ts': oneStep('flaky', FLAKY),
};
const statuses = async (filter) =>
  (await keelson(`runs ${filter} --json`)).json.items.map(({ status }) => status);

test('two people sign, and the first is told that it is not approved yet', async () => {
  project(files);
  await keelson('run review --input 5 --tenant acme --key k --label invoice:7');
  expect((await keelson('runs --label invoice:7 --tenant acme')).stdout).toMatch(/review@acme:k.*invoice:7/);
  expect((await keelson('approve review@acme:k --by eve')).stderr).toContain('not_eligible');
  const first = await keelson('approve review@acme:k --by ann --role finance');
  expect(first).toMatchObject({
    status: 4,
    stderr: expect.stringContaining('1 of 2. It is not approved yet'),
  });
  const inbox = async (name) =>
    (await keelson(`approvals --for ${name} --role finance --search invoice --count --json`)).json.total;
  expect([await inbox('ann'), await inbox('bob')]).toEqual([0, 1]);
  expect((await keelson('approve review@acme:k --by bob --role finance')).status).toBe(0);
  expect((await keelson('show review@acme:k')).stdout).toMatch(
    /signed by ann, 1 of 2[^]*approved by ann and bob/,
  );
});

test('an edited value is approved only by its own id', async () => {
  const review = "approval({ input: z.object({ amount: z.number() }), count: 2, editable: ['amount'] })";
  project({ 'machines/review.ts': oneStep('review', review) });
  await keelson('run review --input \'{"amount":5}\' --key k');
  const { open } = (await keelson('approve review:k --by ann -F amount=9 --json')).json;
  expect((await keelson('approve review:k --by bob')).stderr).toContain('A signer has changed amount');
  expect((await keelson(`approve ${open.id} --by bob`)).status).toBe(0);
});

test('an amount that can be read in two ways is not signed', async () => {
  const count = '({ amount }) => (amount > 1000 ? 2 : 1)';
  const review = `approval({ input: z.object({ amount: z.number() }), count: ${count}, editable: ['amount'] })`;
  const read =
    'code({ input: z.any(), output: z.object({ amount: z.number() }), run: () => ({ amount: 1 }) })';
  project({ 'machines/review.ts': oneStep('review', review), 'machines/read.ts': oneStep('read', read) });
  await keelson('run review --input \'{"amount":1300}\' --key k');
  await keelson('run read --key k');
  for (const command of ['approve review:k --by ann', 'fork read:k working'])
    expect(await keelson(`${command} -F amount=1.250`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Write 1250 or 1.25.'),
    });
  expect((await keelson('approvals --json')).json.items).toMatchObject([
    { input: { amount: 1300 }, signedBy: [] },
  ]);
});

test('a run whose effect another has applied points to that run, and not to a retry', async () => {
  const pay = "effect({ input: z.any(), output: z.void(), once: () => 'invoice', run: () => {} })";
  project({ 'machines/pay.ts': oneStep('pay', pay) });
  const { id } = (await keelson('run pay --json')).json;
  const { stdout } = await keelson('run pay');
  expect([suggested(stdout, 'show'), stdout.includes('keelson retry')]).toEqual([
    `keelson show ${id}`,
    false,
  ]);
});

test('an event is delivered or held, and a run in line says so', async () => {
  project(files);
  await keelson('run order -F id=a');
  const second = await keelson('run order -F id=a --key second');
  expect(second).toMatchObject({ status: 4, stdout: expect.stringContaining('its turn') });
  expect((await keelson('deliver order PAID --label order:a')).stderr).toContain('ambiguous');
  expect((await keelson('deliver order PAID --label order:b --hold 1h')).status).toBe(4);
  expect((await keelson('run order -F id=b')).status).toBe(0);
  await keelson('run order -F id=c');
  expect((await keelson('deliver order PAID --label order:c --json')).json).toMatchObject({ state: 'paid' });
});

test('cancel --all and retry --all count first, and act on what matches', async () => {
  project(files);
  for (const [id, tenant] of [
    ['a', 'acme'],
    ['b', 'acme'],
    ['c', 'other'],
  ])
    await keelson(`run order -F id=${id} --tenant ${tenant}`);
  await keelson('run flaky');
  const unasked = await keelson('cancel --all --tenant acme');
  expect(unasked).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Found 2 runs to cancel, and changed nothing'),
  });
  expect((await keelson('cancel --all --tenant acme', { columns: 80, stdin: 'n\n' })).status).toBe(2);
  expect(await statuses('--workflow order')).toEqual(['waiting', 'waiting', 'waiting']);

  const asked = await keelson('cancel --all --tenant acme --rate 1000', { columns: 80, stdin: 'y\n' });
  expect(asked).toMatchObject({ status: 0, stdout: expect.stringContaining('Cancelled 2 of 2 runs') });
  expect(await statuses('--workflow order')).toEqual(['waiting', 'done', 'done']);
  expect((await keelson('retry --all --yes --json')).json).toMatchObject({ matched: 1, skipped: [] });
  expect(await statuses('--workflow flaky')).toEqual(['running']);
});

test.each([
  ['cancel --all --yes --workflow ordr', 'Did you mean order'],
  ['cancel --all --yes --state unpayd', 'Did you mean unpaid'],
  ['cancel --all --yes --tenant acm', 'No run at all has the tenant'],
  ['cancel --all --yes --label ordr:a', 'No run at all has the label'],
  ['cancel --all --yes --tennant acme', 'Unknown option'],
  ["cancel --all --yes --tenant ''", 'A tenant is'],
  ['cancel --all --yes --status waiting --status running', 'only once'],
  ['cancel --all --yes order:k', 'not both'],
  ['cancel order:k --tenant acme', 'goes with --all'],
  ['cancel', 'Give a run'],
])('%s is refused', async (line, message) => {
  project(files);
  await keelson('run order -F id=a --key k');
  expect(await keelson(line)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(await statuses('')).toEqual(['waiting']);
});

test('one command encrypts a database, whose key may then be in the environment or in the config', async () => {
  project(files);
  const key = randomBytes(32).toString('base64');
  await keelson('run review --input \'"the-private-iban"\' --key k');
  expect((await keelson('encrypt')).stderr).toContain('openssl rand');
  vi.stubEnv('KEELSON_KEYS', key);
  expect((await keelson('encrypt')).stdout).toContain('needs only the first key');
  expect(readFileSync('.keelson/keelson.db', 'latin1')).not.toContain('the-private-iban');
  vi.stubEnv('KEELSON_KEYS', undefined);
  expect(await keelson('show review:k')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('wrong_key'),
  });
  write({ 'keelson.config.ts': `export default { encryption: { keys: ['${key}'] } };` });
  expect((await keelson('show review:k')).stdout).toContain('the-private-iban');
});

test('commands that only read leave a database of format 1 as it is', async () => {
  project(files);
  copyFileSync(FORMAT_1, 'old.db');
  for (const line of ['runs', 'approvals --count', 'show approval:k', 'schedules'])
    expect(await keelson(`${line} --db old.db`), line).not.toMatchObject({
      stderr: expect.stringContaining('Error'),
    });
  await keelson('check --db old.db');
  expect((await keelson('cancel --all --db old.db')).stderr).toContain('changed nothing');
  expect((await keelson('runs --label x --db old.db')).stderr).toContain('storage format 1');
  expect(readFileSync('old.db').equals(readFileSync(FORMAT_1))).toBe(true);
});

test('the commands that are suggested for a turn and for an edit work on another folder and database', async () => {
  const review = "approval({ input: z.object({ amount: z.number() }), count: 2, editable: ['amount'] })";
  project({ 'flows/order.ts': ORDER, 'flows/review.ts': oneStep('review', review) });
  const where = '--machines flows --db runs.db';
  await keelson(`run order -F id=a ${where}`);
  const second = await keelson(`run order -F id=a ${where}`);
  expect(
    await keelson(suggested(second.stdout, 'worker'), { interrupt: AbortSignal.abort(), columns: 80 }),
  ).toMatchObject({
    status: 0,
    stdout: 'Working on order\n',
  });

  await keelson(`run review -F amount=5 --key k ${where}`);
  await keelson(`approve review:k --by ann -F amount=9 ${where}`);
  const { stderr } = await keelson(`approve review:k --by bob ${where}`);
  expect((await keelson(suggested(stderr, 'approvals').split('`')[0])).stdout).toContain('amount: 9');
});

test('show --test refuses a run in line, and warns of one that was retried', async () => {
  project(files);
  for (const key of ['first', 'second']) await keelson(`run order -F id=a --key ${key}`);
  expect((await keelson('show order:first --test')).stderr).not.toContain('may not pass');
  expect(await keelson('show order:second --test')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('waits for its turn'),
  });
  await keelson('run flaky --key k');
  await keelson('retry flaky:k');
  expect(await keelson('show flaky:k --test')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('The run was retried'),
  });
});
