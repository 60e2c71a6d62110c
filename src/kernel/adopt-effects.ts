import { itemStep } from '../core/chart.ts';
import type { Workflow } from '../core/workflow.ts';
import { markUncertain } from './effects.ts';
import { findStep } from './lookup.ts';
import { nameOnceKey } from './once.ts';
import type { Invocation, Task } from './state.ts';
import { fail } from './steps.ts';
import { EFFECT_GRACE } from './stop.ts';
import { activateTask, isEffectInFlight } from './tasks.ts';
import type { Transaction } from './transaction.ts';

/** Binds unfinished effects to the deployed code. One that this code cannot safely finish becomes uncertain. */
export function adoptEffects(tx: Transaction): void {
  for (const task of tx.tasks.all()) {
    if (!task.effect || task.result) continue;
    const invocation = tx.invocations.get(task.owner);
    const route = invocation.abandoned ? routeOf(tx.workflow, invocation) : invocation.route;
    const traits = route && findStep(tx.workflow, { route, within: invocation.within })?.traits;
    const effect = traits?.effect;
    if (route && invocation.abandoned) tx.invocations.update(invocation.id, { route });
    if (task.status === 'uncertain') continue;

    if (!effect || (task.repeats && !effect.idempotent)) markUncertain(tx, task, 'upgrade');
    else if (task.repeats && task.status === 'held') repeatEffect(tx, task, traits.timeout);
    else if (!effect.idempotent) tx.tasks.update(task.id, { effect: 'once' });
  }
}

/** A run that was stopped while the effect was held has cleared its deadline. */
function repeatEffect(tx: Transaction, task: Task, timeout: number | undefined): void {
  activateTask(tx, task);
  if (tx.run.stopped) tx.invocations.update(task.owner, { deadline: tx.now + (timeout ?? EFFECT_GRACE) });
}

/** The chart has left an abandoned effect's state, so `migrate` says nothing of it. Its step's name finds it. */
function routeOf(workflow: Workflow, { route, step }: Invocation): readonly string[] | undefined {
  const routes = routesTo(workflow, step, route.length);
  const similarity = (other: readonly string[]): number =>
    other.filter((key, at) => key === route[at]).length;
  return routes.sort((a, b) => similarity(b) - similarity(a))[0];
}

function routesTo(workflow: Workflow, step: string, depth: number): string[][] {
  return [...workflow.invokes.values()].flatMap((invoke) => {
    if (depth === 1) return invoke.name === step ? [[invoke.key]] : [];
    const { child } = itemStep(invoke.step).traits;
    return child ? routesTo(child, step, depth - 1).map((rest) => [invoke.key, ...rest]) : [];
  });
}

/** Gives a key to each of these effects that has not been sent, if a deploy has added `once` to its step. */
export function adoptOnceKeys(tx: Transaction, ids: readonly number[]): void {
  for (const id of ids) {
    const task = tx.tasks.find(id);
    if (!task?.effect || task.status !== 'active') continue;
    const invocation = tx.invocations.get(task.owner);
    const traits = invocation.once ? undefined : findStep(tx.workflow, invocation)?.traits;
    if (!traits?.onceKey || isEffectInFlight(tx, task)) continue;
    const failure = nameOnceKey(tx, invocation, traits);
    // Only a task that has changed is given its claim.
    tx.tasks.update(id, { claims: undefined });
    if (failure) fail(tx, invocation.id, failure);
  }
}
