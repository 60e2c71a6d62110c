import { type Budget, toLimits } from '../core/budget.ts';
import { formatDuration } from '../core/duration.ts';
import type { RetryOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { overBudget } from './budget.ts';
import { drain } from './jobs.ts';
import { findStep } from './lookup.ts';
import { deliverHeldResults, restartDeadlines } from './results.ts';
import type { Job, Task } from './state.ts';
import { releaseTasks } from './tasks.ts';
import { restartTimers } from './time.ts';
import type { Transaction } from './transaction.ts';
import { awaitTurn } from './turn.ts';
import { isTimed, isWork } from './view.ts';

/** Resumes a run that a step's error or the budget stopped. */
export function retry(tx: Transaction, { budget, by }: RetryOptions): void {
  const { run } = tx;
  const pending = run.ended && run.stopped?.pending;
  if (!pending) throw new KeelsonError('not_retryable', `Run ${run.id} cannot be retried: ${whyNot(tx)}`);

  run.limits = toLimits(budget, run.limits, 'invalid_request');
  checkCounts(budget);
  run.ended = undefined;
  run.retriedAt = tx.now;
  tx.log({ type: 'run.retried', limits: run.limits, by });
  skipStoppedTime(tx, pending);
  if (!awaitTurn(tx, pending)) resumeRun(tx, pending);
}

/** Lets a run go on, if it waits for a turn that has been granted. */
export function takeTurn(tx: Transaction): void {
  const { stopped, turn, stranded, retriedAt } = tx.run;
  if (!stopped?.awaitsTurn || !turn?.granted || stranded !== undefined || tx.outdated) return;
  const { pending = [] } = stopped;
  tx.log({ type: 'run.admitted' });
  if (retriedAt === undefined) restartTimers(tx);
  skipStoppedTime(tx, pending);
  resumeRun(tx, pending);
}

export function resumeRun(tx: Transaction, pending: readonly Job[]): void {
  tx.run.stopped = undefined;
  releaseTasks(tx);
  restartDeadlines(tx, true);
  tx.jobs.unshift(...pending);
  drain(tx);
  deliverHeldResults(tx, true);
}

function checkCounts(budget: Budget = {}): void {
  for (const name of ['modelCalls', 'steps', 'tokens'] as const) {
    const limit = budget[name] ?? Infinity;
    if (limit !== Infinity && !Number.isInteger(limit))
      throw new KeelsonError('invalid_request', `budget.${name} must be a whole number, not ${limit}.`);
  }
}

/** A step that begins again is timed from now. The others leave out the time since the run ended. */
function skipStoppedTime(tx: Transaction, pending: readonly Job[]): void {
  const again = new Set(pending.flatMap((job) => (job.type === 'begin' ? job.invocation : [])));
  for (const { id, startedAt } of tx.invocations.all()) {
    tx.invocations.update(id, { startedAt: again.has(id) ? tx.now : startedAt + tx.now - tx.base.updatedAt });
  }
}

/** Call it once a retry has been applied. Refuses it if the budget has stopped the run again, or is sure to. */
export function refuseFutileRetry(tx: Transaction): void {
  const { id, stopped } = tx.run;
  const failure = stopped ? stopped.error : usedUp(tx);
  if (failure?.code !== 'budget_exceeded') return;
  const message = `Run ${id} would stop again at once. ${failure.message}`;
  throw new KeelsonError('invalid_request', message, { details: failure.details });
}

/** A limit with nothing left, which the steps in progress need. */
function usedUp(tx: Transaction): Failure | undefined {
  const { limits, usage, time, offline } = tx.run;
  const work = tx.tasks.all().filter(isWork);
  if (work.some(isTimed) && time >= (limits.time ?? Infinity))
    return overBudget('time', `Steps have run for ${formatDuration(time)}.`);
  // The step's prompt function comes first, so its call has not met the budget yet.
  const willCall = ({ owner, command }: Task): boolean => {
    const invocation = tx.invocations.get(owner);
    const begins = tx.base.invocations[owner]?.memory === undefined && command.type === 'function';
    return begins && findStep(tx.workflow, invocation)?.traits.model !== undefined;
  };
  if (offline || !work.some(willCall)) return undefined;
  const used = {
    modelCalls: usage.modelCalls,
    tokens: usage.inputTokens + usage.outputTokens,
    usd: usage.usd,
  };
  // A model may be free, so a budget of $0 is not used up by itself.
  const name = (['modelCalls', 'tokens', 'usd'] as const).find(
    (each) => used[each] >= (limits[each] ?? Infinity) && (each !== 'usd' || used.usd > 0),
  );
  return name && overBudget(name, `Its ${name} limit is ${limits[name]}, and it has used ${used[name]}.`);
}

function whyNot({ run }: Transaction): string {
  if (!run.ended) return 'it is not done.';
  const code = run.stopped?.error?.code;
  const how = code ? `with ${code}` : 'in a final state';
  return `it ended ${how}. Only a run that a step's error or the budget stopped can go on. Fork it, or start a new one.`;
}
