import { isRecord, toData } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { adoptEffects } from './adopt-effects.ts';
import { awaitsClaims } from './claims.ts';
import { incompatibility, statesIncompatibility, storedValue } from './compatibility.ts';
import { scopeOf, workflowAt } from './lookup.ts';
import { afterTimers, positionAt } from './machine.ts';
import { copiedByPath } from './provenance/copies.ts';
import { rebindSteps } from './rebind.ts';
import { restartDeadlines } from './results.ts';
import type { Frame, Position, RunState } from './state.ts';
import { addTask, dropTask, holdTask, releaseTasks } from './tasks.ts';
import { Transaction } from './transaction.ts';
import { innermost, isWork } from './view.ts';

export type Fit = { readonly verdict: 'fits' | 'migrates' | 'stranded' | 'newer'; readonly reason?: string };

/** What this code would do with a stored run. It changes nothing. */
export function fit(workflow: Workflow, run: RunState): Fit {
  if (run.ended) return { verdict: 'fits' };
  const tx = upgraded(() => new Transaction(workflow, run, { now: run.updatedAt, prices: {} }));
  if (tx.outdated) return { verdict: 'newer', reason: 'It was stored by a newer version.' };
  if (tx.run.stranded !== undefined) return { verdict: 'stranded', reason: tx.run.stranded };
  const migrated = tx.entries.some((entry) => entry.type === 'run.upgraded' && entry.migrated);
  return { verdict: migrated ? 'migrates' : 'fits' };
}

/** A transaction on the run under the deployed code: unchanged, upgraded, or stranded and otherwise intact. */
export function upgraded(open: () => Transaction): Transaction {
  const tx = open();
  const { run, workflow } = tx;
  if (run.chart === workflow.chart.hash && run.stranded === undefined) return tx;
  try {
    upgrade(tx);
    return tx;
  } catch (error) {
    const intact = open();
    if (error instanceof Outdated) intact.outdated = true;
    else strand(intact, messageOf(error));
    return intact;
  }
}

class Outdated extends Error {}

function strand(tx: Transaction, reason: string): void {
  const { run } = tx;
  // Workers with different code give different reasons, and must not take turns at rewriting it.
  if (run.stranded === undefined) tx.log({ type: 'run.stranded', reason });
  run.stranded = reason;
  for (const task of tx.tasks.all()) if (isWork(task) || awaitsClaims(task)) holdTask(tx, task);
}

/** Logs this code's own reason for a run that other code has stranded. */
export function restateReason(tx: Transaction): void {
  const [before, reason] = [tx.base.stranded, tx.run.stranded];
  if (before && reason && reason !== before) tx.log({ type: 'run.stranded', reason });
}

function upgrade(tx: Transaction): void {
  const { run, workflow } = tx;
  if (run.version > workflow.version) throw new Outdated();
  // A finished chart only waits for its effects.
  const over = run.stopped !== undefined && run.stopped.pending === undefined;
  const migrated = !over && upgradeFrame(tx, tx.frames.get(0));
  adoptEffects(tx);
  const states = innermost(tx.frames.get(0).position.active);
  tx.log({
    type: 'run.upgraded',
    from: run.chart,
    to: workflow.chart.hash,
    version: workflow.version,
    migrated,
    states,
  });
  const wasStranded = run.stranded !== undefined;
  Object.assign(run, { chart: workflow.chart.hash, version: workflow.version, stranded: undefined });
  if (!run.stopped) {
    if (!wasStranded) return;
    releaseTasks(tx);
    return restartDeadlines(tx);
  }
  for (const task of tx.tasks.all()) holdTask(tx, task);
  if (run.stopped.pending)
    run.stopped = { ...run.stopped, pending: [...run.stopped.pending, ...tx.jobs.splice(0)] };
}

/** Brings one chart, and the children that it runs, up to date. Says whether any needed `migrate`. */
function upgradeFrame(tx: Transaction, stored: Frame): boolean {
  const workflow = workflowAt(tx.workflow, stored.route);
  if (stored.version > workflow.version) throw new Outdated();
  const reason = incompatibility(tx, stored, workflow);
  const position = reason ? migrate(workflow, stored, reason) : stored.position;
  const before = { value: stored.position.context, taint: stored.taint };
  const changed = reason && stored.taint && { taint: copiedByPath(before, position.context, tx.newOrigin) };
  const frame = tx.frames.update(stored.id, { position, version: workflow.version, ...changed });
  const children = rebindSteps(tx, frame, workflow, reason !== undefined);
  const migrated = children.map((id) => upgradeFrame(tx, tx.frames.get(id)));
  resetTimers(tx, frame.id, workflow);
  return reason !== undefined || migrated.includes(true);
}

function migrate(workflow: Workflow, { version, position }: Frame, reason: string): Position {
  const intro = `It no longer fits "${workflow.name}": ${reason}.`;
  if (!workflow.migrate) throw new Error(`${intro} Give the workflow a migrate function.`);
  try {
    const context = isRecord(position.context) ? position.context : {};
    const result = workflow.migrate({ version, state: storedValue(position.active), context });
    const migrated = toData(result?.context, 'context');
    if (!result?.state || !isRecord(migrated)) throw new Error('it must return { state, context }');
    const next = positionAt(workflow, result.state, { history: position.history, context: migrated });
    const still = statesIncompatibility(workflow, next.active);
    if (still) throw new Error(still);
    return next;
  } catch (error) {
    throw new Error(`${intro} Its migrate function failed: ${messageOf(error)}`, { cause: error });
  }
}

/** An `after` that was edited or renamed counts from when its old timer was set; a new one from now. */
function resetTimers(tx: Transaction, id: number, workflow: Workflow): void {
  const { position, timers, fired, route } = tx.frames.get(id);
  const wanted = afterTimers(workflow, position);
  const stored = timers.map((each) => tx.tasks.get(each));
  const nameOf = ({ command }: (typeof stored)[number]): string =>
    command.type === 'delay' ? (command.name ?? '') : '';
  const gone = stored.filter(
    (task) => nameOf(task).startsWith('xstate.after.') && !wanted.some(({ name }) => name === nameOf(task)),
  );
  for (const task of gone) dropTask(tx, task);

  // A timer is named `xstate.after.<delay>.<state>`. One that has fired is known by its delay in a renamed state.
  const delayIn = (name: string): string | undefined => name.split('.')[2];
  const renamed = fired.filter((each) => !wanted.some(({ name }) => name === each));

  for (const { name, state, delay } of wanted) {
    if (fired.includes(name) || stored.some((task) => nameOf(task) === name)) continue;
    const before = renamed.findIndex((each) => delayIn(each) === delayIn(name));
    if (before >= 0) {
      const [old] = renamed.splice(before, 1);
      tx.frames.update(id, {
        fired: tx.frames.get(id).fired.map((each) => (each === old ? name : each)),
      });
      continue;
    }
    const slot = scopeOf(route) + state;
    const createdAt = (gone.find((task) => task.slot === slot) ?? gone[0])?.createdAt ?? tx.now;
    const command = { type: 'delay', at: createdAt + delay, event: { type: name }, to: id, name } as const;
    addTask(tx, { owner: id, slot, command, createdAt });
  }
}
