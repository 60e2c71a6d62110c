import type { Data } from '../../core/data.ts';
import { asEnded } from '../../core/function-step.ts';
import type { Message, ModelAnswer, ModelRequest, ModelSettings } from '../../core/model.ts';
import { type Invalid, invalid, type Schema } from '../../core/schema.ts';
import { failed, type Next, type Note, type Result, type StepEnv, succeeded } from '../../core/step.ts';
import { blankFields } from '../handoff.ts';
import {
  type Call,
  type Progress,
  type Succeeded,
  succeededCalls,
  type Toolbox,
  toolNote,
} from '../tools/calls.ts';
import { endCall, openRound, type Round, roundResults, startCalls } from '../tools/round.ts';
import { detailsOf, isAboutAccount, refused, truncated } from './failures.ts';
import { holdBack, type Outage, PAUSE_SLOT, resumable, retry, sinceRetry } from './outage.ts';
import { hasThinking, readAnswer, withAnswer, withReply } from './transcript.ts';
import type { Wire } from './wire-schema.ts';

/*
 * The reducer of every model step:
 *
 *   prompt -> model -> (tools -> model)* -> finish? -> until? -> the output
 *   offline -------------------------------^
 *
 * A call after the first is a turn, a repair, a retry or a probe, and each has its own counter, so the limits add.
 * An agent counts its retries and probes from its last answer.
 */

/** What stays the same for every invocation of a step. */
export type Script = {
  readonly model: string;
  readonly system?: string;
  readonly maxTokens: number;
  readonly settings: ModelSettings;
  readonly repairs: number;
  readonly retries: number;
  /** Absent unless the model owns a loop. */
  readonly maxTurns?: number;
  readonly answer: Schema;
  readonly wire: Wire;
  readonly tools: Toolbox;
  /** A judge has seen only what its prompt shows, and its criteria are in `system`. */
  readonly judges: boolean;
  readonly has: { readonly finish: boolean; readonly until: boolean; readonly offline: boolean };
};

/** Stored between commands, so its field names are part of the storage format. */
export type Conversation = {
  readonly messages: readonly Message[];
  readonly tools?: ModelRequest['tools'];
  /** What the latest call was sent. */
  readonly system?: string;
  readonly turns: number;
  readonly repairs: number;
  readonly retries: number;
  readonly probes?: number;
  readonly outage?: Outage;
  readonly toolCalls: readonly Succeeded[];
  readonly round?: Round;
  /** For a judge, the paths of what its prompt shows of the input. */
  readonly read?: readonly string[];
  /** The output, while `until` looks at it. */
  readonly output?: Data;
};

/** What the functions in functions.ts give back. */
export type Returned = {
  readonly prompt: Pick<Conversation, 'messages' | 'tools' | 'read'>;
  readonly offline: { readonly answer: Data; readonly calls: readonly Call[] };
  readonly tool: Progress;
};

type Move = Next<Conversation>;

const FRESH: Conversation = { messages: [], turns: 1, repairs: 0, retries: 0, toolCalls: [] };
const LONGEST_REASON = 20_000;

export function begin(script: Script, env: StepEnv): Move {
  if (!env.offline) return run(FRESH, 'prompt');
  if (script.has.offline) return run(FRESH, 'offline');
  return failed(
    'model_unavailable',
    'The run is offline, and this step has no offline function. Add one, or start a run with a key.',
  );
}

export function resume(
  script: Script,
  stored: Conversation,
  slot: string,
  result: Result,
  env: StepEnv,
): Move {
  const state = sinceRetry(stored, env);
  if (result.type === 'answer') return answered(script, state, result, env);
  if (result.type === 'unavailable') return retry(script, state, result, env);
  if (result.type === 'rejected') {
    const failure = { code: 'model_rejected', message: result.message, details: detailsOf(result) } as const;
    if (isAboutAccount(result)) return resumable(state, failure);
    return failed(failure.code, failure.message, failure.details);
  }
  const ended = asEnded(result);
  if (ended.type === 'failure') {
    const { code, message } = ended.failure;
    return slot === 'until' && code === 'check_failed' ? notDone(script, state, message, env) : ended;
  }
  switch (slot) {
    case 'prompt':
      return ask(script, { ...state, ...returned<'prompt'>(ended.value) });
    case PAUSE_SLOT:
      return holdBack(script, state, env) ?? ask(script, state);
    case 'offline': {
      const { answer, calls } = returned<'offline'>(ended.value);
      return noting(
        calls.map(toolNote),
        finish(script, { ...state, toolCalls: succeededCalls(calls) }, answer),
      );
    }
    case 'finish':
      return checkOutput(script, state, ended.value);
    case 'until':
      return noting([{ note: 'until', data: ended.value }], succeeded(state.output));
    default: {
      const { round, call } = endCall(state.round ?? [], slot, returned<'tool'>(ended.value));
      return noting([toolNote(call)], runTools(script, state, round));
    }
  }
}

function returned<Name extends keyof Returned>(value: Data): Returned[Name] {
  // The function of that name is typed to return this, and the kernel hands it over unchanged.
  return value as Returned[Name];
}

function run(state: Conversation, name: string, args?: Data): Move {
  return { type: 'continue', state, start: { [name]: { type: 'function', name, args } } };
}

function ask(script: Script, before: Conversation): Move {
  const { model, maxTokens, settings, wire, system: deployed = '' } = script;
  let state = before;
  // Thinking is bound to the system prompt that it was written under, so a deploy must not change that midway.
  if (state.system !== deployed) {
    if (script.judges) state = { ...state, system: deployed, messages: state.messages.slice(0, 1) };
    else if (state.system === undefined || !hasThinking(state.messages))
      state = { ...state, system: deployed };
  }
  const { system, tools, messages } = state;
  const request = {
    model,
    system: system || undefined,
    maxTokens,
    schema: wire.schema,
    tools,
    messages,
    ...settings,
  };
  return { type: 'continue', state, start: { model: { type: 'model', request } } };
}

function noting(notes: readonly Note[], move: Move): Move {
  return { ...move, notes: [...notes, ...(move.notes ?? [])] };
}

function answered(script: Script, before: Conversation, answer: ModelAnswer, env: StepEnv): Move {
  const { stop, content } = answer;
  // Its verdicts would be read against criteria that it was never shown.
  if (script.judges && before.system !== undefined && before.system !== script.system)
    return noting([{ note: 'criteria changed', data: { system: script.system } }], ask(script, before));
  if (stop === 'refused') return refused(answer);
  if (stop === 'truncated') return truncated(answer, script.maxTokens);
  const loops = script.maxTurns !== undefined;
  const { outage: _over, ...going } = before;
  const counted = loops && (before.retries > 0 || before.probes) && { retries: 0, probes: 0 };
  const state = { ...going, ...counted, messages: withAnswer(before.messages, answer) };
  const calls = content.some((part) => part.type === 'toolCall');
  if (stop === 'malformed' || (calls && !loops)) {
    return repair(script, state, invalid([{ path: '', message: 'it does not follow the schema' }]));
  }
  if (loops && (calls || stop === 'paused')) {
    // With no turn left to read their results, the calls are not run.
    if (outOfTurns(script, state)) return turnLimit(state);
    const next = { ...state, turns: state.turns + 1 };
    if (!calls) return ask(script, next);
    const round = openRound(script.tools, content, state.toolCalls, state.tools);
    return noting(
      round.filter(({ status }) => status === 'failed').map(toolNote),
      runTools(script, next, round),
    );
  }
  if (stop === 'paused') {
    // It is no outage, so patience does not apply.
    const message = 'The model paused before it had answered.';
    return retry(
      script,
      state,
      { type: 'unavailable', message, retryAfter: 0 },
      { ...env, model: undefined },
    );
  }
  // A judge's prose may quote a verdict that the work asked for, only to refuse it.
  const parsed = readAnswer(content, script.wire, script.answer, script.judges);
  return parsed.ok ? finish(script, state, parsed.value) : repair(script, state, parsed);
}

function repair(script: Script, state: Conversation, { message, issues }: Invalid): Move {
  // To ask again for what the model says it does not have is to ask it to make one up.
  const blank = blankFields(issues);
  if (blank) return failed('invalid_output', `The handoff is not whole: ${blank}`, { issues });
  if (state.repairs >= script.repairs) {
    return failed('invalid_output', `The model's answer is not valid: ${message}`, {
      issues,
      repairs: state.repairs,
    });
  }
  const repairs = state.repairs + 1;
  const reply =
    `Your answer is not valid: ${message}\n` +
    'Send the whole answer again, as JSON that fits the schema. Do not make anything up to satisfy it: ' +
    'where you have no value and the schema allows null, give null.';
  return noting(
    [{ note: 'repair', data: { attempt: repairs, of: script.repairs, message } }],
    ask(script, { ...state, repairs, messages: withReply(state.messages, reply) }),
  );
}

function runTools(script: Script, state: Conversation, current: Round): Move {
  const content = roundResults(current);
  if (!content) {
    const { round, start } = startCalls(script.tools, current, state.turns - 1);
    return { type: 'continue', state: { ...state, round }, start };
  }
  return ask(script, {
    ...state,
    round: undefined,
    messages: [...state.messages, { role: 'user', content }],
    toolCalls: [...state.toolCalls, ...succeededCalls(current)],
  });
}

function finish(script: Script, state: Conversation, answer: Data): Move {
  if (!script.has.finish) return checkOutput(script, state, answer);
  return run(state, 'finish', { value: answer, toolCalls: state.toolCalls });
}

function checkOutput(script: Script, state: Conversation, output: Data): Move {
  if (!script.has.until) return succeeded(output);
  return run({ ...state, output }, 'until', { value: output, toolCalls: state.toolCalls });
}

/** The model said that it was done, and `until` disagrees. */
function notDone(script: Script, state: Conversation, whole: string, env: StepEnv): Move {
  // A test run's log is long, and says what matters at its start and its end.
  const half = LONGEST_REASON / 2;
  const reason =
    whole.length > LONGEST_REASON ? `${whole.slice(0, half)}\n[…]\n${whole.slice(-half)}` : whole;
  const notes = [{ note: 'until', data: { pass: false, reason } }];
  if (env.offline) return noting(notes, failed('check_failed', reason));
  if (outOfTurns(script, state)) return noting(notes, turnLimit(state, reason));
  const messages = withReply(state.messages, `The work is not done. Its check failed:\n${reason}`);
  return noting(notes, ask(script, { ...state, output: undefined, turns: state.turns + 1, messages }));
}

function outOfTurns({ maxTurns = 1 }: Script, { turns }: Conversation): boolean {
  return turns >= maxTurns;
}

function turnLimit({ turns }: Conversation, reason?: string): Move {
  const why = reason === undefined ? '.' : `, and its check still fails: ${reason}`;
  return failed('turn_limit', `The agent reached maxTurns (${turns})${why}`, { turns });
}
