import { equal } from '../core/data.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import { waitId } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { decide, isRepeatedDecision, toApproval } from './approvals.ts';
import { cancel, halt, retry } from './control.ts';
import { Draft } from './draft.ts';
import { settle } from './effects.ts';
import { acceptedEvents, isRepeatedEvent, takeOutsideEvent } from './events.ts';
import { ChartError, openFrame } from './frames.ts';
import type { Change, Env, Input, Refusal, TaskResult } from './input.ts';
import { drain } from './jobs.ts';
import { releaseCalls } from './ledger.ts';
import { verdictOn } from './outcome.ts';
import { deliverKeptResults, interrupt, takeResult } from './results.ts';
import { blankRun } from './start.ts';
import type { RunState, Task } from './state.ts';
import { endRun, stateOf, suspendRun } from './stop.ts';
import { isEffectInFlight } from './tasks.ts';
import { fireAlarms } from './time.ts';
import { restateReason, upgraded } from './upgrade.ts';
import { isOpenAsk, isWork, isWorking, placeOf } from './view.ts';

/** Applies one input to a run. It does no I/O, reads no clock, and changes none of its arguments. */
export function advance(
  workflow: Workflow,
  run: RunState | undefined,
  input: Input,
  env: Env,
): Change | Refusal {
  try {
    if (input.type === 'start') return start(workflow, input, env);
    if (!run) throw new KeelsonError('run_not_found', 'Only a start can come before a run exists.');
    return isRepeat(run, input) ? unchanged(run) : change(workflow, run, input, env);
  } catch (error) {
    if (isKeelsonError(error)) return { refused: error };
    throw error;
  }
}

type Later = Exclude<Input, { type: 'start' }>;

function start(workflow: Workflow, input: Extract<Input, { type: 'start' }>, env: Env): Change {
  const draft = new Draft(workflow, blankRun(workflow, input, env.now), env);
  const { input: value, offline } = draft.run;
  draft.log({ type: 'run.started', input: value, offline, by: input.by });
  move(draft, () => openFrame(draft, value));
  conclude(draft);
  return toChange(draft);
}

function isRepeat(run: RunState, input: Later): boolean {
  if (input.type === 'event') return isRepeatedEvent(run, input.event, input.key);
  return input.type === 'decision' && isRepeatedDecision(run.decisions, input.task, input);
}

function change(workflow: Workflow, run: RunState, input: Later, env: Env): Change {
  const blank = (): Draft => new Draft(workflow, run, env);
  // A halt runs none of the chart, not even for a timer that is due: that may be what the driver cannot carry.
  const still = input.type === 'halt' || (run.ended !== undefined && input.type !== 'retry');
  const draft = still ? blank() : upgraded(blank);
  const blocked = draft.outdated || draft.run.stranded !== undefined;
  if (blocked && !canBeKept(input)) throw needsMigration(draft);

  const idle = input.type === 'interrupted';
  const working = isWorking(run);
  if (working && !idle) draft.run.time += draft.now - run.updatedAt;
  // A lost task was lost before any timer that has come due since.
  if (idle) move(draft, () => interrupt(draft, input.tasks, input.crashed));
  if (!blocked && !run.ended && !still) {
    move(draft, () => deliverKeptResults(draft));
    move(draft, () => fireAlarms(draft, draft.entries.length > 0 || idle ? draft.toState() : run));
  }
  move(draft, () => take(draft, input));
  conclude(draft);

  const halted = input.type === 'halt' && !run.stopped;
  const moved = draft.entries.length > 0 || draft.tasks.touched.size > 0 || (idle && working) || halted;
  return moved ? toChange(draft, resultsIn(input)) : unchanged(run);
}

function resultsIn(input: Later): readonly TaskResult[] {
  if (input.type === 'results') return input.results;
  return input.type === 'result' ? [input] : [];
}

/** Inputs that need none of the chart. */
function canBeKept({ type }: Later): boolean {
  return ['result', 'results', 'interrupted', 'tick', 'cancel', 'halt'].includes(type);
}

function needsMigration({ run, workflow, outdated }: Draft): KeelsonError {
  const message = outdated
    ? `Run ${run.id} was stored by a newer version of "${workflow.name}" than this process has. Use a process with the new code.`
    : `Run ${run.id} waits for a migration. ${run.stranded}`;
  return new KeelsonError('needs_migration', message);
}

function take(draft: Draft, input: Later): void {
  switch (input.type) {
    case 'result':
      return takeResult(draft, input.task, input.result);
    case 'results':
      for (const { task, result } of input.results) move(draft, () => takeResult(draft, task, result));
      return;
    case 'event':
      return takeOutsideEvent(draft, input.event, input);
    case 'decision':
      return decide(draft, input.task, input);
    case 'settle':
      return settle(draft, input);
    case 'cancel':
      // Only the new code knows whether the chart compensates.
      if (draft.outdated && !input.force) throw needsMigration(draft);
      draft.outdated = false;
      return cancel(draft, input);
    case 'retry':
      return retry(draft, input);
    case 'halt':
      return halt(draft, input.failure);
    case 'tick':
      return input.deployed ? restateReason(draft) : undefined;
    case 'interrupted':
  }
}

/** Does `first` and all that follows from it. What is already in the log stays, even if the chart throws. */
function move(draft: Draft, first: () => void): void {
  try {
    first();
    drain(draft);
  } catch (thrown) {
    if (!(thrown instanceof ChartError)) throw thrown;
    endRun(draft, thrown.error);
  }
}

/** Releases the model calls that fit, notices a run with nothing to wait for, and ends a stopped one. */
function conclude(draft: Draft): void {
  const { run } = draft;
  if (!draft.paused) {
    const over = releaseCalls(draft);
    if (over) suspendRun(draft, { ...over.failure, ...placeOf(draft.invocations.get(over.task.owner)) });
    else checkWaits(draft);
  }
  if (
    !run.stopped ||
    run.ended ||
    draft.tasks.all().some((task) => isWork(task) || isEffectInFlight(draft, task))
  )
    return;
  run.ended = verdictOn(draft.toState());
  draft.log({ type: 'run.ended', ...run.ended, error: run.stopped.error, output: run.output ?? null });
}

function checkWaits(draft: Draft): void {
  const { run } = draft;
  const root = draft.frames.get(0);
  const accepts = acceptedEvents(draft.workflow, root.position.active);
  if (!equal(accepts, run.accepts)) run.accepts = accepts;
  const movesChart = (task: Task): boolean => !task.effect || !draft.invocations.get(task.owner).abandoned;
  if (accepts.length > 0 || draft.tasks.all().some(movesChart)) return;
  if (run.cancelled) return endRun(draft, null);

  const state = stateOf(draft.frames.all().at(-1));
  const message = `Nothing is left to wait for in "${state}". Give its transitions a last branch with no guard, or make it final.`;
  endRun(draft, { code: 'stuck', message, state });
}

function toChange(draft: Draft, answered: readonly TaskResult[] = []): Change {
  const change = blankChange(draft.finish(), draft.entries, draft.actions);
  for (const id of draft.tasks.touched) {
    const before = draft.base.tasks[id];
    const after = draft.tasks.find(id);
    const [wasWork, wasOpen] = before ? [isWork(before), isOpenAsk(before)] : [false, false];
    if (after && isWork(after)) {
      if (!wasWork) change.start.push(after);
    } else if (wasWork && !answered.some(({ task }) => task === id)) change.stop.push(id);
    if (after && isOpenAsk(after)) {
      if (!wasOpen) change.opened.push(toApproval(draft, after));
    } else if (wasOpen) change.closed.push(waitId(draft.run.id, id));
  }
  return change;
}

type Growing = {
  readonly [Field in keyof Change]: Change[Field] extends readonly (infer Item)[] ? Item[] : Change[Field];
};

function blankChange(run: RunState, log: Growing['log'], actions: Growing['actions']): Growing {
  return { run, log, start: [], stop: [], opened: [], closed: [], actions };
}

function unchanged(run: RunState): Change {
  return blankChange(run, [], []);
}
