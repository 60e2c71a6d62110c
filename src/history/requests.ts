import type { ChartStep } from '../core/chart.ts';
import { type Data, equal } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type { Entry } from '../core/log.ts';
import type { ModelRequest } from '../core/model.ts';
import type { Ended, Next, StepEnv } from '../core/step.ts';
import type { Invocation } from './invocations.ts';
import type { StepEnd } from './replay/milestones.ts';
import type { Paired } from './replay/player.ts';
import { failureIn } from './replay/results.ts';

/* Whether today's model step would have asked what the recorded one did, and made the same of the answers. */

type Called = Extract<Entry, { type: 'model.called' }>;

/** The call that began the attempt which this entry ends. Only such a call is logged with `system`. */
export function firstCall({ entries }: Invocation, end: StepEnd): Called | undefined {
  const since = entries.findLast(({ seq, type }) => seq < end.seq && type === 'step.fallback')?.seq ?? 0;
  return entries.findLast(
    (entry): entry is Called =>
      entry.type === 'model.called' && entry.seq > since && entry.seq < end.seq && 'system' in entry,
  );
}

/** What has changed among the settings that a chart holds, if anything. */
export function changedSetting(
  { step }: Paired,
  { model: then }: ChartStep,
  call: Called | undefined,
): string | undefined {
  const { name, maxTokens, system, effort, thinking, providerOptions, tools } = step.traits.model ?? {};
  if ((call?.model ?? then?.name) !== name) return 'model';
  if ((call?.maxTokens ?? then?.maxTokens) !== maxTokens) return 'maxTokens';
  if (((call ? call.system : then?.system) || '') !== (system || '')) return 'system prompt';
  if (!equal([then?.effort, then?.thinking, then?.providerOptions], [effort, thinking, providerOptions]))
    return 'effort, thinking or providerOptions';
  return equal(then?.tools, tools) ? undefined : 'list of tools';
}

/** What has changed in the conversation, if anything. It gives today's reducer the `prompt`, and the recorded answers. */
export function changedConversation(
  { recorded, running, step }: Paired,
  prompt: Ended,
  call: Called,
  end: StepEnd,
): string | undefined {
  const env: StepEnv = {
    input: running.input,
    now: recorded.startedAt,
    offline: false,
    tainted: false,
    stepsLeft: Infinity,
  };
  let next = step.begin(env);
  if (next.type === 'continue') next = step.resume(next.state, 'prompt', prompt, env);
  const request = requestIn(next);
  if (!equal(request?.messages, call.messages.slice(0, 1))) return 'prompt';
  // The first release did not log it.
  if (call.schema !== undefined && call.schema !== digest(request?.schema)) return 'output schema';
  // An agent's answers lead to its tools, which are not run.
  if (step.traits.model?.loops) return undefined;

  const answers = recorded.entries
    .filter((each) => each.type === 'model.answered')
    .filter(({ seq }) => seq > call.seq && seq < end.seq);
  if (answers.some(({ stop }) => stop === 'paused')) return undefined;
  for (const answer of answers) {
    if (next.type !== 'continue' || !requestIn(next)) return 'output schema';
    next = step.resume(next.state, 'model', { ...answer, type: 'answer' }, env);
  }
  return endsAlike(next, end) ? undefined : 'output schema or repairs';
}

function requestIn(next: Next<Data>): ModelRequest | undefined {
  const command = next.type === 'continue' ? next.start?.model : undefined;
  return command?.type === 'model' ? command.request : undefined;
}

/** A call may have failed where today's step asks again, and `finish` is not run. */
function endsAlike(next: Next<Data>, end: StepEnd): boolean {
  const failure = failureIn(end);
  if (next.type === 'value') return end.type === 'step.finished' && equal(next.value, end.output);
  if (next.type === 'failure') return next.failure.code === failure?.code;
  const wasNotValid = failure?.code === 'invalid_output';
  if (requestIn(next)) return failure !== undefined && !wasNotValid;
  return !wasNotValid || !('repairs' in Object(failure.details));
}
