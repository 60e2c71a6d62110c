import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { mockAnthropic } from '../support/mock-anthropic.ts';
import { keelson, project, write } from './cli.ts';

const MAIN = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
const EVAL = 'eval machines/refund.eval.ts';

async function starter(handler?) {
  project();
  await keelson('init');
  if (!handler) return undefined;
  const mock = await mockAnthropic(handler);
  onTestFinished(mock.close);
  for (const [name, value] of Object.entries(mock.env)) vi.stubEnv(name, value);
  return mock;
}

const edit = (file, before, after) => write({ [file]: readFileSync(file, 'utf8').replace(before, after) });
const NO_REFUND = { json: { wantsRefund: false, amount: 0 } };

describe('eval', () => {
  test('saves a baseline, and fails a version that is worse', async () => {
    await starter();
    const saved = await keelson(`${EVAL} --offline --save reports/before.json`, { columns: 100 });
    expect(saved.stderr).toContain('20 of 20 trials');
    expect(saved.stdout).toContain('65% (95% interval 40.9% to 83.7%)');
    write({
      'machines/worse.ts': readFileSync('machines/refund.ts', 'utf8').replace('/refund/i', '/never/i'),
    });
    write({
      'machines/worse.eval.ts': readFileSync('machines/refund.eval.ts', 'utf8')
        .replace('refund.js', 'worse.js')
        .replace('0.6', '0'),
    });
    const worse = await keelson('eval machines/worse.eval.ts --offline --baseline reports/before.json');
    expect(worse.status).toBe(1);
    expect(worse.stdout).toMatch(
      /Change +worse: -35 points[^]*plain +failed \(worse\) +wantsRefund: false, expected true/,
    );
  });

  test('stops at its budget with no report, and goes on from the cache', async () => {
    const mock = await starter(() => ({ ...NO_REFUND, usage: { output: 1000 } }));
    const model = '--model claude-haiku-4-5';
    const stopped = await keelson(`${EVAL} ${model} --budget usd=0.04 --save before.json --json`);
    expect(stopped).toMatchObject({ status: 3, json: { error: { code: 'evaluation_incomplete' } } });
    expect(stopped.json.error.details.usd).toBeLessThanOrEqual(0.04);
    expect(existsSync('before.json')).toBe(false);
    const paid = mock.requests.length;
    expect(paid).toBeGreaterThan(0);
    expect((await keelson(`${EVAL} ${model} --json`)).json.calls).toEqual({ made: 20 - paid, cached: paid });
    expect((await keelson(`${EVAL} ${model} --no-cache --json`)).json.calls).toEqual({ made: 20, cached: 0 });
    expect(new Set(mock.requests.map(({ body }) => body.model))).toEqual(new Set(['claude-haiku-4-5']));
  });

  test.each(['SIGINT', 'SIGKILL'] as const)('goes on after %s', async (signal) => {
    const mock = await starter(({ index }) => ({
      ...NO_REFUND,
      delay: index === 5 ? new Promise(() => {}) : 0,
    }));
    const child = spawn(process.execPath, [MAIN, ...EVAL.split(' '), '--concurrency', '1']);
    onTestFinished(() => void child.kill('SIGKILL'));
    await mock.request(5);
    child.kill(signal);
    expect((await once(child, 'close'))[0]).toBe(signal === 'SIGINT' ? 130 : null);
    expect((await keelson(`${EVAL} --json`)).json.calls).toEqual({ made: 15, cached: 5 });
  });

  test("keeps a case's text as text in Markdown", async () => {
    await starter();
    edit('machines/refund.cases.csv', 'order-number', '@ann | <b>`x`');
    const { stdout } = await keelson(`${EVAL} --offline --markdown`);
    expect(stdout).toContain('| `` @ann \\| <b>`x` `` | failed | `amount: 5521, expected 27` |');
  });

  test.each([
    [EVAL, 'missing_api_key'],
    ['eval machines/refund.ts', 'is no evaluation'],
    [`${EVAL} --offline --save machines/refund.cases.csv`, 'something other than a saved evaluation'],
    [`${EVAL} --offline --baseline package.json`, 'is not a saved evaluation'],
    [`${EVAL} --budget 5`, 'Write it as usd=5'],
  ])('%s is refused', async (line, message) => {
    await starter();
    expect(await keelson(line)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});

const ITEMS = `import { approval, chart, code, fanOut, workflow } from 'keelson';
import { z } from 'zod';
const Line = z.object({ dollars: z.number() });
const read = code({
  input: z.object({ dollars: z.number().transform((dollars) => dollars * 100) }),
  output: z.object({ cents: z.number(), memo: z.string() }),
  run: ({ dollars }) => ({ cents: dollars, memo: 'unread' }),
});
const review = approval({ input: z.object({ cents: z.number(), memo: z.string() }), editable: ['cents'], shows: ['memo'] });
const line = workflow({ name: 'line', machine: chart({ input: Line, actors: { read, review } }).createMachine({
  initial: 'reading',
  states: {
    reading: { invoke: { src: 'read', onDone: 'reviewing' } },
    reviewing: { invoke: { src: 'review', onDone: 'done', onError: 'done' } },
    done: { type: 'final' },
  },
}) });
export default workflow({ name: 'lines', machine: chart({ input: z.object({ lines: z.array(Line) }), actors: { each: fanOut({ each: line, max: 9 }) } }).createMachine({
  initial: 'working',
  states: { working: { invoke: { src: 'each', input: ({ context }) => context.lines, onDone: { target: 'done', actions: [] } } }, done: { type: 'final' } },
}) });
`;

const evaluationOf = (workflow, step, cases) => `import { evaluation } from 'keelson/testing';
import workflow from './${workflow}.js';
export default evaluation({ workflow, step: '${step}', cases: '${cases}' });`;

describe('cases', () => {
  test('labels only what a person approved or corrected, and writes nothing to the database', async () => {
    await starter();
    const texts = ['Refund 45', '=HYPERLINK("x") refund 50', 'Refund 60', 'Refund 5', 'Refund 70'];
    for (const [key, text] of texts.entries())
      await keelson([
        'run',
        'refund',
        '--offline',
        '--key',
        `${key}`,
        '-F',
        `id=00${key}`,
        '-F',
        `text=${text}`,
      ]);
    await keelson('approve refund:0 --by ann');
    await keelson('approve refund:1 --by bo -F amount=40');
    await keelson('reject refund:2');
    const before = readFileSync('.keelson/keelson.db');

    const { stdout, stderr } = await keelson('cases refund triage');
    expect(stdout.replaceAll(/^\w+-\d+,/gm, '')).toBe(
      '\uFEFFid,input.id,input.text,expected.wantsRefund,expected.amount,labelledBy,note\n' +
        `'001,"'=HYPERLINK(""x"") refund 50",,40,person,Corrected by bo: amount\n` +
        "'000,Refund 45,,45,person,Approved by ann\n",
    );
    expect(stderr).toContain('Left out 3 cases that no person approved');
    const all = (await keelson('cases refund triaging --unlabelled --format jsonl')).stdout
      .trim()
      .split('\n');
    expect(all.map((line) => JSON.parse(line).expected?.amount)).toEqual([
      undefined,
      undefined,
      undefined,
      40,
      45,
    ]);
    expect((await keelson('cases refund triage --limit 1 --out one.csv --json')).json).toMatchObject({
      written: 1,
      corrected: 1,
    });
    expect((await keelson('cases refund triage --out one.csv')).stderr).toContain('is there already');
    expect((await keelson('cases refund triage --tenant none --out no.csv')).stderr).toContain('No cases');
    expect(existsSync('no.csv')).toBe(false);
    expect(readFileSync('.keelson/keelson.db').equals(before)).toBe(true);
  });

  test('writes a run and its forks as one case, and says where people differ', async () => {
    await starter();
    await keelson('run refund --offline --key a -F id=T -F "text=Refund 60"');
    for (const key of ['b', 'c']) await keelson(`fork refund:a reviewing --key ${key}`);
    for (const decision of ['a -F amount=5', 'b', 'c']) await keelson(`approve refund:${decision}`);
    const { json } = await keelson('cases refund triage --out one.csv --json');
    expect(json).toMatchObject({ written: 1, approved: 1, repeated: 1, disputed: 1 });
  });

  test.each(['csv', 'jsonl'])(
    "as %s, gives each item its own label, and a transform's input once",
    async (format) => {
      project({
        'machines/lines.ts': ITEMS,
        'machines/lines.eval.ts': evaluationOf('lines', 'read', `c.${format}`),
      });
      await keelson([
        'run',
        'lines',
        '--input',
        JSON.stringify({ lines: [1, 1, 3].map((dollars) => ({ dollars })) }),
      ]);
      const { items } = (await keelson('approvals --json')).json;
      const at = (index) => items.find(({ item }) => item[0] === index).id;
      await keelson(`approve ${at(0)} -F cents=150`);
      await keelson(`reject ${at(1)}`);
      await keelson(`approve ${at(2)}`);
      expect((await keelson(`cases lines read --out machines/c.${format} --json`)).json).toMatchObject({
        written: 2,
        repeated: 1,
      });
      const { results, fields } = (await keelson('eval machines/lines.eval.ts --json')).json;
      expect(results.map(({ trials }) => trials[0].misses)).toEqual([
        [{ name: 'cents', expected: '150', actual: '100' }],
        [],
      ]);
      expect(fields).toEqual([{ name: 'cents', passed: 1, of: 2 }]);
    },
  );
});
