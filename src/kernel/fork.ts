import type { Workflow } from '../core/workflow.ts';
import { reset } from './attempts.ts';
import type { Input } from './input.ts';
import { resumeRun } from './retry.ts';
import type { Job, RunState } from './state.ts';
import { stopInvocation } from './stop.ts';
import { dropTask } from './tasks.ts';
import { restartTimers } from './time.ts';
import type { Transaction } from './transaction.ts';
import { awaitTurn } from './turn.ts';

type Fork = Extract<Input, { type: 'fork' }>;

/** A replayed run as a new one, which has spent nothing and holds no permission. */
export function forkedRun(
  workflow: Workflow,
  { past, from, by, key, family, repeatEffects }: Fork,
  now: number,
): RunState {
  const { retriedAt: _retriedAt, family: _family, forkedBy: _forkedBy, ...run } = past.run;
  return {
    ...run,
    key: key?.name ?? null,
    createdAt: Math.max(now, run.updatedAt),
    limits: workflow.limits,
    usage: { modelCalls: 0, inputTokens: 0, outputTokens: 0, usd: 0 },
    steps: 0,
    time: 0,
    grants: [],
    forkedFrom: from,
    ...(by !== undefined && { forkedBy: by }),
    ...(repeatEffects && { repeatEffects: true }),
    ...(key && { fingerprint: key.fingerprint }),
    ...(family !== undefined && { family: { quota: family, ...(repeatEffects && { repeats: true }) } }),
  };
}

/** Goes on from where a replay paused. Whatever else was under way there begins again, and so do the timers. */
export function beginFork(tx: Transaction, { from, by, output, repeatEffects }: Fork): void {
  const [first, ...later] = tx.run.stopped?.pending ?? [];
  if (first?.type !== 'begin') throw new TypeError('A fork begins where a replay has paused.');
  tx.log({
    type: 'run.forked',
    from,
    begins: first.invocation,
    ...(output && { replaced: true }),
    ...(repeatEffects && { repeatEffects }),
    by,
  });
  const pending = [...restartSteps(tx), { ...first, ...(output && { output }) }, ...later];
  restartTimers(tx);
  if (!awaitTurn(tx, pending)) resumeRun(tx, pending);
}

function restartSteps(tx: Transaction): Job[] {
  const jobs: Job[] = [];
  for (const { id, tasks, abandoned } of tx.invocations.all()) {
    for (const task of tasks) dropTask(tx, tx.tasks.get(task));
    const invocation = tx.invocations.update(id, { startedAt: tx.now, granted: undefined });
    if (abandoned) stopInvocation(tx, invocation);
    else if (tasks.length > 0) {
      reset(tx, invocation, { retries: 0 });
      jobs.push({ type: 'begin', invocation: id });
    }
  }
  return jobs;
}
