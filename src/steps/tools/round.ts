import { type Data, own } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';
import type { ModelRequest, Part } from '../../core/model.ts';
import type { Command } from '../../core/step.ts';
import {
  admit,
  type Call,
  type Progress,
  resultText,
  type Succeeded,
  type Toolbox,
  wireName,
} from './calls.ts';

/** The tool calls of one answer, in the model's order. A call's slot is `tool.<index>`. */
export type Round = readonly (Call & { readonly id: string })[];

export function openRound(
  tools: Toolbox,
  content: readonly Part[],
  earlier: readonly Succeeded[],
  shown: ModelRequest['tools'] = [],
): Round {
  const counted: { readonly name: string }[] = [...earlier];
  const admitWritten = (asked: string, input: Data): Call => {
    const name = Object.keys(tools).find((each) => wireName(each) === asked) ?? asked;
    try {
      const args = own(tools, name)?.decode(input, shown.find((each) => each.name === asked)?.schema);
      return admit(tools, name, args, counted);
    } catch (error) {
      return { name, input, status: 'failed', error: `The arguments are not valid: ${messageOf(error)}` };
    }
  };
  return content
    .filter((part) => part.type === 'toolCall')
    .map(({ id, name, input }) => {
      const call = admitWritten(name, input);
      if (call.status === 'failed') return { ...call, id, input };
      counted.push(call);
      return { ...call, id };
    });
}

/** Starts what may run now: reads side by side, but a write alone, after all that the model put before it. */
export function startCalls(
  tools: Toolbox,
  round: Round,
  turn: number,
): { round: Round; start: Record<string, Command> } {
  const start: Record<string, Command> = {};
  if (round.some(({ status }) => status === 'running')) return { round, start };
  const next = [...round];
  for (const [index, call] of round.entries()) {
    if (call.status !== 'waiting') continue;
    const writes = own(tools, call.name)?.access === 'write';
    if (writes && Object.keys(start).length > 0) break;
    const args = { name: call.name, input: call.input, key: `${turn}.${index}` };
    start[`tool.${index}`] = { type: 'function', name: 'tool', args };
    next[index] = { ...call, status: 'running' };
    if (writes) break;
  }
  return { round: next, start };
}

export function endCall(round: Round, slot: string, progress: Progress): { round: Round; call: Call } {
  const index = Number(slot.slice('tool.'.length));
  const running = round[index];
  if (!running) throw new TypeError(`No tool call has the slot "${slot}".`);
  const call = { ...running, ...progress };
  return { round: round.with(index, call), call };
}

/** A result for every call, or undefined while some have none. */
export function roundResults(round: Round): Part[] | undefined {
  const results: Part[] = [];
  for (const call of round) {
    const { id } = call;
    if (call.status === 'done')
      results.push({ type: 'toolResult', id, text: resultText(call.output), isError: false });
    else if (call.status === 'failed')
      results.push({ type: 'toolResult', id, text: call.error, isError: true });
    else return undefined;
  }
  return results;
}
