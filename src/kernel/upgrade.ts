import { isRecord, toData } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { adoptEffects } from './adopt-effects.ts';
import { Draft } from './draft.ts';
import { scopeOf, workflowAt } from './lookup.ts';
import { afterTimers, positionAt } from './machine.ts';
import { misfit, statesMisfit, storedValue } from './misfit.ts';
import { rebindSteps } from './rebind.ts';
import { restartDeadlines } from './results.ts';
import type { Frame, Position, RunState } from './state.ts';
import { addTask, dropTask, holdTask, releaseTasks } from './tasks.ts';
import { innermost, isWork } from './view.ts';

export type Fit = { readonly verdict: 'fits' | 'migrates' | 'stranded' | 'newer'; readonly reason?: string };

/** What this code would do with a stored run. It changes nothing. */
export function fit(workflow: Workflow, run: RunState): Fit {
  if (run.ended) return { verdict: 'fits' };
  const draft = upgraded(() => new Draft(workflow, run, { now: run.updatedAt, prices: {} }));
  if (draft.outdated) return { verdict: 'newer', reason: 'It was stored by a newer version.' };
  if (draft.run.stranded !== undefined) return { verdict: 'stranded', reason: draft.run.stranded };
  const migrated = draft.entries.some((entry) => entry.type === 'run.upgraded' && entry.migrated);
  return { verdict: migrated ? 'migrates' : 'fits' };
}

/** A draft of the run under today's code: as it was, upgraded, or stranded and otherwise intact. */
export function upgraded(blank: () => Draft): Draft {
  const draft = blank();
  const { run, workflow } = draft;
  if (run.chart === workflow.chart.hash && run.stranded === undefined) return draft;
  try {
    upgrade(draft);
    return draft;
  } catch (error) {
    const intact = blank();
    if (error instanceof Outdated) intact.outdated = true;
    else strand(intact, messageOf(error));
    return intact;
  }
}

class Outdated extends Error {}

function strand(draft: Draft, reason: string): void {
  const { run } = draft;
  // Workers with different code give different reasons, and must not take turns at rewriting it.
  if (run.stranded === undefined) draft.log({ type: 'run.stranded', reason });
  run.stranded = reason;
  for (const task of draft.tasks.all()) if (isWork(task)) holdTask(draft, task);
}

/** Records why this code cannot take on a run that other code has stranded. */
export function restateReason(draft: Draft): void {
  const [before, reason] = [draft.base.stranded, draft.run.stranded];
  if (before && reason && reason !== before) draft.log({ type: 'run.stranded', reason });
}

function upgrade(draft: Draft): void {
  const { run, workflow } = draft;
  if (run.version > workflow.version) throw new Outdated();
  // A chart that is over only waits for its effects.
  const over = run.stopped !== undefined && run.stopped.pending === undefined;
  const migrated = !over && upgradeFrame(draft, draft.frames.get(0));
  adoptEffects(draft);
  const states = innermost(draft.frames.get(0).position.active);
  draft.log({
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
    releaseTasks(draft);
    return restartDeadlines(draft);
  }
  for (const task of draft.tasks.all()) holdTask(draft, task);
  if (run.stopped.pending)
    run.stopped = { ...run.stopped, pending: [...run.stopped.pending, ...draft.jobs.splice(0)] };
}

/** Brings one chart, and the children that it runs, up to date. Says whether any needed `migrate`. */
function upgradeFrame(draft: Draft, stored: Frame): boolean {
  const workflow = workflowAt(draft.workflow, stored.route);
  if (stored.version > workflow.version) throw new Outdated();
  const reason = misfit(draft, stored, workflow);
  const position = reason ? migrate(workflow, stored, reason) : stored.position;
  const frame = draft.frames.update(stored.id, { position, version: workflow.version });
  const children = rebindSteps(draft, frame, workflow, reason !== undefined);
  const migrated = children.map((id) => upgradeFrame(draft, draft.frames.get(id)));
  resetTimers(draft, frame.id, workflow);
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
    const still = statesMisfit(workflow, next.active);
    if (still) throw new Error(still);
    return next;
  } catch (error) {
    throw new Error(`${intro} Its migrate function failed: ${messageOf(error)}`, { cause: error });
  }
}

/** An `after` that was edited or renamed counts from when its old timer was set; a new one from now. */
function resetTimers(draft: Draft, id: number, workflow: Workflow): void {
  const { position, timers, fired, route } = draft.frames.get(id);
  const wanted = afterTimers(workflow, position);
  const stored = timers.map((each) => draft.tasks.get(each));
  const nameOf = ({ command }: (typeof stored)[number]): string =>
    command.type === 'delay' ? (command.name ?? '') : '';
  const gone = stored.filter(
    (task) => nameOf(task).startsWith('xstate.after.') && !wanted.some(({ name }) => name === nameOf(task)),
  );
  for (const task of gone) dropTask(draft, task);

  // A timer is named `xstate.after.<delay>.<state>`. One that has fired is known by its delay in a renamed state.
  const delayIn = (name: string): string | undefined => name.split('.')[2];
  const renamed = fired.filter((each) => !wanted.some(({ name }) => name === each));

  for (const { name, state, delay } of wanted) {
    if (fired.includes(name) || stored.some((task) => nameOf(task) === name)) continue;
    const before = renamed.findIndex((each) => delayIn(each) === delayIn(name));
    if (before >= 0) {
      const [old] = renamed.splice(before, 1);
      draft.frames.update(id, {
        fired: draft.frames.get(id).fired.map((each) => (each === old ? name : each)),
      });
      continue;
    }
    const slot = scopeOf(route) + state;
    const createdAt = (gone.find((task) => task.slot === slot) ?? gone[0])?.createdAt ?? draft.now;
    const command = { type: 'delay', at: createdAt + delay, event: { type: name }, to: id, name } as const;
    addTask(draft, { owner: id, slot, command, createdAt });
  }
}
