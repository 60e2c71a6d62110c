import { expectTypeOf, test } from 'vitest';
import type { AnyActorLogic, OutputFrom } from 'xstate';
import { z, type ZodType } from 'zod';
import {
  agent,
  type AgentOptions,
  approval,
  type ApprovalOptions,
  check,
  type CheckOptions,
  code,
  type CodeOptions,
  effect,
  type EffectOptions,
  fanOut,
  type FanOutOptions,
  judge,
  type JudgeOptions,
  llm,
  type LlmOptions,
  proposal,
  type Tools,
} from 'keelson';

const Ticket = z.object({ text: z.string() });
const Kind = z.enum(['refund', 'question']);
const model = 'claude-haiku-5-5';

// One for each kind of step, as a team writes them to share its defaults.
export const ours = {
  llm: <I extends ZodType, O extends ZodType>(options: Omit<LlmOptions<I, O>, 'model'>) =>
    llm({ ...options, model }),
  agent: <I extends ZodType, O extends ZodType, T extends Tools>(
    options: Omit<AgentOptions<I, O, T>, 'model'>,
  ) => agent<I, O, T>({ ...options, model }),
  judge: <I extends ZodType>(options: Omit<JudgeOptions<I>, 'model'>) => judge({ ...options, model }),
  code: <I extends ZodType, O extends ZodType>(options: CodeOptions<I, O>) =>
    code({ retries: 2, ...options }),
  check: <I extends ZodType>(options: CheckOptions<I>) => check({ timeout: '1m', ...options }),
  approval: <I extends ZodType>(options: ApprovalOptions<I>) => approval({ expires: '3d', ...options }),
  effect: <I extends ZodType, O extends ZodType>(options: EffectOptions<I, O>) =>
    effect({ irreversible: true, ...options }),
  fanOut: <Each extends AnyActorLogic>(options: Omit<FanOutOptions<Each>, 'max'>) =>
    fanOut({ ...options, max: 50 }),
};

test("a user's own factory keeps the types of the step that it makes", () => {
  const triage = ours.llm({ input: Ticket, output: Kind, prompt: ({ text }) => text });
  expectTypeOf<OutputFrom<typeof triage>>().toEqualTypeOf<'refund' | 'question'>();
  // @ts-expect-error The input has no such field.
  ours.llm({ input: Ticket, output: Kind, prompt: ({ body }) => body });
  ours.agent({
    input: Ticket,
    output: Kind,
    prompt: ({ text }) => text,
    tools: { reply: proposal({ description: 'Replies', input: Ticket, max: 1 }) },
    until: (_kind, { toolCalls }) => ({ pass: toolCalls.some(({ input }) => input.text !== '') }),
  });
  // @ts-expect-error Not one of the kinds.
  ours.effect({ input: Ticket, output: Kind, run: () => 'spam' });
});
