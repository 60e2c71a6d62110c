import { stepsIn } from '../../core/chart.ts';
import { modelFamily } from '../../core/model-name.ts';
import { memoize } from '../../core/memoize.ts';
import { matchesEvent } from '../../core/workflow.ts';
import { copyOf } from '../../workflow/copy.ts';
import { mayWrite, namesIn } from '../../workflow/writes.ts';
import type { Move } from '../graph/graph.ts';
import { areConcurrent, isInRegion, liesIn } from '../graph/states.ts';
import { wordsIn } from '../guards/words.ts';
import { endsWell } from '../onward.ts';
import type { Scope, Site } from '../scope.ts';
import { type Edge, edgesOf, type WriteOperation } from './edges.ts';
import { type Fact, keyOf, type Question, type Unseen } from './facts.ts';
import { keptBy, mayLack } from './paths.ts';
import { Propagation, type Transfer } from './propagate.ts';
import { mayCopy } from './written.ts';

/* What ends a fact. In doubt, a possible fact lasts and a certain one does not. */

export type Settings = Question & {
  /** Whether a step may be given what a user's function made, which could be any value under another name. */
  readonly isGivenOpaque: (site: Site) => boolean;
};

/** No field has this name. It holds a parent's value that its child no longer has, and so cannot show to a gate. */
const OUT_OF_REACH = '';

/** With `isParents`, the facts are about the parent's values, which outlast the child's copies. */
export function transferIn(scope: Scope, settings: Settings, isParents = false): Transfer {
  const isCertain = settings.mode === 'certain';
  const seen = new Map<Site, Map<string, boolean>>();
  const assigned = edgesOf(scope).writes.flatMap(({ write }) =>
    write.type === 'fields' ? namesIn(write) : [],
  );

  return (fact, operation, edge, foreign) => {
    const { field, claim } = fact;
    const isUnset = claim.type === 'unwritten' || claim.type === 'absent';
    switch (operation.type) {
      case 'start':
        return takes(operation.site, field) ? fact : undefined;
      case 'write':
        if (!overwrites(operation, field, edge, isCertain || isParents)) return fact;
        return isParents && !isCertain ? { field: OUT_OF_REACH, claim } : undefined;
      case 'leave':
        return isUnset &&
          isCertain &&
          edge.move &&
          (mayRuleOut(edge.move, [field, ...assigned]) || isWrittenBeside(scope, edge.move, field))
          ? undefined
          : fact;
      default: {
        const { site } = operation;
        // A step that needs the field has had it.
        if (isUnset && takes(site, field) && !mayLack(site.invoke.step.traits.input, 'in', field))
          return undefined;
        if (claim.type !== 'unseen' || foreign || !hasGate(site)) return fact;
        const bySite = memoize(seen, site, () => new Map<string, boolean>());
        return memoize(bySite, keyOf({ field, claim }), () => sees(site, field, claim, settings))
          ? undefined
          : fact;
      }
    }
  };
}

export function takes({ input }: Site, field: string): boolean {
  return copyOf(input)?.fields.includes(field) ?? false;
}

function overwrites(
  { write, isUnsure }: WriteOperation,
  field: string,
  { move }: Edge,
  perhaps: boolean,
): boolean {
  if (write.type === 'opaque') return perhaps;
  if (!namesIn(write).includes(field) || (isUnsure && !perhaps)) return false;
  if (write.type !== 'copy' || write.copy.event === undefined) return true;
  return !!move && (perhaps ? mayCopy(write.copy, move.signal) : move.signal.event === write.copy.event);
}

/** Whether a move may be impossible while a field is unset: a guard reads it or a counter, or the step has run before. */
function mayRuleOut({ from, signal, certainty }: Move, fields: readonly string[]): boolean {
  if (signal.type === 'error' && signal.code === 'visit_limit') return true;
  const branches = certainty === 'sure' ? [] : from.moves.filter((each) => each.signal === signal);
  return branches.some(({ transition }) => fields.some((field) => wordsIn(transition.guard).has(field)));
}

/** Another region may take the same event, and write the field with it. */
function isWrittenBeside(scope: Scope, { from, signal }: Move, field: string): boolean {
  return (
    signal.type === 'outside' &&
    edgesOf(scope).writes.some(
      ({ write, state }) =>
        areConcurrent(state, from.leaf) &&
        mayWrite(write, field) &&
        [...state.handlers.keys()].some((key) => matchesEvent(key, signal.event)),
    )
  );
}

const gated = new WeakMap<Site, boolean>();

function hasGate(site: Site): boolean {
  return memoize(gated, site, () => stepsIn(site.invoke.step).some(({ traits }) => traits.gate));
}

/** Whether the success of this step means that a gate was shown the value. */
function sees(site: Site, field: string, claim: Unseen, settings: Settings): boolean {
  const { input, gate, approval, model, child } = site.invoke.step.traits;
  const isCertain = settings.mode === 'certain';
  if (approval?.auto || (gate && model && claim.models.includes(modelFamily(model.name)))) return false;
  if (isCertain && settings.isGivenOpaque(site)) return true;
  if (!isCertain && mayChangeMeanwhile(site, field)) return false;
  const kept = takes(site, field) ? keptBy(input, [field, ...claim.path]) : 'nothing';
  if (kept === 'part') return isCertain;
  // A value that the person replaces stays unseen.
  if (gate) return kept === 'whole' && !approval?.editable.includes(field);
  const [inner] = site.children;
  if (!child || !inner) return false;
  // Once a region has replaced it, the gates of the others are shown the new value.
  const isReplacedBeside = edgesOf(inner).writes.some(
    ({ write, state }) => isInRegion(state) && mayWrite(write, field),
  );
  const isPassedOn =
    kept === 'whole' &&
    copyOf(child.machine.config.context)?.fields.includes(field) &&
    (isCertain || !isReplacedBeside);
  return !outlasts(inner, { field: isPassedOn ? field : OUT_OF_REACH, claim }, settings);
}

/** Another step, in this state or in one around or inside it, may write the field while the gate has the old value. */
function mayChangeMeanwhile({ scope, state }: Site, field: string): boolean {
  return edgesOf(scope).writes.some(
    ({ write, state: other }) =>
      write.type === 'copy' &&
      write.copy.event === undefined &&
      write.copy.fields.includes(field) &&
      (other === state ? state.invokes.length > 1 : liesIn(state, other) || liesIn(other, state)),
  );
}

/** Whether a child can succeed with a value of its parent's still unseen. */
function outlasts(child: Scope, fact: Fact, settings: Settings): boolean {
  const facts = new Propagation(child, settings, transferIn(child, settings, true));
  facts.begin({ ...fact, route: { scope: child, trail: undefined } });
  facts.run();
  return child.graph.nodes.some((node) => endsWell(node) && facts.at(node).length > 0);
}
