import { randomUUID } from 'node:crypto';
import type { AnyActorLogic } from 'xstate';
import { z } from 'zod';
import { inputTokens } from '../../core/cost.ts';
import { isRecord } from '../../core/data.ts';
import type { Entry } from '../../core/log.ts';
import type { Part } from '../../core/model.ts';
import type { Run } from '../../core/run.ts';
import { KEPT } from '../../model/ai-sdk/spec.ts';
import { agent } from '../../steps/agent.ts';
import { llm } from '../../steps/llm.ts';
import { tool } from '../../steps/tools/tool.ts';

/* What Keelson takes for granted about a model's API, and the steps that show whether it holds. */

export type Answered = Extract<Entry, { type: 'model.answered' }>;

export type Finding = {
  readonly result: 'holds' | 'fails' | 'not shown' | 'skipped';
  readonly detail: string;
};

/** One run of one step, and the assumptions that are read from it. The first is what its request is for. */
export type Trial = {
  readonly step: AnyActorLogic;
  readonly assumptions: Readonly<Record<string, (run: Run, answers: readonly Answered[]) => Finding>>;
};

const TINY = 16;
/** Above the shortest prefix that any provider is known to cache, 4,096 tokens. */
const FILLER = Array.from({ length: 700 }, (_, index) => `Shelf ${1000 + 7 * index} is empty.`).join(' ');

const found = (holds: boolean, yes: string, no: string, result: Finding['result'] = 'fails'): Finding =>
  holds ? { result: 'holds', detail: yes } : { result, detail: no };

/** The AI SDK's client also keeps bare metadata, such as an item's id, in opaque parts. */
function isThinking(part: Part): boolean {
  return (
    part.type === 'opaque' &&
    isRecord(part.block) &&
    (part.block.type !== KEPT || part.block.reasoning !== undefined)
  );
}

export function trialsOf(model: string): Trial[] {
  const common = { input: z.unknown(), model, maxTokens: 2048, repairs: 0, retries: 0, patience: 0 };
  const code = randomUUID().slice(0, 8);
  const shelf = z.object({ shelf: z.number().int() });
  const looking = {
    ...common,
    output: z.object({ code: z.string() }),
    tools: { look: tool({ description: 'Gives the code on a shelf', input: shelf, run: () => code }) },
    maxTurns: 2,
  };
  const hasCode = ({ output }: Run): boolean => JSON.stringify(output).includes(code);
  const Ticket = z.object({
    note: z.string().optional(),
    kind: z.enum(['refund', 'question']),
    lines: z.array(z.object({ item: z.string(), dollars: z.number() })),
    due: z.iso.date().nullable(),
  });
  return [
    {
      step: llm({
        ...common,
        output: Ticket,
        prompt: () => 'Sort this ticket: "Refund my kettle, 45 dollars."',
      }),
      assumptions: {
        schemas: ({ error }) => found(!error, 'The first answer fitted its schema.', error?.message ?? ''),
        usage: (_run, [answer]) =>
          found(
            answer?.estimated === false,
            `It reported ${answer && inputTokens(answer.tokens)} tokens in and ${answer?.tokens.output} out.`,
            'It reported no usage, so each call is charged its whole reservation.',
          ),
      },
    },
    {
      step: llm({
        ...common,
        maxTokens: TINY,
        output: z.object({ story: z.string() }),
        prompt: () => 'Tell a story of 200 words.',
      }),
      assumptions: {
        truncation: ({ error }, [answer]) =>
          answer?.estimated && error?.code === 'model_truncated'
            ? { result: 'not shown', detail: 'It said that it stopped, but not after how many tokens.' }
            : found(
                error?.code === 'model_truncated' && (answer?.tokens.output ?? 0) <= TINY,
                `It stopped at maxTokens (${TINY}), and said so.`,
                error?.code === 'model_truncated'
                  ? `It used ${answer?.tokens.output} tokens with maxTokens at ${TINY}, so a call can cost more than it reserves.`
                  : 'It did not say that the answer was cut off.',
              ),
      },
    },
    {
      step: agent({ ...looking, system: FILLER, prompt: () => 'Look on shelf 3, and give its code.' }),
      assumptions: {
        tools: (run) =>
          found(
            hasCode(run),
            'It called a tool and used its result.',
            run.error?.message ?? "Its answer lacks the tool's result.",
          ),
        caching(_run, answers) {
          const read = answers.at(-1)?.tokens.cacheRead ?? 0;
          return found(
            read > 0,
            `The second turn read ${read} tokens from the cache.`,
            'No turn read from a cache.',
            'not shown',
          );
        },
      },
    },
    {
      step: agent({
        ...looking,
        effort: 'high',
        thinking: true,
        prompt: () => 'Look on the shelf whose number is the sum of the primes below 20, and give its code.',
      }),
      assumptions: {
        thinking: (_run, answers) =>
          found(
            answers.length > 1 && answers[0]?.content.some(isThinking) === true,
            'It took its thinking back in the next turn.',
            'It gave no thinking to send back.',
            'not shown',
          ),
      },
    },
  ];
}
