import type { AnyStateMachine } from 'xstate';
import { type Data, isRecord, own, toData } from '../core/data.ts';
import { withDates } from '../core/dates.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Entry } from '../core/log.ts';
import type { Run } from '../core/run.ts';
import type { Schema } from '../core/schema.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Change, Refusal } from '../kernel/input.ts';
import { stepOf } from '../kernel/lookup.ts';
import type { RunState } from '../kernel/state.ts';
import { view } from '../kernel/view.ts';
import { toWorkflow } from '../workflow/define.ts';
import { orHang } from './hangs.ts';
import { Choices } from './moves/choices.ts';
import { applyMove, endOf, isAt, progressOf, startRun, withInertSteps } from './moves/replay.ts';
import { readClues } from './samples/clues.ts';
import type { Act, Choice, End, Move, Progress } from './types.ts';

/** About 3,000 years, which keeps the run's time within what a Date holds. */
const LONGEST_WAIT = 1e14;

/** The result of replaying some moves. */
export type Walk = Progress & {
  readonly input: Data;
  /** Sample inputs to start from instead. */
  readonly inputs: readonly { readonly label: string; readonly input: Data }[];
  readonly start: Progress;
  readonly moves: readonly Move[];
  readonly context: Data;
  readonly end: End;
  readonly run: Run;
  readonly log: readonly Entry[];
  /** What can happen next. Add one to `moves` to take it. */
  readonly choices: readonly Choice[];
};

export type WalkRequest = {
  readonly input?: unknown;
  readonly moves?: readonly (Act & { readonly label?: string })[];
};

/** Replays moves, which may have been through JSON, from the start. The input defaults to a sample. */
export function walk(given: Workflow | AnyStateMachine, request: WalkRequest = {}): Walk {
  const real = toWorkflow(given);
  const workflow = withInertSteps(real);
  const choices = new Choices(real, readClues(real));
  const inputs = orHang(() => choices.inputs()).map(({ label, input }) => ({ label, input }));
  const input =
    request.input === undefined
      ? inputs[0]?.input
      : orHang(() => revived(real.input, toData(request.input, 'input')));

  // Each move has the time limit to itself, or a long walk would be taken for a hang.
  let change = orHang(() => accepted(startRun(workflow, input), ''));
  const start = progressOf(change);
  const log = [...change.log];
  const moves = (request.moves ?? []).map((asked, index): Move => {
    const where = `Move ${index + 1}: `;
    const act = orHang(() => validAct(real, change.run, asked, where));
    change = orHang(() => accepted(applyMove(workflow, change.run, act), where));
    log.push(...change.log);
    return { ...act, label: asked.label ?? act.type, ...progressOf(change) };
  });

  const { run } = change;
  const open = orHang(() => choices.at(run)).map(({ choice }) => choice);
  return {
    input,
    inputs,
    start,
    moves,
    taken: [start, ...moves].flatMap((each) => each.taken),
    states: progressOf(change).states,
    context: run.frames[0]?.position.context,
    end: endOf(run),
    run: view(run),
    log,
    choices: open.filter((choice) => !('refused' in orHang(() => applyMove(workflow, run, choice)))),
  };
}

function accepted(change: Change | Refusal, where: string): Change {
  if (!('refused' in change)) return change;
  const { code, message, details } = change.refused;
  throw new KeelsonError(code, where + message, { details });
}

/** A move may come from a request, so its shape is not to be trusted. */
function validAct(workflow: Workflow, run: RunState, act: Act, where: string): Act {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_request', `${where}${problem}`);
  };
  if (!isRecord(act)) return refuse('a move is one of the choices.');
  if (act.type === 'cancel') return act;
  if (act.type === 'time') {
    const fits = typeof act.ms === 'number' && act.ms >= 0 && act.ms < LONGEST_WAIT;
    return fits ? act : refuse('ms must be a number, 0 or more.');
  }
  if (act.type === 'event') {
    if (!isRecord(act.event)) return refuse('event must be an object with a type.');
    const { type, ...payload } = act.event;
    const fields = revived(own(workflow.events ?? {}, type), payload);
    return { ...act, event: { ...(isRecord(fields) && fields), type } };
  }
  if (!['output', 'error', 'auto', 'approve', 'reject'].includes(act.type))
    return refuse(`there is no move of type ${JSON.stringify(act.type)}.`);
  const invocation = Object.values(run.invocations).findLast((each) => isAt(each, act));
  if (!invocation) return refuse(`no step "${act.step}" is running in "${act.state}" at this point.`);
  const { traits } = stepOf(workflow, invocation);
  if (
    act.type === 'error' &&
    !(isRecord(act.error) && typeof act.error.code === 'string' && typeof act.error.message === 'string')
  ) {
    return refuse('error must have a code and a message.');
  }
  if ('comment' in act && typeof act.comment !== 'string') return refuse('comment must be text.');
  if (act.type === (traits.approval ? 'output' : 'auto'))
    return refuse(`"${act.step}" takes no move of type "${act.type}".`);
  if (act.type === 'output') return { ...act, output: revived(traits.output, act.output) };
  return act.type === 'approve' && act.value ? { ...act, value: revived(traits.input, act.value) } : act;
}

function revived(schema: Schema | undefined, value: Data): Data {
  // withDates only turns strings into Dates, which are Data too.
  return withDates(schema, value) as Data;
}
