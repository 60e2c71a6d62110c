import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { code, fanOut, llm } from '../../src/index.ts';
import { scriptedModel, testRun } from '../../src/testing/index.ts';
import { HAIKU, pipeline } from '../support/model-runs.ts';

const Claim = z.object({ dollars: z.number(), card: z.string() });
const Refund = z.object({ amount: z.number().max(100) });
const inCents = () => z.object({ dollars: z.number().transform((dollars) => dollars * 100) });

const asking = (options) =>
  llm({ input: Claim, output: Refund, model: HAIKU, prompt: () => 'How much?', repairs: 0, ...options });
const rule = (options) => code({ input: Claim, output: Refund, run: () => ({ amount: 1 }), ...options });

/** The run of a step whose models answer nonsense. */
async function fallBack(step) {
  const model = scriptedModel([{ answer: {} }, { answer: {} }]);
  return (await testRun(pipeline({ step }), { input: { dollars: 5, card: '4242' }, model })).run;
}

test('a transform in a shared schema is applied once, on the way in and on the way out', async () => {
  const shared = { input: inCents(), output: inCents() };
  const run = await fallBack(asking({ ...shared, fallback: rule({ ...shared, run: (input) => input }) }));
  expect(run.output).toEqual({ dollars: 5 * 100 * 100 });
});

test.each([
  ['a fallback', (fallback) => fallback],
  ["a fallback's fallback", (fallback) => asking({ fallback })],
])('%s sees only what its own schema gives', async (_name, nest) => {
  const run = vi.fn(() => ({ amount: 1 }));
  await fallBack(asking({ fallback: nest(rule({ input: inCents(), run })) }));
  expect(run).toHaveBeenCalledExactlyOnceWith({ dollars: 500 }, expect.anything());
});

test('a fallback does not run on input that breaks its schema', async () => {
  const fallback = rule({ input: z.object({ dollars: z.number().max(2) }) });
  expect((await fallBack(asking({ fallback }))).error?.code).toBe('invalid_input');
});

test("a fallback's output must pass the schema of the step that it stands in for", async () => {
  const fallback = rule({ output: z.object({ amount: z.number() }), run: () => ({ amount: 5000 }) });
  expect((await fallBack(asking({ fallback }))).error).toMatchObject({
    code: 'invalid_output',
    details: { issues: [{ path: 'amount' }] },
  });
});

test.each([
  ['input', { input: inCents(), fallback: rule({ input: inCents() }) }],
  ['input', { input: z.lazy(() => z.array(inCents()).optional()), fallback: rule({}) }],
  ['output', { output: inCents(), fallback: rule({ output: inCents() }) }],
])('an %s schema that could not be applied exactly once must be shared (%#)', (side, options) => {
  expect(() => asking(options)).toThrow(`Give both the same ${side} schema`);
});

test.each([
  ['a workflow', pipeline({ rule: rule({}) }, { input: Claim, output: Refund })],
  ['a fan-out', fanOut({ each: rule({}), max: 2 })],
])('%s is refused as a fallback', (_name, fallback) => {
  expect(() => asking({ fallback })).toThrow('a fallback is one step');
});
