import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, anthropic, tool } from '../../src/index.ts';
import { HAIKU, openEngine, pipeline } from '../support/model-runs.ts';

// The only test that leaves the machine. Its budget holds it to five cents.
test.runIf(process.env.ANTHROPIC_API_KEY)(
  'an agent uses a tool and answers through the live API',
  async () => {
    const step = agent({
      input: z.string(),
      output: z.object({ count: z.int().min(0) }),
      model: HAIKU,
      system: 'Answer from the tool alone.',
      prompt: (item) => `How many tins of ${item} are in stock?`,
      tools: {
        stock: tool({
          description: 'Counts the tins of an item',
          input: z.object({ item: z.string() }),
          run: () => 731,
        }),
      },
      maxTurns: 4,
    });
    const engine = await openEngine(pipeline({ step }, { budget: { usd: 0.05 } }), anthropic());
    const run = await engine.wait((await engine.start('pipeline', 'tea')).id);
    expect(run).toMatchObject({ error: null, output: { count: 731 } });
    expect(run.usage.usd).toBeGreaterThan(0);
  },
);
