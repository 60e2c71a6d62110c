import { equal, freeze, own } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import { parse } from '../core/schema.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { itemsOf, sameKind } from './compatibility.ts';
import { invoke } from './frames.ts';
import type { InvokeInput } from './instrument.ts';
import { invocationsAround, scopeOf } from './lookup.ts';
import { invokeInput } from './machine.ts';
import type { Frame, Invocation, Task } from './state.ts';
import { stopInvocation } from './stop.ts';
import { isEffectInFlight } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

/**
 * After an upgrade, matches each invoke of the active states to its pending invocation, or starts a new one.
 * Returns the ids of the children that continue.
 */
export function rebindSteps(tx: Transaction, frame: Frame, workflow: Workflow, migrated: boolean): number[] {
  const pending = Object.values(frame.invoked).flatMap((id) => tx.invocations.find(id) ?? []);
  const left = new Set(pending.filter((invocation) => !invocation.abandoned));
  const wanted = [...workflow.invokes.values()].filter(
    ({ state }) => state === '' || frame.position.active.includes(state),
  );
  const endedBefore = frame.ended ?? {};
  const renamed = Object.entries(endedBefore).flatMap(([key, name]) =>
    wanted.some((each) => each.key === key) ? [] : name,
  );
  const invoked: Record<string, number> = {};
  const ended: Record<string, string> = {};
  const fresh: Invoke[] = [];
  const children: number[] = [];

  for (const definition of wanted) {
    const { key, name } = definition;
    const route = [...frame.route, key];
    const over = own(endedBefore, key) !== undefined;
    const candidates = over ? [] : [...left].filter((each) => sameKind(tx, each, route));
    const inPlace = candidates.find((each) => each.route.at(-1) === key);
    const old = inPlace?.step === name ? inPlace : (candidates.find((each) => each.step === name) ?? inPlace);
    if (old && !(migrated && inputChanged(tx, frame, workflow, definition, old))) {
      left.delete(old);
      invoked[key] = old.id;
      children.push(
        ...rebind(tx, old, route, { state: scopeOf(frame.route) + definition.state, step: name }),
      );
    } else if (over || (!old && renamed.includes(name))) {
      if (!over) renamed.splice(renamed.indexOf(name), 1);
      invoked[key] = 0;
      ended[key] = name;
    } else fresh.push(definition);
  }

  for (const invocation of left) {
    if (hasStartedEffect(tx, invocation)) {
      throw new Error(
        `"${invocation.step}" has started an effect, so migrate must return a state that still invokes it.`,
      );
    }
    if (hasGivenOutput(tx, invocation)) {
      throw new Error(
        `This fork was given the output of "${invocation.step}", so migrate must keep that step and its input.`,
      );
    }
    stopInvocation(tx, invocation);
  }
  tx.frames.update(frame.id, { invoked, ended });
  for (const definition of fresh) {
    const input = inputFor(tx, workflow, definition, frame);
    invoke(tx, tx.frames.get(frame.id), definition.key, input);
  }
  return children;
}

function rebind(
  tx: Transaction,
  invocation: Invocation,
  route: readonly string[],
  names: Pick<Invocation, 'state' | 'step'>,
): number[] {
  const { id } = invocation;
  if (!equal([route, names.state, names.step], [invocation.route, invocation.state, invocation.step])) {
    tx.invocations.update(id, { route, ...names });
  }
  if (!tx.frames.find(id)) return itemsOf(tx, invocation).flatMap((item) => rebind(tx, item, route, names));
  tx.frames.update(id, { route });
  const closing = tx.run.stopped?.pending?.some((job) => job.type === 'close' && job.frame === id);
  return closing ? [] : [id];
}

/** Whether starting this step afresh could apply an effect twice. */
function hasStartedEffect(tx: Transaction, invocation: Invocation, isInside = false): boolean {
  // In the pause before a retry no task says that it is an effect, and the deployed code may lack the step.
  if (invocation.attempted || (invocation.kind === 'effect' && invocation.retries > 0)) return true;
  // Inside a fan-out or a child even one that only waits counts, because others may have run before it.
  const counts = (task: Task): boolean => task.effect !== undefined && (isInside || mayHaveRun(tx, task));
  if (invocation.tasks.some((id) => counts(tx.tasks.get(id)))) return true;
  const jobs = tx.run.stopped?.pending ?? [];
  if (jobs.some((job) => job.type === 'begin' && job.doubted && job.invocation === invocation.id))
    return true;
  const frame = tx.frames.find(invocation.id);
  const inside = frame
    ? Object.values(frame.invoked).flatMap((id) => tx.invocations.find(id) ?? [])
    : itemsOf(tx, invocation);
  return inside.some((each) => hasStartedEffect(tx, each, true));
}

/** An effect that waits for a claim, or was held before it began, has been given to no driver. */
function mayHaveRun(tx: Transaction, task: Task): boolean {
  return isWork(task) || task.result !== undefined || isEffectInFlight(tx, task);
}

/** A fork in line has not used its `output` yet, and a step that began afresh would run in its place. */
function hasGivenOutput(tx: Transaction, invocation: Invocation): boolean {
  return (tx.run.stopped?.pending ?? []).some((job) => {
    const given = job.type === 'begin' && job.output && tx.invocations.find(job.invocation);
    return given && invocationsAround(tx, given).some(({ id }) => id === invocation.id);
  });
}

/** A step whose input a migration changed starts again, so that nobody approves or pays a value that is gone. */
function inputChanged(
  tx: Transaction,
  frame: Frame,
  workflow: Workflow,
  definition: Invoke,
  old: Invocation,
): boolean {
  const { effect, child, fanOut, input: schema } = definition.step.traits;
  // An effect with no task has failed, and a run of the first release does not say whether it was `attempted`.
  const keepsInput = child || fanOut || (effect && (old.tasks.length === 0 || hasStartedEffect(tx, old)));
  if (old.admitted && keepsInput) return false;
  let given: unknown;
  try {
    given = invokeInput(workflow, definition.key, frame.position.context)?.input;
  } catch {
    // It reads the event that entered the state, so the context has no say in it.
    return false;
  }
  const parsed = parse(schema, given);
  if (!parsed.ok)
    throw new Error(`After migrate, the input of "${definition.name}" is not valid: ${parsed.message}`);
  if (!old.admitted) {
    const before = parse(schema, old.input);
    return !before.ok || !equal(parsed.value, before.value);
  }
  const changed = !equal(parsed.value, old.input);
  if (changed) uncountVisit(tx, frame.id, old.step);
  return changed;
}

function uncountVisit(tx: Transaction, id: number, step: string): void {
  const { visits } = tx.frames.get(id);
  const count = visits[step];
  if (count) tx.frames.update(id, { visits: { ...visits, [step]: count - 1 } });
}

function inputFor(
  tx: Transaction,
  workflow: Workflow,
  { key, name, step }: Invoke,
  frame: Frame,
): InvokeInput {
  try {
    const taints = { context: frame.taint, event: undefined, newId: tx.newOrigin };
    const given = invokeInput(workflow, key, frame.position.context, taints);
    const input = freeze(given?.input, 'input');
    const parsed = parse(step.traits.input, input);
    if (!parsed.ok) throw new Error(parsed.message);
    return { input, taint: given?.taint };
  } catch (error) {
    throw new Error(
      `Step "${name}" is new to this run, and its input is not valid: ${messageOf(error)}. Use migrate to supply it.`,
      { cause: error },
    );
  }
}
