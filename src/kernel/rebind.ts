import { equal, freeze } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import { parse } from '../core/schema.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { itemsOf, sameKind } from './compatibility.ts';
import { canApplyEffect, hasStartedEffect, mayHaveHadEffect, requireDroppable } from './droppable.ts';
import { invoke } from './frames.ts';
import type { InvokeInput } from './instrument.ts';
import { scopeOf } from './lookup.ts';
import { invokeInput } from './machine.ts';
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

/** A step of the stored run. One that has ended has no invocation. */
type Stored = { readonly key: string; readonly name: string; readonly invocation?: Invocation };
type Matches = ReadonlyMap<Invoke, Stored>;
type Likeness = (step: Stored, definition: Invoke) => boolean;

/** A key is the path of its state, with an index for all invokes but the first. */
function stateIn(key: string): string {
  return key.replace(/\[\d+\]$/, '');
}

/**
 * Which stored step each invoke is. Names go before places, over all invokes: one that a deploy puts in front of a
 * payment has that payment's place, and must not take it over. Steps of one name that have moved go by their input.
 */
function matchSteps(
  tx: Transaction,
  frame: Frame,
  workflow: Workflow,
  wanted: readonly Invoke[],
  stored: readonly Stored[],
): Matches {
  const free = new Set(stored);
  const matches = new Map<Invoke, Stored>();
  const unmatched = (): Invoke[] => wanted.filter((each) => !matches.has(each));
  const matchBy = (...likenesses: Likeness[]): void => {
    for (const definition of unmatched()) {
      const match = [...free].find(
        (each) =>
          likenesses.every((isLike) => isLike(each, definition)) &&
          (!each.invocation || sameKind(tx, each.invocation, [...frame.route, definition.key])),
      );
      if (!match) continue;
      free.delete(match);
      matches.set(definition, match);
    }
  };
  const name: Likeness = (step, definition) => step.name === definition.name;
  const place: Likeness = (step, definition) => step.key === definition.key;
  const state: Likeness = (step, definition) => stateIn(step.key) === definition.state;
  const unmoved: Likeness = (step) => equal(namesakes(step, stored), namesakes(step, wanted));
  const input: Likeness = ({ invocation }, definition) =>
    invocation !== undefined && hasInput(frame, workflow, definition, invocation);

  matchBy(name, place, unmoved);
  matchBy(name, place, input);
  matchBy(name, input);
  requireDistinct([...free], unmatched());
  matchBy(name, place);
  matchBy(name, state);
  matchBy(name);
  matchBy(place);
  return matches;
}

/** The places in a step's state that have its name. */
function namesakes({ key, name }: Stored, among: readonly Stored[]): string[] {
  return among
    .flatMap((each) => (each.name === name && stateIn(each.key) === stateIn(key) ? each.key : []))
    .sort();
}

function hasInput(frame: Frame, workflow: Workflow, { key, step }: Invoke, old: Invocation): boolean {
  try {
    const given = invokeInput(workflow, key, frame.position.context)?.input;
    if (!old.admitted) return equal(freeze(given, 'input'), old.input);
    const parsed = parse(step.traits.input, given);
    return parsed.ok && equal(parsed.value, old.input);
  } catch {
    // It reads the event that entered the state.
    return false;
  }
}

/** If one payment were taken for another of its name, it could begin again with the other's input. */
function requireDistinct(stored: readonly Stored[], wanted: readonly Invoke[]): void {
  for (const { name } of wanted.filter(canApplyEffect)) {
    const alike = stored.filter((each) => each.name === name);
    if (alike.length > 1 && alike.some(({ invocation }) => invocation))
      throw new Error(
        `Several steps named "${name}" have moved, and their inputs do not say which is which. First give each a new name of its own.`,
      );
  }
}

/**
 * Throws if an effect under a new name may be a stored step that it was not matched to, so that it would be repeated or
 * skipped. A step that has ended does not say whether it was an effect.
 */
function requireClearRenames(
  tx: Transaction,
  frame: Frame,
  workflow: Workflow,
  wanted: readonly Invoke[],
  stored: readonly Stored[],
  matches: Matches,
): void {
  const matched = new Set(matches.values());
  const named = new Set([...matches].flatMap(([{ name }, step]) => (step.name === name ? step : [])));
  const isActive = (state: string): boolean => state === '' || frame.position.active.includes(state);
  // A step that is still in a state that the run was moved out of has not been renamed.
  const isLeftBehind = ({ key, name }: Stored): boolean =>
    !isActive(stateIn(key)) && workflow.invokes.get(key)?.name === name;
  const gone = stored.filter((step) => !named.has(step) && !isLeftBehind(step));
  for (const definition of wanted.filter(canApplyEffect)) {
    const match = matches.get(definition);
    if (match && named.has(match)) continue;
    const other = gone.find((step) => {
      const { key, invocation } = step;
      if (stateIn(key) !== definition.state && isActive(stateIn(key))) return false;
      if (invocation && invocation.kind !== definition.step.traits.kind) return false;
      if (!match) return !invocation || hasStartedEffect(tx, invocation) || mayHaveHadEffect(tx, invocation);
      return !matched.has(step) && (invocation ?? match.invocation) !== undefined;
    });
    if (other) {
      throw new Error(
        `"${definition.name}" may be "${other.name}" under a new name, so an effect could be repeated or skipped. Rename a step in a deploy of its own, or keep "${other.name}" in its state.`,
      );
    }
  }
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
