import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agent, anthropic, effect, proposal, sqlite, tool } from '../../src/index.ts';
import { HAIKU, openEngine, openMock, outage, pipeline, runStep } from '../support/model-runs.ts';

const Order = z.object({ id: z.string() });
const Summary = z.object({ summary: z.string() });
const order = { id: 'A1' };
const done = { json: { summary: 'Done' } };
const helper = (tools, options = {}) =>
  agent({
    input: Order,
    output: Summary,
    model: HAIKU,
    prompt: ({ id }) => `Look into ${id}`,
    tools,
    ...options,
  });
const lookup = (run, options = {}) =>
  tool({ description: 'Looks a key up', input: z.object({ key: z.string() }), run, ...options });
const call = (name, key = 'k') => ({ name, input: { key } });
const withCalls = { answer: Summary, output: z.any(), finish: (_answer, { toolCalls }) => toolCalls };

function signal() {
  let fire!: () => void;
  return { fired: new Promise<void>((resolve) => (fire = resolve)), fire };
}

test('calls run side by side, and their results go back in order, after the thinking', async () => {
  const second = signal();
  const keys = new Set();
  const find = lookup(async ({ key }, { input, deps, idempotencyKey }) => {
    keys.add(idempotencyKey);
    if (key === 'a') await second.fired;
    else second.fire();
    return { key, order: input.id, shop: deps.shop };
  });
  const script = [{ thinking: 'Two look-ups.', tools: [call('find', 'a'), call('find', 'b')] }, done];
  const { run, requests, notes } = await runStep(helper({ find }, withCalls), order, script, {
    deps: { shop: 'S' },
  });
  const outputs = ['a', 'b'].map((key) => ({ key, order: 'A1', shop: 'S' }));
  expect(requests[1]!.last).toBe(outputs.map((output) => JSON.stringify(output)).join('\n'));
  expect(run.output).toEqual(outputs.map((output) => ({ name: 'find', input: { key: output.key }, output })));
  expect(run).toMatchObject({ outcome: 'unverified', ending: 'model' });
  expect(notes('tool')).toHaveLength(2);
  expect(keys.size).toBe(2);
});

test('a write runs alone, between the calls around it', async () => {
  const events: string[] = [];
  const traced = async ({ key }) => {
    events.push(`+${key}`);
    await new Promise(setImmediate);
    events.push(`-${key}`);
  };
  const tools = { read: lookup(traced), write: lookup(traced, { writes: true }) };
  const calls = [call('read', 'a'), call('write', 'b'), call('write', 'c'), call('read', 'd')];
  await runStep(helper(tools, { allowWrites: true }), order, [{ tools: calls }, done]);
  expect(events.join(' ')).toBe('+a -a +b -b +c -c +d -d');
});

test.each([
  ['bad arguments', { name: 'fine', input: { key: 1 } }, /not valid: key/],
  ['an unknown tool', call('constructor'), /no tool "constructor".*fine/],
  ['an error', call('broken'), /the shop is shut/],
  ['an error without words', call('mute'), /The tool failed/],
  ['an oversized result', call('long'), /101 characters is over the limit of 100/],
  ['a result that is not data', call('odd'), /a Map/],
])('%s goes back to the model as a tool error', async (_name, made, message) => {
  const tools = {
    fine: lookup(() => 'ok'),
    broken: lookup(() => Promise.reject(new Error('the shop is shut'))),
    mute: lookup(() => Promise.reject(new Error())),
    long: lookup(() => 'x'.repeat(101), { maxResult: 100 }),
    odd: lookup(() => new Map()),
  };
  const { run, requests, notes } = await runStep(helper(tools, withCalls), order, [{ tools: [made] }, done]);
  expect(requests[1]!.body.messages[2]!.content).toMatchObject([
    { is_error: true, content: expect.stringMatching(message) },
  ]);
  expect(notes('tool')).toMatchObject([
    { name: made.name, input: made.input, error: expect.stringMatching(message) },
  ]);
  expect(run.output).toEqual([]);
});

test.each([
  ['max_tokens', { error: { code: 'model_truncated' } }],
  ['refusal', { error: { code: 'model_refused' } }],
  ['schema_enforcement_failed', { output: done.json }],
])('calls in an answer that stops with %s never run', async (stop, ending) => {
  const run = vi.fn();
  const ran = await runStep(helper({ find: lookup(run) }), order, [{ tools: [call('find')], stop }, done]);
  expect(ran.run).toMatchObject(ending);
  expect(run).not.toHaveBeenCalled();
});

test('a paused turn is sent back, and counts as a turn', async () => {
  const { run, requests } = await runStep(helper({}, { maxTurns: 3 }), order, () => ({
    thinking: 'More.',
    text: 'Working',
    stop: 'pause_turn',
  }));
  expect(run.error?.code).toBe('turn_limit');
  expect(requests.map(({ body }) => body.messages.length)).toEqual([1, 2, 3]);
});

test('turns, repairs and retries add up', async () => {
  const looking = { tools: [call('find')] };
  const step = helper({ find: lookup(() => 'ok') }, { maxTurns: 3, repairs: 1, retries: 1 });
  const { run } = await runStep(step, order, [looking, outage(), { text: 'no' }, looking, looking, done]);
  expect(run).toMatchObject({ error: { code: 'turn_limit' }, usage: { modelCalls: 3 + 1 + 1 } });
});

describe('a proposal', () => {
  const refund = proposal({
    description: 'Asks for a refund',
    input: z.object({ amount: z.number().positive() }),
    max: 2,
  });
  const ask = (amount) => ({ name: 'refund', input: { amount } });
  const amounts = {
    ...withCalls,
    finish: (_answer, { toolCalls }) => toolCalls.map(({ input }) => input.amount),
  };

  test('reaches the output only if it is valid and within its max, in one turn or several', async () => {
    const script = [{ tools: [ask(-1), ask(1), ask(2), ask(3)] }, { tools: [ask(4)] }, done];
    const { run, requests } = await runStep(helper({ refund }, amounts), order, script);
    expect(run.output).toEqual([1, 2]);
    expect(requests[2]!.last).toMatch(/limit of 2/);
  });

  test('has the same max offline', async () => {
    const offline = async (_input, { tools }) => {
      const results = await Promise.allSettled([1, 2, 3].map((amount) => tools.refund({ amount })));
      expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
      return done.json;
    };
    const { run } = await runStep(helper({ refund }, { ...amounts, offline }), order, [], { offline: true });
    expect(run.output).toEqual([1, 2]);
  });
});

describe('until', () => {
  const until = (_output, { toolCalls }) => ({ pass: toolCalls.length > 0, reason: 'Nothing was looked up' });
  const tools = { find: lookup(() => 'found') };

  test('sends the model back to work, and its pass is evidence', async () => {
    const { run, requests, notes } = await runStep(helper(tools, { until }), order, [
      done,
      { tools: [call('find')] },
      done,
    ]);
    expect(requests[1]!.last).toContain('Nothing was looked up');
    expect(run).toMatchObject({
      outcome: 'verified',
      ending: 'check',
      evidence: [{ kind: 'until' }],
      output: done.json,
    });
    expect(notes('until')).toMatchObject([{ pass: false }, { pass: true }]);
  });

  test.each([
    ['invalid_output', () => true],
    ['step_failed', () => Promise.reject(new Error('no runner'))],
  ])('that is broken fails closed, with %s', async (code, broken) => {
    const { run } = await runStep(helper(tools, { until: broken }), order, () => done);
    expect(run).toMatchObject({ outcome: 'failed', error: { code }, usage: { modelCalls: 1 } });
  });

  test('keeps both ends of a long reason', async () => {
    const long = () => ({ pass: false, reason: `start${'.'.repeat(100_000)}end` });
    const { requests } = await runStep(helper(tools, { until: long, maxTurns: 2 }), order, () => done);
    expect(requests[1]!.last).toMatch(/start\.{9995}\n\[…\]\n\.{9997}end$/);
  });

  test('holds offline too, where the tools are real', async () => {
    const offline = async (_input, ctx) => ({ summary: await ctx.tools.find({ key: 'k' }) });
    const worked = await runStep(helper(tools, { until, offline }), order, [], { offline: true });
    expect(worked.run).toMatchObject({ outcome: 'verified', output: { summary: 'found' } });
    expect(worked.notes('tool')).toEqual([{ name: 'find', input: { key: 'k' }, output: 'found' }]);
    const idle = await runStep(helper(tools, { until, offline: () => done.json }), order, [], {
      offline: true,
    });
    expect(idle.run).toMatchObject({ outcome: 'failed', error: { code: 'check_failed' } });
  });
});

test('another engine goes on from the tool call in flight, with the same key', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-agent-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const seen: [string, string][] = [];
  const find = lookup(({ key }, { deps, idempotencyKey }) => {
    seen.push([key, idempotencyKey]);
    return key === deps.hangOn ? new Promise(() => {}) : key;
  });
  const flow = pipeline({ step: helper({ find }) });
  const mock = await openMock([{ thinking: 'Hm.', tools: [call('find', 'a'), call('find', 'b')] }, done]);
  const open = (deps) =>
    openEngine(flow, anthropic(mock.options), { store: sqlite(join(folder, 'runs.db')), deps });

  const first = await open({ hangOn: 'b' });
  const { id } = await first.start(flow, order);
  for await (const entry of first.watch(id)) if (entry.type === 'step.note') break;
  await first.close({ grace: 0 });

  const run = await (await open({})).wait(id, { until: 'done' });
  expect(run).toMatchObject({ output: done.json, usage: { modelCalls: 2 } });
  expect(seen.map(([key]) => key)).toEqual(['a', 'b', 'b']);
  expect(seen[2]).toEqual(seen[1]);
  expect(mock.requests[1]!.last).toBe('a\nb');
});

test.each([
  [
    () => helper({ pay: effect({ input: Order, output: Order, run: (each) => each }) }),
    /a step is never a tool/,
  ],
  [() => helper({ save: lookup(() => 1, { writes: true }) }), /tools.save writes. Set allowWrites/],
  [() => helper({ 'look up': lookup(() => 1) }), /a tool's name/],
  [() => helper({ find: () => 1 }), /must come from tool\(\)/],
  [() => helper([lookup(() => 1)]), /tools must be an object/],
  [() => helper({}, { maxTurns: Infinity }), /maxTurns must be/],
  [() => lookup(() => 1, { description: '' }), /description must/],
  [() => proposal({ description: 'Asks', input: Order }), /max must be/],
])('a bad definition is refused (%#)', (define, message) => {
  expect(define).toThrow(message);
});
