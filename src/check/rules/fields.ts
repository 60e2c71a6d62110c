import { stepsIn } from '../../core/chart.ts';
import type { Finding } from '../../core/finding.ts';
import type { Schema } from '../../core/schema.ts';
import { transforms } from '../../core/transforms.ts';
import { mayWrite } from '../../workflow/writes.ts';
import { repeatOf } from '../flow/conversions.ts';
import { edgesOf } from '../flow/edges.ts';
import { describeRoute, movesOn, type Routed, WHAT_IS_AMISS } from '../flow/facts.ts';
import { flowOf } from '../flow/flow.ts';
import { fieldSchemas, mayLack } from '../flow/paths.ts';
import { takes } from '../flow/transfer.ts';
import type { Move } from '../graph/graph.ts';
import { areConcurrent, isBad, type State } from '../graph/states.ts';
import { mayReadContext } from '../guards/words.ts';
import { catches, endsWell } from '../onward.ts';
import { error, type Problem, warning } from '../report.ts';
import { allSites, type Scope, type Site, sitesAround } from '../scope.ts';

/* Rules about the fields that `chart()`'s defaults take from the context. */

/** A field that a step, or without one the output, takes on some route. */
type Read = Routed & { readonly state: State; readonly schema: Schema | undefined; readonly site?: Site };

function readsIn(scope: Scope): Read[] {
  const { inputs = [], outputs = [] } = flowOf(scope, WHAT_IS_AMISS) ?? {};
  return [
    ...[...inputs].flatMap(([site, { context }]) =>
      context.map((fact) => ({ ...fact, site, state: site.state, schema: site.invoke.step.traits.input })),
    ),
    ...[...outputs].flatMap(([node, { context }]) =>
      context
        .filter((fact) => endsWell(node) && goesWell(fact))
        .map((fact) => ({ ...fact, state: node.leaf, schema: scope.workflow.output })),
    ),
  ];
}

/** A run that is tagged failed or incomplete, or was cancelled, needs no valid output. */
export function goesWell({ route }: Routed): boolean {
  return !movesOn(route).some(({ entered, signal }) => entered.some(isBad) || signal.type === 'cancel');
}

const readerOf = ({ site }: Read): string => (site ? `"${site.invoke.name}"` : 'The output');

function problem(scope: Scope, { state, route }: Read, message: string): Problem {
  return { scope, state, message, path: describeRoute(route) };
}

/** Required fields that some route reads before anything has written them. */
export function missingInputs(scope: Scope): Finding[] {
  return readsIn(scope).flatMap((read) => {
    const { claim, field, schema, site } = read;
    if (
      claim.type !== 'unwritten' ||
      mayLack(schema, 'in', field) ||
      (site && catches(site, 'invalid_input'))
    )
      return [];
    const isFree = canBeTaken(scope, read);
    const message = `${readerOf(read)} needs \`${field}\`, and on this route nothing has written it${isFree ? '' : ', unless a guard or a check rules the route out'}. Write it first, make it optional, or give it a default.`;
    return [(isFree ? error : warning)('missing-input', problem(scope, read, message))];
  });
}

/** Guards that depend on the context, on each other or on a step that had the field may close a route, as may another region. */
function canBeTaken(scope: Scope, { field, route }: Read): boolean {
  const moves = movesOn(route);
  const guarded = moves.filter(({ certainty }) => certainty !== 'sure');
  const readsContext = ({ from, signal }: Move): boolean =>
    from.moves.some((each) => each.signal === signal && mayReadContext(each.transition.guard));
  const told = allSites(scope).filter(
    (site) =>
      takes(site, field) &&
      moves.some(({ signal }) => signal.type === 'done' && signal.invoke === site.invoke),
  );
  if (told.some(({ invoke }) => guarded.length > 0 || stepsIn(invoke.step).some(({ traits }) => traits.gate)))
    return false;
  if (
    edgesOf(scope).writes.some(
      ({ write, state: writer }) =>
        mayWrite(write, field) && moves.some(({ from }) => areConcurrent(writer, from.leaf)),
    )
  )
    return false;
  return guarded.length <= 1 && !guarded.some(readsContext);
}

/** Fields of a step's output that its branch's own `assign` leaves behind, though something after it reads them. */
export function unusedOutputs(scope: Scope): Finding[] {
  const findings = new Map<string, Finding>();
  for (const read of readsIn(scope)) {
    const { claim, field } = read;
    if (claim.type !== 'dropped') continue;
    const { state, invoke } = claim.by;
    const message = `${readerOf(read)} reads \`${field}\`, but not the one that "${invoke.name}" gives: the branch has its own assign, so nothing else is kept. Add ${field} to that assign, or move it to the next state's entry.`;
    const key = `${invoke.key} ${field}`;
    if (!findings.has(key))
      findings.set(key, warning('unused-output', { ...problem(scope, read, message), state }));
  }
  return [...findings.values()];
}

/** Fields that go through one transform twice, as dollars would that are turned into cents again. */
export function repeatedTransforms(scope: Scope): Finding[] {
  return readsIn(scope).flatMap((read) => {
    const { claim, field, schema } = read;
    if (claim.type !== 'transformed' || !schema) return [];
    const repeat = repeatOf(claim.schema, schema, field);
    const approval = claim.by?.invoke.step.traits.approval;
    if (!repeat || (repeat === 'other' && !approval)) return [];
    if (approval && takesAsApproved(read, claim.schema, approval.covers)) return [];
    const first = claim.by ? `"${claim.by.invoke.name}"` : 'the input or event that brought it';
    const message = `${readerOf(read)} transforms \`${field}\`, which ${repeat === 'other' ? 'another' : 'the same'} transform has already changed in ${first}. Give it a schema for the result, without the transform.`;
    // An amount that a person confirmed must not change on its way to the next one, or to the effect.
    return approval && repeat === 'same' && !claim.since
      ? error('repeated-transform', problem(scope, read, message))
      : warning(
          'repeated-transform',
          problem(scope, read, `${message} If twice is right, allow this warning.`),
        );
  });
}

/** As in the kernel's `readingOf`: an effect skips a transform whose very schema it shares with an approval that covers it. */
function takesAsApproved({ site, schema, field }: Read, shown: Schema, covers: readonly string[]): boolean {
  const [own] = fieldSchemas(schema, 'in', field);
  return (
    site?.invoke.step.traits.effect !== undefined &&
    sitesAround(site).some(({ invoke }) => covers.includes(invoke.name)) &&
    (schema === shown || (!!own && transforms(own) && own === fieldSchemas(shown, 'in', field)[0]))
  );
}
