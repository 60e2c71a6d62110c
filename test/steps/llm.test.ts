import { describe, expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { anthropic, code, effect, fanOut, llm } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/fake-clock.ts';
import { MOCK_KEY } from '../support/mock-anthropic.ts';
import { HAIKU, openEngine, openMock, outage, pipeline, runFlow, runStep } from '../support/model-runs.ts';

const Ticket = z.object({ text: z.string() });
const Triage = z.object({ kind: z.enum(['refund', 'question']), amount: z.number().min(0) });
const triage = (options = {}) =>
  llm({ input: Ticket, output: Triage, model: HAIKU, prompt: ({ text }) => `Triage: ${text}`, ...options });
const ticket = { text: 'Money back, please' };
const good = { json: { kind: 'refund', amount: 5 } };
const bad = { json: { kind: 'refund', amount: -5 } };

test('one call gives a typed output, its cost, and a log without the key', async () => {
  const flow = pipeline({ triage: triage({ system: 'You sort tickets.' }) }, { budget: { usd: 0.1 } });
  const { run, log, requests } = await runFlow(flow, { ...ticket, card: '4242-4242' }, [
    { ...good, usage: { input: 412, output: 31 } },
  ]);
  expect(run).toMatchObject({ outcome: 'unverified', output: good.json });
  expect(run.usage).toEqual({ modelCalls: 1, inputTokens: 412, outputTokens: 31, usd: 0.0000567 });
  expect(requests).toMatchObject([{ system: 'You sort tickets.', prompt: 'Triage: Money back, please' }]);
  expect(JSON.stringify(requests[0]!.body)).not.toContain('4242');
  expect(log.find(({ type }) => type === 'model.answered')).toMatchObject({ model: HAIKU, usd: 0.0000567 });
  expect(JSON.stringify(log)).not.toContain(MOCK_KEY);
});

describe('a repair', () => {
  test('tells the model what was wrong, with its thinking sent back unchanged', async () => {
    const { run, requests, notes } = await runStep(triage(), ticket, [{ ...bad, thinking: 'Hm.' }, good]);
    expect(run.output).toEqual(good.json);
    expect(requests[1]!.last).toMatch(/amount: Too small/);
    expect(requests[1]!.body.messages[1]!.content[0]).toMatchObject({ thinking: 'Hm.' });
    expect(notes('repair')).toMatchObject([{ attempt: 1, of: 2 }]);
  });

  test.each([
    ['prose', { text: 'It is a refund.' }],
    ['blank text', { text: ' ' }],
    ['no content', {}],
    ['thinking alone', { thinking: 'Hm.' }],
    ['a tool call', { tools: [{ name: 'pay' }] }],
    ['failed enforcement', { ...good, stop: 'schema_enforcement_failed' }],
  ])('follows %s, in a transcript that the API takes', async (_name, reply) => {
    const { run } = await runStep(triage(), ticket, [reply, good]);
    expect(run).toMatchObject({ output: good.json, usage: { modelCalls: 2 } });
  });

  test('is not spent on JSON in a code fence', async () => {
    const { run } = await runStep(triage(), ticket, [
      { text: `\`\`\`json\n${JSON.stringify(good.json)}\n\`\`\`` },
    ]);
    expect(run.output).toEqual(good.json);
  });

  test('adds to the retries and never multiplies them', async () => {
    const { run, requests } = await runStep(triage(), ticket, [
      outage(),
      outage(429),
      bad,
      outage(500),
      bad,
      outage(),
      bad,
      good,
    ]);
    expect(run.error).toMatchObject({ code: 'invalid_output', details: { repairs: 2 } });
    expect(requests).toHaveLength(1 + 2 + 4);
  });
});

describe('a retry', () => {
  test('gives up after four, and an outage costs nothing', async () => {
    const { run } = await runStep(triage(), ticket, () => outage());
    expect(run).toMatchObject({
      outcome: 'failed',
      error: { code: 'model_unavailable', details: { status: 529 } },
    });
    expect(run.usage).toMatchObject({ modelCalls: 5, usd: 0 });
  });

  test('waits on a stored timer: for retry-after, or else longer each time', async () => {
    const clock = fakeClock();
    const mock = await openMock([
      { status: 529 },
      { text: 'cut', fault: 'cut' },
      { status: 429, headers: { 'retry-after': '90' } },
      good,
    ]);
    const engine = await openEngine(pipeline({ triage: triage() }), anthropic(mock.options), { clock });
    const { id } = await engine.start('pipeline', ticket);
    const pauses = [
      [500, 1000],
      [1000, 2000],
      [90_000, 112_500],
    ];
    for await (const entry of engine.watch(id)) {
      if (entry.type !== 'step.note') continue;
      const [least, most] = pauses.shift()!;
      const pause = entry.data.ms;
      expect(pause).toBeGreaterThanOrEqual(least);
      expect(pause).toBeLessThanOrEqual(most);
      const at = new Date(clock.now() + pause).toISOString();
      expect((await engine.get(id)).waitingFor).toMatchObject([{ type: 'timer', at }]);
      await clock.advance(pause);
    }
    expect(pauses).toEqual([]);
    expect((await engine.get(id)).output).toEqual(good.json);
    const failures = (await engine.log(id)).filter((entry) => entry.type === 'model.failed');
    expect(failures.map(({ estimated, usd }) => [estimated, usd > 0])).toEqual([
      [false, false],
      [true, true],
      [false, false],
    ]);
  });

  test('sends a paused answer back', async () => {
    const { run, requests } = await runStep(triage(), ticket, [
      { text: 'Working.', stop: 'pause_turn' },
      good,
    ]);
    expect(run.output).toEqual(good.json);
    expect(requests[1]!.body.messages.at(-1)).toMatchObject({ role: 'assistant' });
  });
});

test.each([
  ['model_refused', { stop: 'refusal' }],
  ['model_truncated', { ...good, stop: 'max_tokens' }],
  ['model_truncated', { text: '{', stop: 'model_context_window_exceeded' }],
  ['model_rejected', { status: 400 }],
])('%s ends the step at once', async (code, reply) => {
  const { run } = await runStep(triage(), ticket, [reply, good]);
  expect(run).toMatchObject({ outcome: 'failed', error: { code }, usage: { modelCalls: 1 } });
});

test('the fallback runs once the repairs are used up', async () => {
  const fallback = code({ input: Ticket, output: Triage, run: () => ({ kind: 'question', amount: 0 }) });
  const { run } = await runStep(triage({ fallback, repairs: 1 }), ticket, () => bad);
  expect(run).toMatchObject({
    outcome: 'unverified',
    output: { kind: 'question' },
    usage: { modelCalls: 2 },
  });
  expect(run.failures).toMatchObject([{ code: 'invalid_output', cleared: true }]);
});

describe('finish', () => {
  const stamped = (finish, offline?) =>
    triage({
      answer: Triage.pick({ kind: true }),
      output: z.object({ kind: z.string(), text: z.string(), at: z.date() }),
      finish,
      offline,
    });
  const stamp = ({ kind }, { input, now }) => ({ kind, text: input.text, at: now });

  test('stamps what the model is never asked for', async () => {
    const clock = fakeClock();
    const { run, requests } = await runStep(
      stamped(stamp),
      ticket,
      [{ json: { kind: 'refund', text: 'forged' } }],
      { clock },
    );
    expect(run.output).toEqual({ kind: 'refund', text: ticket.text, at: new Date(clock.now()) });
    expect(requests[0]!.body.output_config!.format!.schema.required).toEqual(['kind']);
  });

  test('that breaks the output is not blamed on the model', async () => {
    const { run } = await runStep(
      stamped((answer) => answer),
      ticket,
      () => good,
    );
    expect(run).toMatchObject({ error: { code: 'invalid_output' }, usage: { modelCalls: 1 } });
  });

  test('also follows the offline answer', async () => {
    const { run, requests } = await runStep(
      stamped(stamp, () => ({ kind: 'question' })),
      ticket,
      [],
      { offline: true },
    );
    expect(run).toMatchObject({ offline: true, output: { kind: 'question', text: ticket.text } });
    expect(requests).toEqual([]);
  });
});

describe('offline', () => {
  test('an answer is validated', async () => {
    const { run } = await runStep(triage({ offline: () => bad.json }), ticket, [], { offline: true });
    expect(run.error).toMatchObject({ code: 'invalid_output', message: expect.stringContaining('amount') });
  });

  test('a step without the function fails, and invents nothing', async () => {
    const { run } = await runStep(triage({ samples: [good.json] }), ticket, [], { offline: true });
    expect(run).toMatchObject({ outcome: 'failed', output: null, error: { code: 'model_unavailable' } });
  });

  test('is never entered because the model is down', async () => {
    const offline = vi.fn(() => good.json);
    const { run } = await runStep(triage({ offline, retries: 0 }), ticket, [outage()]);
    expect(run.error?.code).toBe('model_unavailable');
    expect(offline).not.toHaveBeenCalled();
  });
});

test.each([
  [() => '  ', /nothing to send/],
  [() => undefined, /prompt must give text/],
  [() => [{ type: 'pdf', data: 'data:application/pdf;base64,AAAA' }], /must be base64/],
  [() => Promise.reject(new Error('no template')), /no template/],
])('a bad prompt fails before any call (%#)', async (prompt, message) => {
  const { run } = await runStep(triage({ prompt }), ticket, []);
  expect(run).toMatchObject({
    error: { code: 'step_failed', message: expect.stringMatching(message) },
    usage: { modelCalls: 0 },
  });
});

const pay = effect({ input: Ticket, output: Triage, run: () => good.json });

test.each([
  [{ model: '' }, /model must be/],
  [{ prompt: 'Triage' }, /prompt must be a function/],
  [{ system: () => '' }, /system must be text/],
  [{ maxTokens: 0 }, /maxTokens must be/],
  [{ repairs: -1 }, /repairs must be/],
  [{ retries: 1.5 }, /retries must be/],
  [{ answer: Triage }, /answer needs finish/],
  [{ until: () => ({ pass: true }) }, /until is an option of agent/],
  [{ fallback: () => good.json }, /fallback must be a step/],
  [{ fallback: pay }, /effect is never a fallback/],
  [{ fallback: fanOut({ each: pay, max: 2 }) }, /effect is never a fallback/],
  [{ fallback: createMachine({ invoke: { src: pay } }) }, /effect is never a fallback/],
])('a bad option is refused when the step is defined (%#)', (options, message) => {
  expect(() => triage(options)).toThrow(
    expect.objectContaining({ code: 'invalid_workflow', message: expect.stringMatching(message) }),
  );
});
