import { type Data, equal, freeze, isRecord, toData } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Invoke } from '../core/read-machine.ts';
import { parse } from '../core/schema.ts';
import type { Workflow } from '../core/workflow.ts';
import { Draft } from './draft.ts';
import { invoke } from './frames.ts';
import { findStep, scopeOf, workflowAt } from './lookup.ts';
import { afterTimers, invokeInput, positionAt } from './machine.ts';
import { itemsOf, misfit, sameKind, statesMisfit, storedValue } from './misfit.ts';
import type { Frame, Invocation, Position, RunState } from './state.ts';
import { stopInvocation } from './stop.ts';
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

function upgrade(draft: Draft): void {
  const { run, workflow } = draft;
  if (run.version > workflow.version) throw new Outdated();
  // A chart that is over only waits for its effects.
  const over = run.stopped !== undefined && run.stopped.pending === undefined;
  const migrated = !over && upgradeFrame(draft, draft.frames.get(0));
  for (const invocation of draft.invocations.all()) {
    if (invocation.abandoned && !findStep(workflow, invocation)?.traits.effect) {
      throw new Error(
        `Effect "${invocation.step}" has not ended, and its state "${invocation.state}" is gone. Bring it back until it has.`,
      );
    }
  }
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
    if (wasStranded) releaseTasks(draft);
    return;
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
  const inChildren = rebindSteps(draft, frame, workflow, reason !== undefined);
  resetTimers(draft, frame.id, workflow);
  return reason !== undefined || inChildren;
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

/** Gives each invoke of the active states its pending step, under a new name if need be, or starts it. */
function rebindSteps(draft: Draft, frame: Frame, workflow: Workflow, migrated: boolean): boolean {
  const pending = Object.values(frame.invoked).flatMap((id) => draft.invocations.find(id) ?? []);
  const left = new Set(pending.filter((invocation) => !invocation.abandoned));
  const wanted = [...workflow.invokes.values()].filter(
    ({ state }) => state === '' || frame.position.active.includes(state),
  );
  const invoked: Record<string, number> = {};
  const fresh: Invoke[] = [];
  let inChildren = false;

  for (const definition of wanted) {
    const { key, name } = definition;
    const route = [...frame.route, key];
    const candidates = [...left].filter((each) => sameKind(draft, each, route));
    const inPlace = candidates.find((each) => each.route.at(-1) === key);
    const old = inPlace?.step === name ? inPlace : (candidates.find((each) => each.step === name) ?? inPlace);
    if (old && !(migrated && inputChanged(draft, frame, workflow, definition, old))) {
      left.delete(old);
      invoked[key] = old.id;
      inChildren =
        rebind(draft, old, route, { state: scopeOf(frame.route) + definition.state, step: name }) ||
        inChildren;
    } else if (
      !old &&
      Object.hasOwn(frame.invoked, key) &&
      !pending.some((each) => left.has(each) && each.id === frame.invoked[key])
    ) {
      invoked[key] = 0;
    } else fresh.push(definition);
  }

  for (const invocation of left) {
    if (hasActed(draft, invocation)) {
      throw new Error(
        `"${invocation.step}" has started an effect, so migrate must return a state that still invokes it.`,
      );
    }
    stopInvocation(draft, invocation);
  }
  draft.frames.update(frame.id, { invoked });
  for (const definition of fresh) {
    invoke(
      draft,
      draft.frames.get(frame.id),
      definition.key,
      inputFor(workflow, definition, frame.position.context),
    );
  }
  return inChildren;
}

function rebind(
  draft: Draft,
  invocation: Invocation,
  route: readonly string[],
  names: Pick<Invocation, 'state' | 'step'>,
): boolean {
  const { id } = invocation;
  if (!equal([route, names.state, names.step], [invocation.route, invocation.state, invocation.step])) {
    draft.invocations.update(id, { route, ...names });
  }
  const closing = draft.run.stopped?.pending?.some((job) => job.type === 'close' && job.frame === id);
  if (draft.frames.find(id)) {
    const child = draft.frames.update(id, { route });
    return !closing && upgradeFrame(draft, child);
  }
  return itemsOf(draft, invocation)
    .map((item) => rebind(draft, item, route, names))
    .includes(true);
}

/** Whether starting this step afresh could apply an effect twice. */
function hasActed(draft: Draft, invocation: Invocation): boolean {
  if (invocation.tasks.some((id) => draft.tasks.get(id).effect)) return true;
  const frame = draft.frames.find(invocation.id);
  const inside = frame
    ? Object.values(frame.invoked).flatMap((id) => draft.invocations.find(id) ?? [])
    : itemsOf(draft, invocation);
  return inside.some((each) => hasActed(draft, each));
}

/** A step whose input a migration changed starts again, so that nobody approves a value that is gone. */
function inputChanged(
  draft: Draft,
  frame: Frame,
  workflow: Workflow,
  definition: Invoke,
  old: Invocation,
): boolean {
  const { effect, child, fanOut, input: schema } = definition.step.traits;
  if (old.admitted && (effect || child || fanOut)) return false;
  let given: unknown;
  try {
    given = invokeInput(workflow, definition.key, frame.position.context);
  } catch {
    // It reads the event that entered the state, so the context has no say in it.
    return false;
  }
  const parsed = parse(schema, given);
  if (!parsed.ok)
    throw new Error(`After migrate, the input of "${definition.name}" is not valid: ${parsed.message}`);
  const changed = !equal(parsed.value, old.input);
  if (changed) unvisit(draft, frame.id, old.step);
  return changed;
}

function unvisit(draft: Draft, id: number, step: string): void {
  const { visits } = draft.frames.get(id);
  const count = visits[step];
  if (count) draft.frames.update(id, { visits: { ...visits, [step]: count - 1 } });
}

function inputFor(workflow: Workflow, { key, name, step }: Invoke, context: Data): Data {
  try {
    const input = freeze(invokeInput(workflow, key, context), 'input');
    const parsed = parse(step.traits.input, input);
    if (!parsed.ok) throw new Error(parsed.message);
    return input;
  } catch (error) {
    throw new Error(
      `Step "${name}" is new to this run, and its input is not valid: ${messageOf(error)}. Use migrate to supply it.`,
      { cause: error },
    );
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

  for (const { name, state, delay } of wanted) {
    if (fired.includes(name) || stored.some((task) => nameOf(task) === name)) continue;
    const slot = scopeOf(route) + state;
    const createdAt = (gone.find((task) => task.slot === slot) ?? gone[0])?.createdAt ?? draft.now;
    const command = { type: 'delay', at: createdAt + delay, event: { type: name }, to: id, name } as const;
    addTask(draft, { owner: id, slot, command, createdAt });
  }
}
