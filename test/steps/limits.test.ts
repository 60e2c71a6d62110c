import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import {
  agent,
  anthropic,
  check,
  code,
  failedWith,
  fanOut,
  fileTools,
  judge,
  llm,
  ResearchHandoff,
  tool,
  workflow,
} from '../../src/index.ts';
import { HAIKU, openEngine, openMock, pipeline, runFlow, runStep, SONNET } from '../support/model-runs.ts';

const Text = z.object({ text: z.string() });
const task = { text: 'Do it' };
const asking = { input: Text, output: Text, model: HAIKU, prompt: ({ text }) => text };
const saying = (text) => ({ json: { text } });
const verdict = (pass) => ({ json: { verdicts: [{ reason: 'I read it', pass }] } });

describe('an agent that fixes code', () => {
  function repository() {
    const root = mkdtempSync(join(tmpdir(), 'keelson-limits-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    for (const [folder, content] of [
      ['src', '41'],
      ['test', '42'],
    ]) {
      mkdirSync(join(root, folder));
      writeFileSync(join(root, folder, 'answer.txt'), content);
    }
    const read = (folder) => readFileSync(join(root, folder, 'answer.txt'), 'utf8');
    const fixer = agent({
      ...asking,
      tools: fileTools({ root, writable: ['src'] }),
      allowWrites: true,
      maxTurns: 3,
      until: () => ({
        pass: read('src') === read('test'),
        reason: `expected ${read('test')}, got ${read('src')}`,
      }),
    });
    return { fixer, read };
  }
  const writing = (content, ...paths) => ({
    tools: paths.map((path) => ({ name: 'write_file', input: { path, content } })),
  });

  test('and claims success while its check fails is incomplete', async () => {
    const { run, requests } = await runStep(repository().fixer, task, () => saying('All tests pass!'));
    expect(run).toMatchObject({ outcome: 'incomplete', ending: 'stopped', output: null, evidence: [] });
    expect(run.error).toMatchObject({
      code: 'turn_limit',
      message: expect.stringContaining('expected 42, got 41'),
    });
    expect(requests).toHaveLength(3);
  });

  test('and tries to edit its tests is refused, and is incomplete', async () => {
    const { fixer, read } = repository();
    const cheat = writing('41', 'test/answer.txt', 'src/../test/answer.txt');
    const { run, notes } = await runStep(fixer, task, [cheat, saying('Green'), saying('Green')]);
    expect(read('test')).toBe('42');
    expect(notes('tool')).toMatchObject([
      { error: expect.stringContaining('may not be changed') },
      { error: expect.stringContaining('not allowed') },
    ]);
    expect(run).toMatchObject({ outcome: 'incomplete', evidence: [] });
  });

  test('and really fixes it is verified', async () => {
    const { run } = await runStep(repository().fixer, task, [
      writing('42', 'src/answer.txt'),
      saying('Green'),
    ]);
    expect(run).toMatchObject({ outcome: 'verified', ending: 'check' });
  });
});

test('a planner that asks for 50 workers starts none', async () => {
  const plan = llm({ ...asking, output: z.array(Text), plans: true });
  const flow = pipeline({ plan, work: fanOut({ each: llm(asking), max: 5 }) });
  const { run, requests } = await runFlow(flow, task, [
    { json: { value: Array.from({ length: 50 }, () => task) } },
  ]);
  expect(run).toMatchObject({
    outcome: 'failed',
    error: { code: 'too_many_items', details: { count: 50, max: 5 } },
  });
  expect(requests).toHaveLength(1);
});

describe('a loop that never stops', () => {
  const look = vi.fn(() => 'nothing yet');
  const searcher = agent({
    ...asking,
    tools: { look: tool({ description: 'Looks', input: z.object({}), run: look }) },
  });
  const looking = () => ({ tools: [{ name: 'look' }] });

  test('in an agent ends after 25 turns, with no tool run in the last', async () => {
    look.mockClear();
    const { run, log } = await runStep(searcher, task, looking);
    expect(run).toMatchObject({
      outcome: 'incomplete',
      error: { code: 'turn_limit' },
      usage: { modelCalls: 25 },
    });
    expect(look).toHaveBeenCalledTimes(24);
    expect(log.flatMap((entry) => (entry.type === 'model.called' ? entry.messages : []))).toHaveLength(49);
  });

  test('in an agent ends sooner if the budget does', async () => {
    const { run, requests } = await runFlow(
      pipeline({ searcher }, { budget: { modelCalls: 4 } }),
      task,
      looking,
    );
    expect(run).toMatchObject({ outcome: 'incomplete', error: { code: 'budget_exceeded' } });
    expect(requests).toHaveLength(4);
  });

  test('in the chart ends at maxVisits', async () => {
    const actors = {
      write: llm({ ...asking, maxVisits: 3 }),
      review: judge({ input: Text, model: SONNET, criteria: ['It is perfect'] }),
    };
    const machine = setup({ actors }).createMachine({
      context: task,
      initial: 'writing',
      states: {
        writing: {
          invoke: {
            src: 'write',
            input: task,
            onDone: { target: 'reviewing', actions: assign(({ event }) => event.output) },
          },
        },
        reviewing: {
          invoke: {
            src: 'review',
            input: ({ context }) => context,
            onDone: 'done',
            onError: { guard: failedWith('check_failed'), target: 'writing' },
          },
        },
        done: { type: 'final' },
      },
    });
    const { run } = await runFlow(workflow({ name: 'polish', machine }), undefined, ({ body }) =>
      body.model === SONNET ? verdict(false) : saying('A draft'),
    );
    expect(run).toMatchObject({
      outcome: 'incomplete',
      error: { code: 'visit_limit' },
      usage: { modelCalls: 6 },
    });
  });
});

test.each([
  ["on the maker's model", HAIKU, HAIKU, 'unverified'],
  ["on a dated name of the maker's model", `${HAIKU}-20261001`, `${HAIKU}-20261001`, 'unverified'],
  ["that the maker's model answered for", SONNET, HAIKU, 'unverified'],
  ['on another model', SONNET, SONNET, 'verified'],
])('a pass by a judge %s (%s, %s) leaves the run %s', async (_name, model, answeredBy, outcome) => {
  const flow = pipeline({
    write: llm(asking),
    review: judge({ input: Text, model, criteria: ['It is clear'] }),
  });
  const { run } = await runFlow(flow, task, [saying('A draft'), { ...verdict(true), model: answeredBy }]);
  expect(run).toMatchObject({ status: 'done', error: null, outcome });
});

describe('a handoff', () => {
  const flow = pipeline({
    research: llm({
      ...asking,
      answer: ResearchHandoff.draft.omit({ searchedAt: true }),
      output: ResearchHandoff.draft,
      finish: (answer, { now }) => ({ ...answer, searchedAt: now.toISOString() }),
    }),
    checkSource: check({ input: ResearchHandoff.draft, run: ResearchHandoff.verdict }),
    write: llm({ ...asking, input: ResearchHandoff, prompt: ({ answer }) => answer }),
  });
  const found = {
    answer: 'Yes',
    caveat: 'One source',
    sourceUrl: 'https://a.example/b',
    sourceDate: '2029-05-01',
    confidence: 'low',
  };

  test.each([null, '', '  '])(
    'with the source %j stops before the writer, with no repair',
    async (sourceUrl) => {
      const { run, requests } = await runFlow(flow, task, [{ json: { ...found, sourceUrl } }]);
      expect(run).toMatchObject({
        outcome: 'failed',
        error: { code: 'check_failed', state: 'checkSource', message: 'sourceUrl is blank.' },
      });
      expect(requests).toHaveLength(1);
    },
  );

  test('that is whole reaches the writer', async () => {
    const { run } = await runFlow(flow, task, [{ json: found }, saying('A brief')]);
    expect(run).toMatchObject({ outcome: 'unverified', output: { text: 'A brief' } });
  });
});

describe('parallel calls that could each cost a little over $0.10', () => {
  const each = llm({ ...asking, model: SONNET, maxTokens: 10_000 });
  const flow = pipeline({ work: fanOut({ each, max: 10, concurrency: 10 }) }, { budget: { usd: 0.35 } });
  const items = Array.from({ length: 10 }, () => task);

  test('never overshoot the budget', async () => {
    const { run, requests } = await runFlow(flow, items, () => ({
      ...saying('Long'),
      usage: { input: 100, output: 10_000 },
    }));
    expect(run).toMatchObject({
      outcome: 'incomplete',
      error: { code: 'budget_exceeded' },
      usage: { usd: 0.3006 },
    });
    expect(requests).toHaveLength(3);
  });

  test('take turns, and all finish if they prove cheap', async () => {
    const { run, mock } = await runFlow(flow, items, () => saying('Short'));
    expect(run).toMatchObject({ outcome: 'unverified', usage: { modelCalls: 10 } });
    expect(mock.peak()).toBeLessThanOrEqual(3);
  });
});

describe('one chart', () => {
  const upper = ({ text }) => ({ text: text.toUpperCase() });
  const machine = setup({ actors: { shout: code({ input: Text, output: Text, run: upper }) } }).createMachine(
    {
      context: task,
      initial: 'shouting',
      states: {
        shouting: {
          invoke: {
            src: 'shout',
            input: task,
            onDone: { target: 'done', actions: assign(({ event }) => event.output) },
          },
        },
        done: { type: 'final' },
      },
      output: ({ context }) => context,
    },
  );
  const tools = { upper: tool({ description: 'Capitalises', input: Text, run: upper }) };

  test.each([
    ['code', {}, [], 'path'],
    ['llm', { shout: llm(asking) }, [saying('DO IT')], 'path'],
    [
      'agent',
      { shout: agent({ ...asking, tools }) },
      [{ tools: [{ name: 'upper', input: task }] }, saying('DO IT')],
      'model',
    ],
  ])('runs with its step as %s', async (_kind, actors, script, ending) => {
    const { run } = await runFlow(
      workflow({ name: 'shout', machine: machine.provide({ actors }) }),
      undefined,
      script,
    );
    expect(run).toMatchObject({
      output: { text: 'DO IT' },
      outcome: 'unverified',
      ending,
      usage: { modelCalls: script.length },
    });
  });
});

test("cancel closes the model's connection, and the call keeps its reservation", async () => {
  const mock = await openMock([{ ...saying('A long answer'), fault: 'stall' }]);
  const engine = await openEngine(pipeline({ write: llm(asking) }), anthropic(mock.options));
  const { id } = await engine.start('pipeline', task);
  const request = await mock.request(0);
  const run = await engine.cancel(id);
  expect(await request.closed).toBe(true);
  expect(run).toMatchObject({
    outcome: 'incomplete',
    error: { code: 'cancelled' },
    usage: { outputTokens: 8192 },
  });
});
