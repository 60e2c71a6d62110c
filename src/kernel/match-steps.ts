import { equal, freeze } from '../core/data.ts';
import { parse } from '../core/schema.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { sameKind } from './compatibility.ts';
import { canApplyEffect, hasStartedEffect, mayHaveHadEffect } from './droppable.ts';
import { invokeInput } from './machine.ts';
import type { Frame, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/** A step of the stored run. One that has ended has no invocation. */
export type Stored = { readonly key: string; readonly name: string; readonly invocation?: Invocation };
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
export function matchSteps(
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
export function requireClearRenames(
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
