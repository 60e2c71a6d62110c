import { type Data, own, toData } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';
import { parse } from '../../core/schema.ts';
import type { Note, StepContext } from '../../core/step.ts';
import type { Tools } from './tool.ts';

/** An agent's tools, once the kernel has parsed the input that they were typed against. */
export type Toolbox = Tools<Data>;

/** One call of a tool: waiting to run, or with its `output` or its `error`. */
export type Call = { readonly name: string; readonly input: Data } & Progress;

export type Progress =
  | { readonly status: 'waiting' | 'running' }
  | { readonly status: 'done'; readonly output: Data }
  | { readonly status: 'failed'; readonly error: string };

/** What `finish` and `until` see of a call. */
export type Succeeded = { readonly name: string; readonly input: Data; readonly output: Data };

/** MCP allows dots and slashes in a tool's name, and the providers do not. */
export function wireName(name: string): string {
  return name.replace(/[./]/g, '_');
}

/** Decides whether a call may run. `earlier` are the calls that count towards a `max`. */
export function admit(
  tools: Toolbox,
  name: string,
  args: unknown,
  earlier: readonly { readonly name: string }[],
): Call {
  const refuse = (error: string): Call => ({ name, input: undefined, status: 'failed', error });
  const tool = own(tools, name);
  if (!tool)
    return refuse(
      `There is no tool "${name}". The tools are: ${Object.keys(tools).map(wireName).join(', ') || 'none'}.`,
    );
  const parsed = parse(tool.input, args);
  if (!parsed.ok) return refuse(`The arguments are not valid: ${parsed.message}`);
  if (tool.max !== Infinity && earlier.filter((call) => call.name === name).length >= tool.max) {
    return refuse(
      `Refused: the limit of ${tool.max} for "${name}" has been reached. This one was not recorded.`,
    );
  }
  return { name, input: parsed.value, status: 'waiting' };
}

/** Runs an admitted call. `key` tells it apart from the invocation's other calls. Never throws. */
export async function runTool(
  tools: Toolbox,
  call: { readonly name: string; readonly input: Data; readonly key: string },
  input: Data,
  ctx: StepContext,
): Promise<Progress> {
  const fail = (error: string): Progress => ({ status: 'failed', error });
  const tool = own(tools, call.name);
  if (!tool) return fail(`The tool "${call.name}" no longer exists.`);
  try {
    const context = { ...ctx, input, idempotencyKey: `${ctx.idempotencyKey}.${call.key}` };
    // `admit` parsed the arguments with the schema that types them.
    const output = toData(await tool.run(call.input as never, context), 'The result');
    const { length } = resultText(output);
    if (length <= tool.maxResult) return { status: 'done', output };
    return fail(
      `The tool ran, but its result of ${length} characters is over the limit of ${tool.maxResult}. Ask for less.`,
    );
  } catch (error) {
    return fail(messageOf(error).slice(0, tool.maxResult).trim() || 'The tool failed.');
  }
}

export function resultText(output: Data): string {
  const text = typeof output === 'string' ? output : (JSON.stringify(output) ?? '');
  return text.trim() === '' ? '(no output)' : text;
}

export function succeededCalls(calls: readonly Call[]): Succeeded[] {
  return calls
    .filter((call) => call.status === 'done')
    .map(({ name, input, output }) => ({ name, input, output }));
}

export function toolNote(call: Call): Note {
  const { status: _status, ...data } = call;
  return { note: 'tool', data };
}
