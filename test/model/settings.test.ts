import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { priceOf } from '../../src/core/cost.ts';
import { modelFamily } from '../../src/core/model-name.ts';
import { anthropic, llm } from '../../src/index.ts';
import { PRICES } from '../../src/model/prices.ts';
import { ANSWER } from '../support/engine-flows.ts';
import { openEngine, openMock, pipeline, runStep, SONNET } from '../support/model-runs.ts';

const asking = (options) =>
  llm({
    input: z.any(),
    output: z.object({ ok: z.boolean() }),
    model: SONNET,
    prompt: () => 'Hi',
    ...options,
  });
const OK = { json: { ok: true }, usage: { input: 1000, output: 100 } };
const withOptions = (options) => asking({ providerOptions: { anthropic: options } });

describe("a step's settings", () => {
  test.each([
    [{ effort: 'low' }, { output_config: { effort: 'low', format: { type: 'json_schema' } } }],
    [{ thinking: true }, { thinking: { type: 'adaptive' } }],
    [{ thinking: false }, { thinking: { type: 'disabled' } }],
    [{ thinking: { budgetTokens: 2000 } }, { thinking: { type: 'enabled', budget_tokens: 2000 } }],
    [
      { providerOptions: { anthropic: { metadata: { user_id: 'u' } }, openai: { seed: 1 } } },
      { metadata: { user_id: 'u' } },
    ],
  ])('%j reach the API', async (options, body) => {
    const { requests } = await runStep(asking(options), {}, [OK]);
    expect(requests[0].body).toMatchObject(body);
  });

  test.each([
    [{ effort: 'hgih' }, /effort is one of low/],
    [{ thinking: { budgetTokens: 8192 } }, /below maxTokens \(8192\)/],
    [{ thinking: 'yes' }, /thinking is true, false/],
    [{ providerOptions: { seed: 1 } }, /under their provider's name/],
    [{ providerOptions: { local: { max_tokens: 1e6 } } }, /providerOptions.local.max_tokens would replace/],
  ])('%j are refused', (options, message) => {
    expect(() => asking(options)).toThrow(message);
  });

  const search = { tools: [{ type: 'web_search_20260209', name: 'web_search' }] };
  test.each([search, { speed: 'fast' }, { service_tier: 'priority' }, { from_the_future: 1 }])(
    'such as %j start no run under a money budget',
    async (options) => {
      const engine = await openEngine(pipeline({ step: withOptions(options) }), { call: () => ANSWER });
      await expect(engine.start('pipeline')).rejects.toMatchObject({
        code: 'unknown_price',
        message: expect.stringContaining(
          `providerOptions.anthropic.${Object.keys(options)[0]} may cost more`,
        ),
      });
    },
  );

  test('may be anything without one, or for a free model', async () => {
    const step = withOptions(search);
    const model = { call: async () => ANSWER };
    const unlimited = await openEngine(pipeline({ step }, { budget: { usd: Infinity } }), model);
    const free = await openEngine(pipeline({ step }), model, {
      prices: { [SONNET]: { input: 0, output: 0 } },
    });
    for (const engine of [unlimited, free])
      expect((await engine.wait((await engine.start('pipeline')).id)).output).toEqual({ ok: true });
  });
});

describe('a price', () => {
  test('is a tenth higher for inference in the US, and so is the reservation', async () => {
    const cost = async (step, reply) => (await runStep(step, {}, [reply])).run.usage.usd;
    const inUs = asking({ retries: 0, providerOptions: { anthropic: { inference_geo: 'us' } } });
    expect(await cost(inUs, OK)).toBe(0.0033);
    const cut = { ...OK, fault: 'cut' };
    expect((await cost(inUs, cut)) / (await cost(asking({ retries: 0 }), cut))).toBeCloseTo(1.1);
  });

  test.each([
    ['global.anthropic.claude-sonnet-5-6', 2],
    ['eu.anthropic.claude-haiku-4-5-20251001-v1:0', 1.1],
    ['bedrock/anthropic.claude-opus-4-6-v1', 5.5],
    ['claude-opus-4-5@20251101', 5.5],
    ['claude-opus-4-5-20251101', 5],
    ['local/claude-opus-4-5', undefined],
  ])('of %s is %s for input', (model, input) => {
    expect(priceOf(PRICES, model)?.input).toBe(input);
  });

  test("of a regional endpoint holds when it answers under Anthropic's name", async () => {
    const step = asking({ model: 'us.anthropic.claude-sonnet-5-6' });
    expect((await runStep(step, {}, [{ ...OK, model: SONNET }])).run.usage.usd).toBe(0.0033);
  });
});

test.each([
  ['an overload that is streamed before any answer costs only its input', { ...OK, fault: 'early' }, 0.00201],
  [
    'usage that is all zeros costs the reservation',
    { ...OK, usage: { input: 0, output: 0 } },
    expect.closeTo(0.085, 2),
  ],
])('%s', async (_what, reply, usd) => {
  expect((await runStep(asking({ retries: 0 }), {}, [reply])).run.usage.usd).toEqual(usd);
});

test("a prompt beyond Claude's context is reserved whole for another model", async () => {
  const flow = pipeline(
    { step: asking({ model: 'long', prompt: () => 'x'.repeat(3e6) }) },
    { budget: { usd: 2 } },
  );
  const engine = await openEngine(
    flow,
    { call: async () => ANSWER },
    { prices: { long: { input: 1, output: 1 } } },
  );
  expect((await engine.wait((await engine.start('pipeline')).id)).error.code).toBe('budget_exceeded');
});

test('a model has one family, whoever serves it', () => {
  const names = [
    'claude-haiku-4-5-20251001',
    'us.anthropic.claude-haiku-4-5-20251001-v1:0',
    'claude-haiku-4-5@20251001',
    'openrouter/anthropic/claude-4.5-haiku-20251001',
    'openrouter/anthropic/claude-haiku-4.5:nitro',
  ];
  expect(new Set(names.map(modelFamily))).toEqual(new Set(['claude-haiku-4-5']));
  expect(modelFamily('openai/gpt-5-2025-08-07')).toBe(modelFamily('azure/GPT-5'));
  expect(modelFamily('local/qwen3:8b')).not.toBe(modelFamily('local/qwen3:32b'));
});

describe('a Model of your own', () => {
  async function runWith(result) {
    const engine = await openEngine(pipeline({ step: asking() }), { call: async () => result });
    return engine.wait((await engine.start('pipeline')).id);
  }

  test('is not charged for a call that it rejects', async () => {
    expect((await runWith({ type: 'rejected', message: 'No key' })).usage).toMatchObject({
      usd: 0,
      outputTokens: 0,
    });
  });

  test('cannot switch the budget off with a count that is no number', async () => {
    const { usage } = await runWith({ ...ANSWER, tokens: { input: 10, output: undefined } });
    expect(usage.outputTokens).toBe(8192);
    expect(usage.usd).toBeGreaterThan(0.08);
  });

  test('needs no Anthropic key when it serves every step', async () => {
    const mock = await openMock([OK]);
    const flow = pipeline({ step: asking({ model: `eu/${SONNET}` }) }, { budget: { usd: Infinity } });
    const engine = await openEngine(flow, anthropic({ apiKey: '' }), {
      providers: { eu: anthropic(mock.options) },
    });
    expect((await engine.wait((await engine.start('pipeline')).id)).output).toEqual({ ok: true });
    expect(mock.requests[0].body.model).toBe(SONNET);
  });
});
