import { existsSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { stripVTControlCharacters } from 'node:util';
import stringWidth from 'fast-string-width';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { keelson, oneStep, project, suggested, write } from './cli.ts';
import { ORDER, READER, REFUND, SLOW, WIRE } from './fixtures.ts';

const START = "run refund --offline --key T-1 -F id=007 -F 'text=Please refund 45 dollars'";

beforeEach(() => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  return () => log.mockRestore();
});

describe('a run that waits for approval', () => {
  beforeEach(() => void project({ 'machines/refund.ts': REFUND }));

  test('is approved with a change, and tells its story', async () => {
    const started = await keelson(`${START} --json`);
    expect(started).toMatchObject({
      status: 4,
      json: { state: 'reviewing', input: { id: '007' }, offline: true },
    });
    const { items } = (await keelson('approvals --omit --json')).json;
    expect(items).toMatchObject([{ runId: started.json.id }]);
    expect((await keelson(`approvals ${items[0].id} --json`)).json).toEqual(items[0]);
    expect((await keelson(`approvals ${items[0].id}`)).stdout).toMatch(/^Approval .*\nValue /s);

    const approved = await keelson(
      "approve refund:T-1 -F amount=40 --comment 'Less postage' --by ann --json",
    );
    expect(approved).toMatchObject({
      status: 0,
      json: { outcome: 'verified', context: { amount: 40 }, evidence: [{ by: 'ann' }] },
    });

    const { status, stdout } = await keelson('show refund:T-1');
    expect(status).toBe(0);
    const story = [
      `started by ${userInfo().username}, offline`,
      '✓ triaging',
      'approved by ann',
      'Less postage',
      'changed amount: 45 → 40',
      '✓ paying',
    ];
    expect(stdout).toMatch(new RegExp([...story, 'verified', 'Ended by +a check'].join('[^]*')));
    expect((await keelson('show refund:T-1 --verbose')).stdout).toContain('wantsRefund: true');
    expect((await keelson('diagram --run refund:T-1 --format mermaid')).stdout).toContain('✓');
  });

  test('is continued by its key, never started twice, and can be rejected once', async () => {
    const { id } = (await keelson(`${START} --json`)).json;
    expect(await keelson('run refund --key T-1 --json')).toMatchObject({ status: 4, json: { id } });
    expect((await keelson(`${START} --json`)).json.id).toBe(id);
    expect((await keelson('run refund --key T-1 -F id=8 -F text=x --json')).json.error.code).toBe(
      'key_reused',
    );
    expect(await keelson(`reject ${id} --json`)).toMatchObject({ status: 1, json: { state: 'declined' } });
    expect((await keelson(`approve ${id}`)).stderr).toContain(
      'no open approval: it ended failed in declined',
    );
  });

  test('tells whoever decides second whose decision counted', async () => {
    const [{ id }] = (await keelson(`${START} --json`)).json.waitingFor;
    const first = await keelson(`approve ${id} --by ann --comment 'Looks right'`);
    expect(first).toMatchObject({ status: 0, stderr: '' });
    const byAnn =
      /ann has already approved \S+, at 20\S+, with the value .*"amount":45.* and the comment "Looks right"/;

    const repeat = await keelson(`approve ${id} --by bob --comment 'Me too' --json`);
    expect(repeat).toMatchObject({ status: 0, json: { outcome: 'verified', approval: { by: 'ann' } } });
    expect(repeat.stderr).toMatch(byAnn);
    for (const line of [`reject ${id}`, 'approve refund:T-1']) {
      const { status, json } = await keelson(`${line} --json`);
      expect(status).toBe(2);
      expect(json.error).toMatchObject({ message: expect.stringMatching(byAnn), details: { id, by: 'ann' } });
    }
    expect((await keelson('show refund:T-1')).stdout).toMatch(/approved again by bob.*\n +Me too/);
  });

  test('is followed until another command ends it', async () => {
    await keelson(START);
    let approving: Promise<unknown> | undefined;
    const onOutput = () => void (approving ??= keelson('approve refund:T-1'));
    const { status, stdout } = await keelson('show refund:T-1 --follow', { onOutput });
    await approving;
    expect(status).toBe(0);
    expect(stdout.match(/[✓?] \w+/g)).toEqual(['✓ triaging', '? reviewing', '✓ reviewing', '✓ paying']);
  });

  test.each([
    ['run refund -F id=1 -F text=x', 'missing_api_key', '--offline'],
    ['run refund --offline', 'invalid_input', 'text'],
    ["run refund --offline --input '{id:1}'", 'invalid_json', 'line 1, column 2'],
    ['run refund --offline -F id=1 -F text=x --db machines', 'store_unavailable', 'machines'],
    ['run refund --offline -F id=1 -F text=x --db mysql://db', 'invalid_config', 'postgres://'],
    ['serve', 'missing_api_key', '--offline'],
    ['aprove x', 'invalid_request', 'Did you mean approve?'],
    ['run', 'invalid_request', 'See `keelson run --help`'],
    ['runs --stauts done', 'invalid_request', 'Did you mean --status?'],
    ['runs --since 2027-02-30', 'invalid_request', 'Write a time as'],
    ['prune --older-than 30', 'invalid_request', 'with its unit'],
    ["run refund --offline -F id=1 -F text=x --db ''", 'invalid_request', '--db is empty'],
    ['runs --db mysql://db', 'invalid_config', 'postgres://'],
    ['retry x --budget time=30', 'invalid_request', 'time=1h'],
    ['settle x', 'invalid_request', '--not-applied'],
    ['show x --db typo.db', 'run_not_found', 'no database at typo.db'],
  ])('`%s` is refused, and starts nothing', async (line, code, hint) => {
    const { status, json, stderr } = await keelson(`${line} --json`);
    expect(json.error).toMatchObject({ code, message: expect.stringContaining(hint) });
    expect(status).toBe(2);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect((await keelson('runs --json')).json.items).toEqual([]);
    expect(existsSync('typo.db')).toBe(false);
  });
});

test('the next command works as pasted, wherever the file and the database are', async () => {
  project({ "Ann's flows/払戻.ts": REFUND });
  const { stdout } = await keelson(
    `run "Ann's flows/払戻.ts" --db 'my runs.db' --offline -F id=1 -F 'text=refund 45'`,
  );
  expect((await keelson(suggested(stdout, 'approve'))).status).toBe(0);
});

test('a shell with no key can act on an online run, and leaves its model step to one that has it', async () => {
  const asksFirst = REFUND.replace("initial: 'triaging'", "initial: 'idle'").replace(
    'states: {',
    "states: { idle: { on: { GO: 'triaging' } },",
  );
  project({ 'machines/refund.ts': asksFirst });
  vi.stubEnv('ANTHROPIC_API_KEY', 'never-used');
  vi.stubEnv('ANTHROPIC_BASE_URL', 'http://127.0.0.1:1');
  await keelson('run refund --key k -F id=1 -F text=x');
  vi.stubEnv('ANTHROPIC_API_KEY', undefined);
  const sent = await keelson('send refund:k GO');
  expect(sent).toMatchObject({ status: 4, stderr: expect.stringContaining('ANTHROPIC_API_KEY is not set') });
  expect(sent.stdout).toContain('keelson resume');
  expect(await keelson('cancel refund:k --json')).toMatchObject({
    status: 3,
    json: { state: 'triaging', failures: [] },
  });
});

test('events are typed by their schema, or given whole', async () => {
  project({ 'machines/order.ts': ORDER });
  const send = suggested((await keelson('run order --key a')).stdout, 'send');
  expect(send).toMatch(/^keelson send \S+ PAID -F 'amount=<number>'$/);
  expect(suggested((await keelson('show order:a')).stdout, 'send')).toBe(send);
  expect((await keelson('show order:a --machines nowhere')).stdout).toMatch(/send \S+ PAID --machines/);
  const mistyped = await keelson(`send order:a '{"type":"PAID","amount":1,"refrence":"r"}'`);
  expect(mistyped).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean reference?') });
  await keelson('run order --key b');
  expect((await keelson('send order:a PIAD --json')).json.error.message).toContain('PAID');
  const typed = await keelson('send order:a PAID -F amount=5 -F reference=5 --json');
  expect(typed.json.output).toEqual({ type: 'PAID', amount: 5, reference: '5' });
  const whole = await keelson('send order:b - --json', { stdin: '{"type":"PAID","amount":1}' });
  expect(whole).toMatchObject({ status: 0, json: { output: { amount: 1 } } });
});

test('-F is laid over a whole event, and keeps the fields beside it', async () => {
  const payer = 'payer: z.object({ id: z.string(), zip: z.string().optional() })';
  project({ 'machines/order.ts': ORDER.replace('amount: z.number()', payer) });
  await keelson('run order --key a');
  const event = `'{"type":"PAID","payer":{"id":"1","zip":"2"}}'`;
  expect((await keelson(`send order:a ${event} --input '{}'`)).stderr).toContain('not with a whole event');
  const { json } = await keelson(`send order:a ${event} -F payer.id=3 --json`);
  expect(json.output.payer).toEqual({ id: '3', zip: '2' });
});

test('a failed run names its cause, and its step is replayed and retried', async () => {
  project({ 'machines/reader.ts': READER });
  const failed = await keelson('run reader --key k');
  expect(failed.status).toBe(1);
  expect(failed.stdout).toMatch(/step_failed in working\n +.*answer\.txt/);
  const replay = suggested((await keelson(suggested(failed.stdout, 'show'))).stdout, 'replay');
  expect(await keelson(`${replay} --json`)).toMatchObject({ status: 1, json: { same: true } });

  write({ 'answer.txt': 'first' });
  expect((await keelson(suggested(failed.stdout, 'retry'))).status).toBe(0);
  write({ 'answer.txt': 'second' });
  const again = await keelson('replay reader:k working --visit 1');
  expect(again.stdout).toContain('1 difference\n\noutput.text\n- "first"\n+ "second"');
  expect((await keelson('replay reader:k wroking')).stderr).toContain('Did you mean working?');
  expect((await keelson('runs --json')).json.items).toHaveLength(1);
});

test('one item of a fan-out is replayed, with no transform applied twice and no hook called', async () => {
  const each =
    'code({ input: z.string().transform((text) => text + "!"), output: z.string(), run: (text) => text })';
  project({
    'machines/list.ts': oneStep('list', `fanOut({ max: 9, each: ${each} })`),
    'keelson.config.ts': `import { appendFileSync } from 'node:fs';
      export default { onEnd: (run) => appendFileSync('ended', run.workflow) };`,
  });
  await keelson(`run list --key k --input '["a","b","c"]'`);
  expect((await keelson('replay list:k working[1] --json')).json).toMatchObject({
    after: { output: 'b!' },
    same: true,
  });
  expect(readFileSync('ended', 'utf8')).toBe('list');
});

test('a run that its budget stopped goes on with the suggested larger one', async () => {
  project({ 'machines/a.ts': oneStep('a', undefined, 'budget: { steps: 0 },') });
  const stopped = await keelson('run a');
  expect(stopped.status).toBe(3);
  expect((await keelson(suggested(stopped.stdout, 'retry'))).status).toBe(0);
});

test('the suggested time budget has a unit', async () => {
  project({ 'machines/a.ts': SLOW.replace("name: 'slow',", "name: 'slow', budget: { time: 1 },") });
  expect(suggested((await keelson('run slow')).stdout, 'retry')).toMatch(/--budget time=1s$/);
});

test('an uncertain effect is settled, and never replayed', async () => {
  project({ 'machines/wire.ts': WIRE });
  const { status, stdout } = await keelson('run wire --key k --grace 0s');
  expect(status).toBe(4);
  expect((await keelson('replay wire:k working')).stderr).toContain('would be applied again');
  const settled = await keelson(`${suggested(stdout, 'settle').replace('<string>', '81')} --json`);
  expect(settled).toMatchObject({ status: 0, json: { output: { receipt: '81' } } });
});

test('the late result of an effect that timed out is waited for', async () => {
  const late =
    "new Promise((resolve) => ctx.signal.addEventListener('abort', () => setTimeout(resolve, 50, 'late')))";
  project({
    'a.ts': oneStep(
      'a',
      `effect({ input: z.any(), output: z.any(), timeout: 20, run: (_, ctx) => ${late} })`,
    ),
  });
  expect(await keelson('run a.ts --json')).toMatchObject({ status: 0, json: { output: 'late' } });
});

test("steps get the configuration's deps", async () => {
  project({
    'machines/a.ts': oneStep(
      'a',
      'code({ input: z.any(), output: z.any(), run: (_, { deps }) => deps.greet() })',
    ),
    'keelson.config.ts': `import { defineConfig } from 'keelson';
      export default defineConfig({ deps: { greet: await Promise.resolve(() => 'hello') } });`,
  });
  expect((await keelson('run a --json')).json.output).toBe('hello');
});

test('runs are filtered, paged and pruned', async () => {
  project({ 'machines/a.ts': oneStep('a'), 'machines/order.ts': ORDER });
  for (const line of ['run a --key 1', 'run a --key 2', 'run order --key 3']) await keelson(line);
  const keys = async (filter: string) =>
    (await keelson(`runs ${filter} --json`)).json.items.map((run: { key: string }) => run.key);
  expect(await keys('--status waiting')).toEqual(['3']);
  expect(await keys('--until 1d')).toEqual([]);
  const cursor = /--cursor .*/.exec((await keelson('runs --since 1h --limit 2')).stdout)![0];
  expect(await keys(cursor)).toEqual(['1']);
  expect((await keelson('prune --older-than 1d --json')).json).toEqual({ removed: 0 });
  expect((await keelson('prune --older-than 0s')).stdout).toContain('Removed 2 runs');
});

test('schedules are listed, paused and resumed', async () => {
  project({
    'machines/a.ts': oneStep('daily', undefined, "schedule: { cron: '0 9 * * *', timezone: 'Asia/Tokyo' },"),
  });
  expect((await keelson('schedules')).stdout).toMatch(/daily +0 9 \* \* \* +Asia\/Tokyo +in /);
  await keelson('schedules pause daily');
  expect((await keelson('schedules --json')).json.items).toMatchObject([{ paused: true }]);
  expect((await keelson('schedules resume daily --json')).json.paused).toBe(false);
  expect((await keelson('schedules pause dayly')).stderr).toContain('Did you mean daily?');
});

describe('on a terminal', () => {
  const HOSTILE = `請求書を送ります🙂\u001b]0;title\u0007\u009b2J\r\u202e${'長い'.repeat(60)}`;
  const thrower = 'code({ input: z.any(), output: z.any(), run: ({ text }) => { throw new Error(text); } })';

  test('nothing is wider than it is, and no text can send it a code', async () => {
    project({ 'machines/a.ts': oneStep('経費の精算と承認のながれ', thrower) });
    vi.stubEnv('NO_COLOR', '1');
    const { json, stdout: raw } = await keelson(['run', 'machines/a.ts', '-F', `text=${HOSTILE}`, '--json']);
    expect(json.input.text).toBe(HOSTILE);
    expect(raw).not.toMatch(/(?!\n)\p{Cc}/u);
    for (const line of ['runs', `show ${json.id}`, `show ${json.id} --verbose`]) {
      const { stdout } = await keelson(line, { columns: 72 });
      expect(stdout, line).toContain(line === 'runs' ? '経費' : '請求書');
      expect(stdout).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
      const lines = stdout.split('\n').filter((each) => !each.includes('keelson '));
      expect(Math.max(...lines.map((each) => stringWidth(each)))).toBeLessThanOrEqual(72);
    }
  });

  test('progress goes to standard error, in colour, and a pipe gets neither', async () => {
    project({ 'machines/a.ts': oneStep('a') });
    const live = await keelson('run a', { columns: 80 });
    expect(stripVTControlCharacters(live.stderr)).toMatch(/✓ working +code/);
    expect(live.stderr).toContain('\u001b[32m✓');
    const piped = await keelson('run a');
    expect(piped.stderr).toBe('');
    expect(piped.stdout).toBe(stripVTControlCharacters(piped.stdout));
  });
});
