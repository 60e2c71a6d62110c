import { equal, freeze } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import { parse } from '../core/schema.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { itemsOf } from './compatibility.ts';
import { hasStartedEffect, requireDroppable } from './droppable.ts';
import { invoke } from './frames.ts';
import type { InvokeInput } from './instrument.ts';
import { scopeOf } from './lookup.ts';
import { invokeInput } from './machine.ts';
import { matchSteps, requireClearRenames, type Stored } from './match-steps.ts';
import type { Frame, Invocation } from './state.ts';
import { stopInvocation } from './stop.ts';
import type { Transaction } from './transaction.ts';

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
  const stored: Stored[] = [
    ...[...left].map((invocation) => ({
      key: invocation.route.at(-1) ?? '',
      name: invocation.step,
      invocation,
    })),
    ...Object.entries(frame.ended ?? {}).map(([key, name]) => ({ key, name })),
  ];
  const matches = matchSteps(tx, frame, workflow, wanted, stored);
  const invoked: Record<string, number> = {};
  const ended: Record<string, string> = {};
  const fresh: Invoke[] = [];
  const children: number[] = [];

  for (const definition of wanted) {
    const { key, name } = definition;
    const match = matches.get(definition);
    const old = match?.invocation;
    if (!match || (old && migrated && inputChanged(tx, frame, workflow, definition, old)))
      fresh.push(definition);
    else if (old) {
      left.delete(old);
      invoked[key] = old.id;
      const names = { state: scopeOf(frame.route) + definition.state, step: name };
      children.push(...rebind(tx, old, [...frame.route, key], names));
    } else {
      invoked[key] = 0;
      ended[key] = name;
    }
  }

  for (const invocation of left) {
    const match = fresh.find((each) => matches.get(each)?.invocation === invocation);
    requireDroppable(tx, invocation, fresh, match);
  }
  requireClearRenames(tx, frame, workflow, wanted, stored, matches);
  for (const invocation of left) stopInvocation(tx, invocation);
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

/** A step whose input a migration changed starts again, so that nobody approves or pays a value that is gone. */
function inputChanged(
  tx: Transaction,
  frame: Frame,
  workflow: Workflow,
  definition: Invoke,
  old: Invocation,
): boolean {
  const { effect, child, fanOut, input: schema } = definition.step.traits;
  if (old.admitted && (child || fanOut || (effect && hasStartedEffect(tx, old, definition)))) return false;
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
