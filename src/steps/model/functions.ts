import type { Data } from '../../core/data.ts';
import { validOutput } from '../../core/function-step.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { failed, type StepContext, type StepFunction, succeeded } from '../../core/step.ts';
import { readVerdict } from '../check.ts';
import { watched } from '../reads.ts';
import { admit, type Call, runTool, type Succeeded, type Toolbox, wireName } from '../tools/calls.ts';
import type { Returned, Script } from './conversation.ts';
import { appearsIn, firstMessage } from './transcript.ts';

type Given = (value: unknown, ctx: StepContext & Readonly<Record<string, unknown>>) => unknown;

/** The user's side of a model step. */
type UserCode = {
  readonly output: Schema;
  readonly prompt: Given;
  readonly offline?: Given;
  readonly finish?: Given;
  readonly until?: Given;
};

/** The functions that the reducer in conversation.ts asks for. Each cast is of arguments that it wrote. */
export function modelFunctions(
  { tools, answer, judges }: Script,
  user: UserCode,
): Record<string, StepFunction> {
  const review = (code: Given | undefined, input: Data, args: Data, ctx: StepContext): unknown => {
    const { value, toolCalls } = args as { value: Data; toolCalls: readonly Succeeded[] };
    return code?.(value, { ...ctx, input, toolCalls });
  };
  return {
    // A backtest asks for the message alone, since describing a tool may start its server.
    async prompt(input, isBare, ctx) {
      const shown = judges ? watched(input) : undefined;
      const message = firstMessage(await user.prompt(shown ? shown.view : input, ctx));
      const context = { ...ctx, input };
      const described = await Promise.all(
        Object.entries(isBare ? {} : tools).map(async ([name, tool]) => ({
          name: wireName(name),
          ...(await tool.describe(context)),
        })),
      );
      return succeeded({
        messages: [message],
        ...(shown && { read: shown.read(appearsIn(message)) }),
        tools: described.length ? described : undefined,
      } satisfies Returned['prompt']);
    },
    async offline(input, _args, ctx) {
      const calls: Call[] = [];
      const given = await user.offline?.(input, { ...ctx, tools: callable(tools, calls, input, ctx) });
      const parsed = parse(answer, given);
      if (parsed.ok)
        return succeeded({ answer: parsed.value, calls: [...calls] } satisfies Returned['offline']);
      return failed('invalid_output', `The offline answer is not valid: ${parsed.message}`, {
        issues: parsed.issues,
      });
    },
    tool: async (input, args, ctx) =>
      succeeded(await runTool(tools, args as { name: string; input: Data; key: string }, input, ctx)),
    finish: async (input, args, ctx) => validOutput(user.output, await review(user.finish, input, args, ctx)),
    until: async (input, args, ctx) => readVerdict(await review(user.until, input, args, ctx)),
  };
}

/** The tools as plain functions, under the rules that hold for a model. Each call is added to `calls`. */
function callable(tools: Toolbox, calls: Call[], input: Data, ctx: StepContext): Record<string, unknown> {
  const call = async (name: string, args: unknown): Promise<Data> => {
    let made = admit(
      tools,
      name,
      args,
      calls.filter(({ status }) => status !== 'failed'),
    );
    const index = calls.push(made) - 1;
    if (made.status === 'waiting') {
      made = { ...made, ...(await runTool(tools, { ...made, key: `offline.${index}` }, input, ctx)) };
      calls[index] = made;
    }
    if (made.status === 'failed') throw new Error(`${name}: ${made.error}`);
    return made.status === 'done' ? made.output : undefined;
  };
  return Object.fromEntries(Object.keys(tools).map((name) => [name, (args: unknown) => call(name, args)]));
}
