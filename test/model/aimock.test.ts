import { LLMock } from '@copilotkit/aimock';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, anthropic, llm, tool } from '../../src/index.ts';
import { HAIKU, openEngine, pipeline } from '../support/model-runs.ts';

// Someone else's reading of the API, in case our own mock shares a mistake with our client.

const asking = {
  input: z.string(),
  output: z.object({ count: z.number() }),
  model: HAIKU,
  system: 'You count.',
  prompt: (text) => text,
};

async function runAgainst(prepare: (mock: LLMock) => void, step) {
  const mock = new LLMock({ port: 0, host: '127.0.0.1' });
  prepare(mock);
  const baseURL = await mock.start();
  onTestFinished(() => mock.stop());
  const engine = await openEngine(pipeline({ step }), anthropic({ apiKey: 'mock', baseURL }));
  return engine.wait((await engine.start('pipeline', 'How much tea?')).id);
}

test('an llm step is repaired', async () => {
  const run = await runAgainst((mock) => {
    mock.onMessage('not valid', { content: '{"count":7}' });
    mock.onMessage('tea', { content: '{"count":"seven"}' });
  }, llm(asking));
  expect(run).toMatchObject({ output: { count: 7 }, usage: { modelCalls: 2 } });
});

test('an agent thinks, calls a tool and answers', async () => {
  const stock = tool({
    description: 'Counts an item',
    input: z.object({ item: z.string() }),
    run: ({ item }) => `7 of ${item}`,
  });
  const run = await runAgainst(
    (mock) => {
      mock.on({ toolResultContains: '7 of tea' }, { content: '{"count":7}' });
      mock.onMessage('tea', {
        reasoning: 'I should look.',
        toolCalls: [{ name: 'stock', arguments: '{"item":"tea"}' }],
      });
    },
    agent({ ...asking, tools: { stock } }),
  );
  expect(run).toMatchObject({ output: { count: 7 }, usage: { modelCalls: 2 } });
});

test.each([
  [429, 'model_unavailable'],
  [529, 'model_unavailable'],
  [400, 'model_rejected'],
])('status %i is %s', async (status, code) => {
  const run = await runAgainst((mock) => mock.nextRequestError(status), llm({ ...asking, retries: 0 }));
  expect(run.error).toMatchObject({ code, details: { status } });
});
