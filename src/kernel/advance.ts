import { equal } from '../core/data.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import { type Approval, waitId } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { adoptOnceKeys } from './adopt-effects.ts';
import { takeAnswers } from './answers.ts';
import { decide, isRepeatedDecision, logRepeat, signedIn, toApproval } from './approvals.ts';
import { isInBatch } from './batch.ts';
import { releaseCalls } from './budget.ts';
import { claimChanges, settleClaims } from './claims.ts';
import { cancel, halt } from './control.ts';
import { interrupt } from './crashes.ts';
import { settle } from './effects.ts';
import { acceptedEvents, isRepeatedEvent, takeOutsideEvent } from './events.ts';
import { joinFamily } from './family.ts';
import { beginFork, forkedRun } from './fork.ts';
import { ChartError, openFrame } from './frames.ts';
import type { Change, Env, Input, Refusal, TaskResult } from './input.ts';
import { drain } from './jobs.ts';
import { updateLabels } from './labels.ts';
import { launch, pauseDeadlines } from './launch.ts';
import { outcomeOf } from './outcome.ts';
import { deliverHeldResults, takeResult, takeReusedResult } from './results.ts';
import { refuseFutileRetry, retry, takeTurn } from './retry.ts';
import { initialRun } from './start.ts';
import type { RunState, Task } from './state.ts';
import { endRun, stateOf, suspendRun } from './stop.ts';
import { isEffectInFlight } from './tasks.ts';
import { fireTimers, restartTimers } from './time.ts';
import { Transaction } from './transaction.ts';
import { awaitTurn } from './turn.ts';
import { restateReason, upgraded } from './upgrade.ts';
import { isOpenAsk, isWork, usesTime, placeOf } from './view.ts';

/** Applies one input to a run. It does no I/O, reads no clock, and changes none of its arguments. */
export function advance(
  workflow: Workflow,
  run: RunState | undefined,
  input: Input,
  env: Env,
): Change | Refusal {
  try {
    if (input.type === 'start') return start(workflow, input, env);
    if (input.type === 'fork') return fork(workflow, input, env);
    if (!run) throw new KeelsonError('run_not_found', 'Only a start can come before a run exists.');
    if (input.type === 'event' && isRepeatedEvent(run, input.event, input.key)) return unchanged(run);
    if (input.type === 'decision') return takeDecision(workflow, run, input, env);
    if (input.type === 'forked') {
      const tx = new Transaction(workflow, run, env);
      return joinFamily(tx) ? toChange(tx) : unchanged(run);
    }
    if (input.type === 'launched') return launched(new Transaction(workflow, run, env), input.tasks);
    // A retry that has to wait for its turn cannot show that it is futile, so it is first tried as if it had it.
    if (input.type === 'retry' && workflow.concurrency)
      change(workflow, run, input, { ...env, shared: undefined });
    return change(workflow, run, input, env);
  } catch (error) {
    if (isKeelsonError(error)) return { refused: error };
    throw error;
  }
}

type UpdateInput = Exclude<Input, { type: 'start' | 'fork' | 'forked' | 'launched' }>;
type DecisionInput = Extract<Input, { type: 'decision' }>;

function start(workflow: Workflow, input: Extract<Input, { type: 'start' }>, env: Env): Change {
  const tx = new Transaction(workflow, initialRun(workflow, input, env.now), env);
  const { input: value, offline, batch, chart, limits } = tx.run;
  tx.log({
    type: 'run.started',
    input: value,
    offline,
    ...(batch && { batch }),
    by: input.by,
    chart,
    limits,
  });
  runToCompletion(tx, () => {
    openFrame(tx, value);
    if (!tx.run.stopped) awaitTurn(tx);
  });
  finalize(tx);
  return toChange(tx);
}

function fork(workflow: Workflow, input: Extract<Input, { type: 'fork' }>, env: Env): Change {
  const tx = new Transaction(workflow, forkedRun(workflow, input, env.now), env);
  runToCompletion(tx, () => beginFork(tx, input));
  finalize(tx);
  // No driver has heard of the replay's tasks and requests.
  return { ...toChange(tx), log: [...input.past.log, ...tx.entries], stop: [], closed: [] };
}

function takeDecision(workflow: Workflow, run: RunState, input: DecisionInput, env: Env): Change {
  if (isRepeatedDecision(run.decisions, input.task, input))
    return repeat(new Transaction(workflow, run, env), input);
  const task = signedIn(run, input.task, input);
  if (task === undefined) return change(workflow, run, input, env);
  if (run.decisions[task] === input.decision) return unchanged(run);
  // The request is still open, or has closed in a way that voids the signature.
  return change(workflow, run, { ...input, task, value: undefined }, env);
}

/** It runs no chart code and fires no timer, so a run that has ended or is stranded takes it too. */
function repeat(tx: Transaction, input: DecisionInput): Change {
  logRepeat(tx, input.task, input);
  return tx.entries.length > 0 ? toChange(tx) : unchanged(tx.base);
}

/** It fires no timer, so the tasks that the driver has chosen are still wanted afterwards. */
function launched(tx: Transaction, tasks: readonly number[]): Change {
  launch(tx, tasks);
  if (tx.tasks.touched.size === 0) return unchanged(tx.base);
  if (usesTime(tx.base)) tx.run.time += tx.now - tx.base.updatedAt;
  pauseDeadlines(tx);
  return toChange(tx);
}

function change(workflow: Workflow, run: RunState, input: UpdateInput, env: Env): Change {
  const open = (): Transaction => new Transaction(workflow, run, env);
  // A halt runs no chart code, not even for a due timer: that code may be why the driver gave up.
  const frozen = input.type === 'halt' || (run.ended !== undefined && input.type !== 'retry');
  const tx = frozen ? open() : upgraded(open);
  const blocked = tx.outdated || tx.run.stranded !== undefined;
  if (blocked && !needsNoChart(input)) throw needsMigration(tx);

  const interrupted = input.type === 'interrupted';
  const working = usesTime(run);
  if (working && !interrupted) tx.run.time += tx.now - run.updatedAt;
  // Lost tasks come first, because they were lost before any timer that has come due since.
  if (interrupted) runToCompletion(tx, () => interrupt(tx, input.tasks, input.crashed));
  if (!blocked && !run.ended && !frozen) {
    runToCompletion(tx, () => deliverHeldResults(tx));
    runToCompletion(tx, () => fireTimers(tx, tx.entries.length > 0 || interrupted ? tx.toState() : run));
  }
  runToCompletion(tx, () => applyInput(tx, input));
  if (tx.run.turn) runToCompletion(tx, () => takeTurn(tx));
  if (tx.shared && !tx.paused) {
    // A worker that takes a run up says `interrupted` first.
    const ids = interrupted ? tx.tasks.all().map(({ id }) => id) : [...tx.tasks.touched];
    runToCompletion(tx, () => adoptOnceKeys(tx, ids));
  }
  finalize(tx);
  if (input.type === 'retry') refuseFutileRetry(tx);

  const halted = input.type === 'halt' && !run.stopped;
  const changed = tx.entries.length > 0 || tx.tasks.touched.size > 0 || tx.run.turn !== run.turn;
  const moved = changed || (interrupted && working) || halted;
  return moved ? toChange(tx, resultsIn(input)) : unchanged(run);
}

function resultsIn(input: UpdateInput): readonly TaskResult[] {
  if (input.type === 'results') return input.results;
  return input.type === 'result' ? [input] : [];
}

/** Inputs that a stranded or outdated run can still record. */
function needsNoChart({ type }: UpdateInput): boolean {
  return ['result', 'results', 'interrupted', 'answers', 'tick', 'cancel', 'halt'].includes(type);
}

function needsMigration({ run, workflow, outdated }: Transaction): KeelsonError {
  const message = outdated
    ? `Run ${run.id} was stored by a newer version of "${workflow.name}" than this process has. Use a process with the new code.`
    : `Run ${run.id} waits for a migration. ${run.stranded}`;
  return new KeelsonError('needs_migration', message);
}

function applyInput(tx: Transaction, input: UpdateInput): void {
  switch (input.type) {
    case 'result':
      return takeResult(tx, input.task, input.result);
    case 'reused':
      return takeReusedResult(tx, input.task, input.result, input.models);
    case 'admitted':
      return restartTimers(tx);
    case 'results':
      for (const { task, result } of input.results) runToCompletion(tx, () => takeResult(tx, task, result));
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
    case 'answers':
      return takeAnswers(tx, input.answers);
    case 'halt':
      return halt(tx, input.failure, input.suspends);
    case 'tick':
      return input.deployed ? restateReason(tx) : undefined;
    case 'interrupted':
  }
}

/** Runs `first`, then drains the job queue. If the chart throws, the run ends and what was logged stays. */
function runToCompletion(tx: Transaction, first: () => void): void {
  try {
    first();
    drain(tx);
  } catch (thrown) {
    if (!(thrown instanceof ChartError)) throw thrown;
    endRun(tx, thrown.error);
  }
}

/** Starts the model calls that fit the budget, detects a stuck run, and gives a stopped one its outcome. */
function finalize(tx: Transaction): void {
  const { run } = tx;
  if (!tx.paused) {
    const over = releaseCalls(tx);
    if (over) suspendRun(tx, { ...over.failure, ...placeOf(tx.invocations.get(over.task.owner)) });
    else failIfStuck(tx);
  }
  settleClaims(tx);
  pauseDeadlines(tx);
  updateLabels(tx);
  const isOpen = (task: Task): boolean => isWork(task) || isEffectInFlight(tx, task) || isInBatch(task);
  if (!run.stopped || run.stopped.awaitsTurn || run.ended || tx.tasks.all().some(isOpen)) return;
  if (run.turn) run.turn = undefined;
  run.ended = outcomeOf(tx.toState());
  tx.log({ type: 'run.ended', ...run.ended, error: run.stopped.error, output: run.output ?? null });
}

/** Also records which outside events the chart accepts now. */
function failIfStuck(tx: Transaction): void {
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
  const change = emptyChange(tx.finish(), tx.entries, tx.actions, claimChanges(tx));
  for (const id of tx.tasks.touched) {
    const before = tx.base.tasks[id];
    const after = tx.tasks.find(id);
    const [wasWork, wasOpen] = before ? [isWork(before), isOpenAsk(before)] : [false, false];
    if (after && isWork(after)) {
      if (!wasWork) change.start.push(after);
    } else if (wasWork && !answered.some(({ task }) => task === id)) change.stop.push(id);
    if (after && isOpenAsk(after)) {
      if (!wasOpen) change.opened.push(toApproval(tx, after));
      else if (after.command !== before?.command) change.signed.push(toApproval(tx, after));
    } else if (wasOpen) change.closed.push(waitId(tx.run.id, id));
  }
  if (tx.run.chart !== tx.base.chart) change.signed.push(...movedApprovals(tx));
  return tx.departures ? { ...change, departures: tx.departures } : change;
}

/** The open approvals whose state an upgrade has renamed. Their state is how an inbox finds their rules. */
function movedApprovals(tx: Transaction): Approval[] {
  const hasMoved = ({ id, owner }: Task): boolean =>
    !tx.tasks.touched.has(id) && tx.base.invocations[owner]?.state !== tx.invocations.get(owner).state;
  return tx.tasks.all().flatMap((task) => (isOpenAsk(task) && hasMoved(task) ? toApproval(tx, task) : []));
}

type MutableChange = {
  readonly [
    Field in Exclude<keyof Change, 'claims' | 'departures'>
  ]: Change[Field] extends readonly (infer Item)[] ? Item[] : Change[Field];
} & Pick<Change, 'claims'>;

function emptyChange(
  run: RunState,
  log: MutableChange['log'],
  actions: MutableChange['actions'],
  claims: Change['claims'],
): MutableChange {
  return { run, log, start: [], stop: [], opened: [], closed: [], signed: [], claims, actions };
}

function unchanged(run: RunState): Change {
  return emptyChange(run, [], [], []);
}
