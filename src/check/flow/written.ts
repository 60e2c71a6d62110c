import { isRecord, own } from '../../core/data.ts';
import { listedFields } from '../../core/fields.ts';
import { matchesEvent } from '../../core/workflow.ts';
import { schemasOf } from '../../workflow/chart/schemas.ts';
import { type Copy, copyOf } from '../../workflow/copy.ts';
import { namesIn, type Write } from '../../workflow/writes.ts';
import type { Signal } from '../graph/signals.ts';
import { isInRegion } from '../graph/states.ts';
import type { Scope } from '../scope.ts';
import type { Edge } from './edges.ts';
import { type Claim, keyOf, OPAQUE, type Route, type Routed, UNWRITTEN, writtenBy } from './facts.ts';
import { fillsIn } from './paths.ts';
import { approvedFacts, declaredBy, outputFacts, type Result } from './values.ts';

/* The facts that the start of a chart, and each write after it, put in its context. */

/** `input` holds the facts of the chart's parsed input. */
export function initialFacts(
  { workflow: { machine } }: Scope,
  field: string,
  input: readonly Routed[],
  route: Route,
): Routed[] {
  const context: unknown = machine.config.context;
  const copy = copyOf(context);
  if (copy?.fields.includes(field)) {
    const given = input.filter((fact) => fact.field === field || fact.field === '');
    const routeOf = ({ route: outer }: Routed): Route =>
      outer.scope === route.scope ? route : { ...route, outer };
    return given.map((fact) => ({ field, claim: fact.claim, route: routeOf(fact) }));
  }
  if (copy)
    return [
      { field, claim: fillsIn(schemasOf(machine)?.context, field) ? writtenBy('code') : UNWRITTEN, route },
    ];
  const value = isRecord(context) ? own(context, field) : context;
  return [{ field, claim: claimOf(value), route }];
}

/** For a constant, or the function that gives the value. */
function claimOf(value: unknown): Claim {
  if (typeof value === 'function') return OPAQUE;
  return value === undefined ? UNWRITTEN : writtenBy('code');
}

/** What a write on this edge says of those among `fields` that it may write. `result` is of the step that made the move. */
export function writtenFacts(
  write: Write,
  fields: ReadonlySet<string>,
  { move }: Edge,
  route: Route,
  result?: Result,
): Routed[] {
  const written = write.type === 'opaque' ? [...fields] : namesIn(write).filter((field) => fields.has(field));
  return written.flatMap((field): Routed[] => {
    const facts = (...claims: Claim[]): Routed[] => claims.map((claim) => ({ field, claim, route }));
    if (write.type !== 'copy') return facts(write.type === 'fields' ? claimOf(write.values[field]) : OPAQUE);
    const { event } = write.copy;
    if (event === undefined)
      return result
        ? resultFacts(result, field).filter((fact) => !mayBeSeenBeside(fact, result))
        : facts(OPAQUE);
    if (!move || !mayCopy(write.copy, move.signal)) return [];
    // What a chart raises or sends is made by a function of its own.
    if (move.signal.type === 'raised') return facts(OPAQUE);
    return facts(writtenBy('event'), ...declaredBy(own(route.scope.workflow.events ?? {}, event), field));
  });
}

/** Where the events are not known, a signal's name may be a wildcard. */
export function mayCopy({ event }: Copy, signal: Signal): boolean {
  return (
    event === undefined || (['outside', 'raised'].includes(signal.type) && matchesEvent(signal.event, event))
  );
}

/** A value that a step hands back is still the one that a gate of another region may have been shown. */
function mayBeSeenBeside(fact: Routed, { site, input, mode }: Result): boolean {
  if (mode !== 'certain' || fact.claim.type !== 'unseen' || !isInRegion(site.state)) return false;
  return input.some((given) => keyOf(given) === keyOf(fact));
}

function resultFacts(result: Result, field: string): Routed[] {
  const { site, returned, route } = result;
  const { approval, child, output } = site.invoke.step.traits;
  if (approval) return approvedFacts(result, field);
  if (!child) return outputFacts(result, field);
  const last = route.trail && { move: route.trail.move };
  return [
    ...returned
      .filter((fact) => fact.field === field || fact.field === '')
      .map(({ claim, route: outer }) => ({ field, claim, route: { ...route, trail: last, outer } })),
    ...declaredBy(output, field, site).flatMap((claim) =>
      claim.type === 'transformed' ? { field, claim, route } : [],
    ),
  ];
}

/** The fields that a default would have written on this edge, and that the branch's own `assign` does not. */
export function droppedFacts(
  { move, operations }: Edge,
  { site, route }: Result,
  fields: ReadonlySet<string>,
): Routed[] {
  const { machine, input } = site.scope.workflow;
  const { approval, gate, output, model } = site.invoke.step.traits;
  const writes = operations.flatMap((each) => (each.type === 'write' ? each.write : []));
  if (!schemasOf(machine) || move?.transition.trigger.type !== 'done') return [];
  const given = approval?.editable ?? (gate ? [] : (listedFields(output, 'out') ?? []));
  // An own `assign` is how a model is kept from overwriting the input.
  const protectedFields = (model && listedFields(input, 'out')) || [];
  return given
    .filter((field) => fields.has(field) && !protectedFields.includes(field))
    .filter((field) => !writes.some((write) => mayKeep(write, field)))
    .map((field) => ({ field, claim: { type: 'dropped', by: site }, route }));
}

/** A function that returns an object literal, with no spread and no computed key, writes only what it names. */
const NAMES_ITS_FIELDS = /^[^]*?=>\s*\(\{(?![^]*(\.\.\.|\]\s*:))/;

function mayKeep(write: Write, field: string): boolean {
  if (write.type !== 'opaque') return namesIn(write).includes(field);
  const source = String(write.code);
  return !NAMES_ITS_FIELDS.test(source) || source.includes(field);
}
