import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, aiSdk, judge, llm, tool } from '../../src/index.ts';
import { mockEvents, mockOpenAi } from '../support/mock-openai.ts';
import { HAIKU, openEngine, pipeline, runFlow } from '../support/model-runs.ts';

const PRICE = { input: 1, output: 10, cacheRead: 0.1 };
const Answer = z.object({ total: z.number() });
const asking = { input: z.any(), output: Answer, model: 'other/m', prompt: () => 'Add up', maxTokens: 1000 };
const look = tool({
  description: 'Looks',
  input: z.object({ at: z.string() }),
  run: ({ at }) => `saw ${at}`,
});
const compatible = (baseURL, options) => createOpenAICompatible({ name: 'local', baseURL, ...options });

/** Runs steps whose models are under `other/`, served by `make(baseURL)`. The rest go to the Anthropic mock. */
async function runOn(starting, make, steps, { claude = [], budget, model = 'other/m', ...options } = {}) {
  const mock = await starting;
  onTestFinished(mock.close);
  const providers = { other: aiSdk(make(mock.baseURL), options) };
  const flow = pipeline(steps, { budget });
  const ran = await runFlow(flow, {}, claude, { providers, prices: { [model]: PRICE } });
  return { ...ran, sent: ran.requests, requests: mock.requests };
}
const runLocal = (script, step, options) => runOn(mockOpenAi(script), compatible, { step }, options);

describe('an OpenAI-compatible server', () => {
  test('runs an agent, gets its reasoning back, and is judged by Claude', async () => {
    const script = [
      { reasoning: 'Look first', tools: [{ name: 'look', input: { at: 'a' } }] },
      { json: { total: 3 } },
    ];
    const steps = {
      step: agent({ ...asking, tools: { look }, effort: 'low', providerOptions: { local: { seed: 7 } } }),
      review: judge({ input: Answer, model: HAIKU, criteria: ['It adds up'] }),
    };
    const claude = [{ json: { verdicts: [{ reason: 'It does.', pass: true }] } }];
    const { run, requests, log } = await runOn(mockOpenAi(script), compatible, steps, { claude });
    expect(run).toMatchObject({ outcome: 'verified', output: { total: 3 } });
    expect(requests[0]).toMatchObject({ model: 'm', max_tokens: 1000, reasoning_effort: 'low', seed: 7 });
    expect(requests[0].response_format).toBeUndefined();
    expect(requests[1].messages).toMatchObject([
      { role: 'system', content: expect.stringContaining('"required":["total"]') },
      { role: 'user', content: 'Add up' },
      { role: 'assistant', reasoning_content: 'Look first', tool_calls: [{ id: 'call_0_0' }] },
      { role: 'tool', tool_call_id: 'call_0_0', content: 'saw a' },
    ]);
    expect(log.find(({ type }) => type === 'model.answered')).toMatchObject({
      model: 'other/m',
      usd: 0.0002,
    });
  });

  test.each([
    [false, Answer, { type: 'json_object' }],
    [true, Answer, { json_schema: { strict: true, schema: { required: ['total'] } } }],
    [true, Answer.extend({ note: z.string().optional() }), { json_schema: { strict: false } }],
  ])('with supportsStructuredOutputs %s is told the schema once', async (supported, output, format) => {
    const make = (baseURL) => compatible(baseURL, { supportsStructuredOutputs: supported });
    const { requests } = await runOn(mockOpenAi([{ json: { total: 1 } }]), make, {
      step: llm({ ...asking, output }),
    });
    expect(requests[0].response_format).toMatchObject(format);
    expect(JSON.stringify(requests[0]).match(/additionalProperties/g)).toHaveLength(1);
  });

  test('gets images and PDFs', async () => {
    const prompt = () => [
      { type: 'image', mediaType: 'image/png', data: 'aW1n' },
      { type: 'pdf', data: 'cGRm' },
    ];
    const { requests } = await runLocal([{ json: { total: 1 } }], llm({ ...asking, prompt }));
    expect(requests[0].messages[1].content).toMatchObject([
      { image_url: { url: 'data:image/png;base64,aW1n' } },
      { file: { file_data: 'data:application/pdf;base64,cGRm' } },
    ]);
  });

  test('streams its text', async () => {
    const mock = await mockOpenAi([{ reasoning: 'Hm', text: 'Good day' }]);
    onTestFinished(mock.close);
    const pieces = [];
    const request = {
      model: 'm',
      maxTokens: 9,
      messages: [{ role: 'user', content: [{ type: 'text', text: 'Hi' }] }],
    };
    const options = { signal: new AbortController().signal, onText: (text) => pieces.push(text) };
    await aiSdk(compatible(mock.baseURL)).call(request, options);
    expect(pieces).toEqual(['Goo', 'd day']);
  });

  test.each([
    ['none', null],
    ['zeros', { prompt_tokens: 0, completion_tokens: 0 }],
    ['no output', { prompt_tokens: 50 }],
  ])('that reports %s as usage is charged the reservation', async (_what, usage) => {
    const { run, log } = await runLocal([{ json: { total: 1 }, usage }], llm(asking));
    const { estimated, tokens, usd } = log.find(({ type }) => type === 'model.answered');
    expect([estimated, tokens.output, run.usage.usd]).toEqual([true, 1000, usd]);
    expect(usd).toBeGreaterThan(0.011);
  });

  test.each([
    ['inside', { completion_tokens: 50, total_tokens: 150 }],
    ['outside', { completion_tokens: 20, total_tokens: 150 }],
  ])('that counts reasoning %s its output pays for it once', async (_where, counts) => {
    const details = {
      prompt_tokens_details: { cached_tokens: 40 },
      completion_tokens_details: { reasoning_tokens: 30 },
    };
    const usage = { prompt_tokens: 100, ...counts, ...details };
    const { run } = await runLocal([{ json: { total: 1 }, usage }], llm(asking));
    expect(run.usage).toMatchObject({ inputTokens: 100, outputTokens: 50, usd: 0.000564 });
  });

  const now = { 'retry-after': '0', 'x-request-id': 'req_1' };
  test.each([
    [
      { status: 503, error: { message: 'Busy' }, headers: now },
      'model_unavailable',
      { status: 503, requestId: 'req_1' },
    ],
    [
      { status: 429, error: { message: 'Pay', code: 'insufficient_quota' } },
      'model_rejected',
      { code: 'insufficient_quota' },
    ],
    [{ status: 400, error: { message: 'No' } }, 'model_rejected', { status: 400 }],
    [{ text: 'No', finish: 'content_filter' }, 'model_refused', { category: 'content_filter' }],
  ])('that answers %j fails the step', async (reply, code, details) => {
    const { run } = await runLocal([reply], llm({ ...asking, retries: 0 }));
    expect(run.error).toMatchObject({ code, details });
    expect(run.usage.usd).toBe(reply.error ? 0 : 0.0002);
  });

  const begun = { choices: [{ index: 0, delta: { content: '{"total":1}' } }] };
  test.each([
    ['ends early', { events: [begun] }, /broke off/],
    ['holds an error', { events: [begun, { error: { message: 'Upstream died' } }] }, /Upstream died/],
    ['stalls', { events: [begun], stall: true }, /silent for 300ms/],
  ])('whose stream %s gives no answer, and keeps the reservation', async (_what, reply, message) => {
    const options = reply.stall && { stallTimeout: 300 };
    const { run } = await runLocal([reply], llm({ ...asking, retries: 0 }), options);
    expect(run.error).toMatchObject({ code: 'model_unavailable', message: expect.stringMatching(message) });
    expect(run.usage.outputTokens).toBe(1000);
  });

  test('does not get to run a tool on arguments that were cut off', async () => {
    const seen = [];
    const note = tool({ description: 'Notes', input: z.string(), run: (text) => seen.push(text) });
    const script = [{ tools: [{ name: 'note', input: '{"value":"ab' }] }, { json: { total: 1 } }];
    const { run, notes } = await runLocal(script, agent({ ...asking, tools: { note } }));
    expect([run.output, seen, notes('repair').length]).toEqual([{ total: 1 }, [], 1]);
  });

  test('is told when thinking used up maxTokens', async () => {
    const { run } = await runLocal([{ reasoning: 'Hm', finish: 'length' }], llm(asking));
    expect(run.error.message).toMatch(/Thinking used up maxTokens \(1000\).*lower effort/);
  });

  test('takes schemas that Anthropic does not', async () => {
    const Tree = z.object({
      at: z.date(),
      data: z.unknown(),
      get next() {
        return Tree.nullable();
      },
    });
    const many = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`f${n}`, z.string().optional()]));
    const output = z.object({ ...many, tree: Tree });
    const at = '2030-01-02T00:00:00.000Z';
    const json = { tree: { at, data: [1], next: { at, data: null, next: null } } };
    const { run } = await runLocal([{ json }], llm({ ...asking, output }));
    expect(run.output.tree.next).toEqual({ at: new Date(at), data: null, next: null });
    expect(() => llm({ ...asking, output, model: 'other/anthropic/claude-haiku-5.5' })).toThrow(
      /cannot|no type/,
    );
  });

  test("is no second opinion on Claude's work when it serves the same model", async () => {
    const model = 'other/anthropic/claude-haiku-5.5';
    const steps = {
      step: llm({ ...asking, model: HAIKU }),
      review: judge({ input: Answer, model, criteria: ['It adds up'] }),
    };
    const verdict = [{ json: { verdicts: [{ reason: 'It does.', pass: true }] } }];
    const { run } = await runOn(mockOpenAi(verdict), compatible, steps, {
      model,
      claude: [{ json: { total: 1 } }],
    });
    expect([run.error, run.outcome]).toEqual([null, 'unverified']);
  });
});

test("OpenAI's Responses API gets its encrypted reasoning back", async () => {
  const usage = { input_tokens: 100, output_tokens: 40, output_tokens_details: { reasoning_tokens: 30 } };
  const item = (output_index, fields, ...between) => [
    { type: 'response.output_item.added', output_index, item: fields },
    ...between,
    { type: 'response.output_item.done', output_index, item: { ...fields, status: 'completed' } },
  ];
  const turns = [
    [
      ...item(0, { type: 'reasoning', id: 'rs_1', encrypted_content: 'sealed' }),
      ...item(1, { type: 'function_call', id: 'fc_1', call_id: 'c1', name: 'look', arguments: '{"at":"a"}' }),
    ],
    item(
      0,
      { type: 'message', id: 'msg_1' },
      { type: 'response.output_text.delta', item_id: 'msg_1', output_index: 0, delta: '{"total":3}' },
    ),
  ];
  const mock = mockEvents((_body, index) => ({
    events: [...turns[index], { type: 'response.completed', response: { usage } }],
  }));
  const model = 'other/gpt-5';
  const step = agent({
    ...asking,
    model,
    tools: { look },
    effort: 'high',
    providerOptions: { openai: { store: false } },
  });
  const make = (baseURL) => createOpenAI({ baseURL, apiKey: 'mock' });
  const { run, requests } = await runOn(mock, make, { step }, { model });
  expect(run).toMatchObject({ output: { total: 3 }, usage: { outputTokens: 80 } });
  expect(requests[1]).toMatchObject({ reasoning: { effort: 'high' }, max_output_tokens: 1000 });
  expect(requests[1].input.slice(2)).toMatchObject([
    { type: 'reasoning', encrypted_content: 'sealed' },
    { type: 'function_call', call_id: 'c1' },
    { type: 'function_call_output', call_id: 'c1', output: 'saw a' },
  ]);
});

test('Gemini gets its thought signature back, and its thoughts are paid for', async () => {
  const parts = [
    { functionCall: { name: 'look', args: { at: 'a' } }, thoughtSignature: 'signed' },
    { text: '{"total":3}' },
  ];
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 10, thoughtsTokenCount: 30 };
  const mock = mockEvents((_body, index) => ({
    events: [
      {
        candidates: [{ content: { role: 'model', parts: [parts[index]] }, finishReason: 'STOP' }],
        usageMetadata,
      },
    ],
  }));
  const make = (baseURL) => createGoogleGenerativeAI({ baseURL, apiKey: 'mock' });
  const { run, requests } = await runOn(mock, make, {
    step: agent({ ...asking, tools: { look }, effort: 'low' }),
  });
  expect(run).toMatchObject({ output: { total: 3 }, usage: { outputTokens: 80 } });
  expect(requests[1].generationConfig).toMatchObject({ thinkingConfig: { thinkingLevel: 'low' } });
  expect(requests[1].contents.slice(1)).toMatchObject([
    { role: 'model', parts: [parts[0]] },
    { parts: [{ functionResponse: { name: 'look' } }] },
  ]);
});

test("a stream of OpenAI's that ends with no reason is an outage, and not a bad answer", async () => {
  const mock = mockOpenAi([{ events: [{ choices: [{ index: 0, delta: { content: '{"to' } }] }] }]);
  const make = (baseURL) => (name) => createOpenAI({ baseURL, apiKey: 'mock' }).chat(name);
  const { run } = await runOn(mock, make, { step: llm({ ...asking, retries: 0 }) });
  expect(run.error.code).toBe('model_unavailable');
});

describe('a provider', () => {
  async function optionsFor(specificationVersion, settings, provider = 'acme') {
    let options;
    const doStream = (given) => ((options = given), Promise.reject(new Error('Enough')));
    const messages = [{ role: 'user', content: [{ type: 'pdf', data: 'cGRm' }] }];
    const model = aiSdk(() => ({ specificationVersion, provider, doStream }));
    const { signal } = new AbortController();
    const { message } = await model.call({ model: 'm', maxTokens: 9, messages, ...settings }, { signal });
    return options ?? message;
  }

  test('of specification v4 gets effort and files in its forms', async () => {
    expect(await optionsFor('v4', { effort: 'xhigh' })).toMatchObject({
      reasoning: 'xhigh',
      prompt: [{ content: [{ data: { type: 'data', data: 'cGRm' } }] }],
    });
    expect(await optionsFor('v4', { thinking: false })).toMatchObject({ reasoning: 'none' });
  });

  test('for Vertex is told the effort as Google is', async () => {
    expect((await optionsFor('v3', { effort: 'low' }, 'google.vertex.chat')).providerOptions).toEqual({
      google: { thinkingConfig: { thinkingLevel: 'low' } },
    });
  });

  test('that cannot be told the effort, or is too old, is not called', async () => {
    expect(await optionsFor('v3', { effort: 'low' })).toMatch(/"acme" cannot be told.*providerOptions/);
    expect(await optionsFor('v2')).toMatch(/v3 or v4, not v2/);
  });

  test('that is not wrapped, or a model in its place, is refused', async () => {
    const provider = compatible('http://127.0.0.1:1');
    const opening = openEngine(pipeline({ step: llm(asking) }), undefined, {
      providers: { other: provider },
    });
    await expect(opening).rejects.toThrow(/providers.other must be a Model.*aiSdk\(\)/);
    expect(() => aiSdk(provider('m'))).toThrow(/not one of its models/);
  });
});
