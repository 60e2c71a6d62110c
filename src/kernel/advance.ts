import { equal } from '../core/data.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import { waitId } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { decide, isRepeatedDecision, toApproval } from './approvals.ts';
import { releaseCalls } from './budget.ts';
import { cancel, halt, retry } from './control.ts';
import { interrupt } from './crashes.ts';
import { settle } from './effects.ts';
import { acceptedEvents, isRepeatedEvent, takeOutsideEvent } from './events.ts';
import { ChartError, openFrame } from './frames.ts';
import type { Change, Env, Input, Refusal, TaskResult } from './input.ts';
import { drain } from './jobs.ts';
import { verdictOn } from './outcome.ts';
import { deliverKeptResults, takeResult } from './results.ts';
import { blankRun } from './start.ts';
import type { RunState, Task } from './state.ts';
import { endRun, stateOf, suspendRun } from './stop.ts';
import { isEffectInFlight } from './tasks.ts';
import { fireAlarms } from './time.ts';
import { Transaction } from './transaction.ts';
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
  const tx = new Transaction(workflow, blankRun(workflow, input, env.now), env);
  const { input: value, offline } = tx.run;
  tx.log({ type: 'run.started', input: value, offline, by: input.by });
  move(tx, () => openFrame(tx, value));
  conclude(tx);
  return toChange(tx);
}

function isRepeat(run: RunState, input: Later): boolean {
  if (input.type === 'event') return isRepeatedEvent(run, input.event, input.key);
  return input.type === 'decision' && isRepeatedDecision(run.decisions, input.task, input);
}

function change(workflow: Workflow, run: RunState, input: Later, env: Env): Change {
  const blank = (): Transaction => new Transaction(workflow, run, env);
  // A halt runs none of the chart, not even for a timer that is due: that may be what the driver cannot carry.
  const still = input.type === 'halt' || (run.ended !== undefined && input.type !== 'retry');
  const tx = still ? blank() : upgraded(blank);
  const blocked = tx.outdated || tx.run.stranded !== undefined;
  if (blocked && !canBeKept(input)) throw needsMigration(tx);

  const idle = input.type === 'interrupted';
  const working = isWorking(run);
  if (working && !idle) tx.run.time += tx.now - run.updatedAt;
  // A lost task was lost before any timer that has come due since.
  if (idle) move(tx, () => interrupt(tx, input.tasks, input.crashed));
  if (!blocked && !run.ended && !still) {
    move(tx, () => deliverKeptResults(tx));
    move(tx, () => fireAlarms(tx, tx.entries.length > 0 || idle ? tx.toState() : run));
  }
  move(tx, () => take(tx, input));
  conclude(tx);

  const halted = input.type === 'halt' && !run.stopped;
  const moved = tx.entries.length > 0 || tx.tasks.touched.size > 0 || (idle && working) || halted;
  return moved ? toChange(tx, resultsIn(input)) : unchanged(run);
}

function resultsIn(input: Later): readonly TaskResult[] {
  if (input.type === 'results') return input.results;
  return input.type === 'result' ? [input] : [];
}

/** Inputs that need none of the chart. */
function canBeKept({ type }: Later): boolean {
  return ['result', 'results', 'interrupted', 'tick', 'cancel', 'halt'].includes(type);
}

function needsMigration({ run, workflow, outdated }: Transaction): KeelsonError {
  const message = outdated
    ? `Run ${run.id} was stored by a newer version of "${workflow.name}" than this process has. Use a process with the new code.`
    : `Run ${run.id} waits for a migration. ${run.stranded}`;
  return new KeelsonError('needs_migration', message);
}

function take(tx: Transaction, input: Later): void {
  switch (input.type) {
    case 'result':
      return takeResult(tx, input.task, input.result);
    case 'results':
      for (const { task, result } of input.results) move(tx, () => takeResult(tx, task, result));
      return;
    case 'event':
      return takeOutsideEvent(tx, input.event, input);
    case 'decision':
      return decide(tx, input.task, input);
    case 'settle':
      return settle(tx, input);
    case 'cancel':
      // Only the new code knows whether the chart compensates.
      if (tx.outdated && !input.force) throw needsMigration(tx);
      tx.outdated = false;
      return cancel(tx, input);
    case 'retry':
      return retry(tx, input);
    case 'halt':
      return halt(tx, input.failure);
    case 'tick':
      return input.deployed ? restateReason(tx) : undefined;
    case 'interrupted':
  }
}

/** Does `first` and all that follows from it. What is already in the log stays, even if the chart throws. */
function move(tx: Transaction, first: () => void): void {
  try {
    first();
    drain(tx);
  } catch (thrown) {
    if (!(thrown instanceof ChartError)) throw thrown;
    endRun(tx, thrown.error);
  }
}

/** Releases the model calls that fit, notices a run with nothing to wait for, and ends a stopped one. */
function conclude(tx: Transaction): void {
  const { run } = tx;
  if (!tx.paused) {
    const over = releaseCalls(tx);
    if (over) suspendRun(tx, { ...over.failure, ...placeOf(tx.invocations.get(over.task.owner)) });
    else checkWaits(tx);
  }
  if (!run.stopped || run.ended || tx.tasks.all().some((task) => isWork(task) || isEffectInFlight(tx, task)))
    return;
  run.ended = verdictOn(tx.toState());
  tx.log({ type: 'run.ended', ...run.ended, error: run.stopped.error, output: run.output ?? null });
}

function checkWaits(tx: Transaction): void {
  const { run } = tx;
  const root = tx.frames.get(0);
  const accepts = acceptedEvents(tx.workflow, root.position.active);
  if (!equal(accepts, run.accepts)) run.accepts = accepts;
  const movesChart = (task: Task): boolean => !task.effect || !tx.invocations.get(task.owner).abandoned;
  if (accepts.length > 0 || tx.tasks.all().some(movesChart)) return;
  if (run.cancelled) return endRun(tx, null);

  const state = stateOf(tx.frames.all().at(-1));
  const message = `Nothing is left to wait for in "${state}". Give its transitions a last branch with no guard, or make it final.`;
  endRun(tx, { code: 'stuck', message, state });
}

function toChange(tx: Transaction, answered: readonly TaskResult[] = []): Change {
  const change = blankChange(tx.finish(), tx.entries, tx.actions);
  for (const id of tx.tasks.touched) {
    const before = tx.base.tasks[id];
    const after = tx.tasks.find(id);
    const [wasWork, wasOpen] = before ? [isWork(before), isOpenAsk(before)] : [false, false];
    if (after && isWork(after)) {
      if (!wasWork) change.start.push(after);
    } else if (wasWork && !answered.some(({ task }) => task === id)) change.stop.push(id);
    if (after && isOpenAsk(after)) {
      if (!wasOpen) change.opened.push(toApproval(tx, after));
    } else if (wasOpen) change.closed.push(waitId(tx.run.id, id));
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
