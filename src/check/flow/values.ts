import { modelFamily } from '../../core/model-name.ts';
import { isRecord, own } from '../../core/data.ts';
import { kindsOf, listedFields } from '../../core/fields.ts';
import type { Schema } from '../../core/schema.ts';
import type { Step } from '../../core/step.ts';
import { alters, independentFields } from '../../core/transforms.ts';
import { copyOf } from '../../workflow/copy.ts';
import type { Site } from '../scope.ts';
import { conversionsOf } from './conversions.ts';
import {
  ABSENT,
  type Claim,
  type Fact,
  type Mode,
  OPAQUE,
  type Route,
  type Routed,
  UNWRITTEN,
  writtenBy,
} from './facts.ts';
import { fillsIn, keptBy, mayLack, pathsIn } from './paths.ts';

/* What is known of the values that go into a step, and of those that come out of it. */

/** The fields by which a value that passes this schema is reported. One that it does not list is the field `''`. */
export function fieldNames(schema: Schema | undefined): string[] {
  const kinds = kindsOf(schema, 'out');
  if (kinds.every((kind) => kind === 'void' || kind === 'undefined')) return [];
  return (kinds.includes('object') && listedFields(schema, 'out')) || [''];
}

/** What a schema makes of the result of an `input` or an `output`, which read the `context` facts if it is a default. */
export function parsedFacts(
  schema: Schema | undefined,
  code: unknown,
  context: readonly Routed[],
  route: Route,
): Routed[] {
  const everywhere = (claim: Claim): Routed[] => fieldNames(schema).map((field) => ({ field, claim, route }));
  const copy = copyOf(code);
  if (typeof code !== 'function') return constantFacts(schema, code, route);
  // A transform of the whole may make any field of any other.
  if (!copy || !schema || !listedFields(schema, 'out') || (alters(schema) && !independentFields(schema)))
    return everywhere(OPAQUE);
  const taken = fieldNames(schema).filter((field) => copy.fields.includes(field));
  return context.flatMap((fact) =>
    taken.includes(fact.field) ? throughSchema(schema, fact).map((claim) => ({ ...fact, claim })) : [],
  );
}

/** A list stands for its elements, as it does for a fan-out. */
function constantFacts(schema: Schema | undefined, constant: unknown, route: Route): Routed[] {
  return fieldNames(schema).flatMap((field) =>
    [constant].flat().flatMap((value) => {
      const isGiven = (field && isRecord(value) ? own(value, field) : value) !== undefined;
      const claims =
        isGiven || !schema ? [writtenBy('code')] : throughSchema(schema, { field, claim: UNWRITTEN });
      return claims.map((claim) => ({ field, claim, route }));
    }),
  );
}

function throughSchema(schema: Schema, { field, claim }: Fact): Claim[] {
  switch (claim.type) {
    case 'unseen': {
      const kept = keptBy(schema, [field, ...claim.path]);
      return kept === 'nothing' ? [] : [kept === 'whole' ? claim : { ...claim, path: [null] }];
    }
    case 'unwritten':
    case 'absent':
      if (fillsIn(schema, field)) return [writtenBy('code')];
      return mayLack(schema, 'in', field) ? [claim] : [];
    case 'dropped':
      return [];
    default:
      return [claim];
  }
}

/** The claim that a field has been through this schema's transform, if it has one. */
function transformedBy(schema: Schema | undefined, field: string, by?: Site): Claim[] {
  return schema && conversionsOf(schema, field).length > 0
    ? [{ type: 'transformed', schema, ...(by && { by }) }]
    : [];
}

/** What a schema alone says of a field of its result. */
export function declaredBy(schema: Schema | undefined, field: string, by?: Site): Claim[] {
  return [...(mayLack(schema, 'out', field) ? [ABSENT] : []), ...transformedBy(schema, field, by)];
}

/** A step that has succeeded: its parsed input, and the route of the move that its result makes. */
export type Result = {
  readonly site: Site;
  readonly input: readonly Routed[];
  /** For a child, the facts of its output. */
  readonly returned: readonly Routed[];
  readonly route: Route;
  readonly mode: Mode;
};

/** The facts of an editable field, as an approval gives it back. */
export function approvedFacts({ site, input, route }: Result, field: string): Routed[] {
  const { input: schema, approval } = site.invoke.step.traits;
  const kept = input.filter(
    (fact) => fact.field === field && (fact.claim.type !== 'unseen' || approval?.auto),
  );
  const made = [writtenBy('person'), ...transformedBy(schema, field, site)];
  return [...kept.map((fact) => after(fact, route)), ...made.map((claim) => ({ field, claim, route }))];
}

/** The facts of one field of a step's output. */
export function outputFacts(
  result: Result,
  field: string,
  { traits }: Step = result.site.invoke.step,
): Routed[] {
  const { site, input, route, mode } = result;
  const { model, finishes, fallback } = traits;
  const { output } = site.invoke.step.traits;
  const unseen = (by: Site, models: readonly string[]): Claim[] =>
    pathsIn(output, field).map((path) => ({ type: 'unseen', by, models, path }));
  const own = model && !model.until ? [modelFamily(model.name)] : [];
  const made = [
    writtenBy(model ? 'model' : 'code'),
    ...(own.length > 0 ? unseen(site, own) : []),
    ...declaredBy(output, field, site),
  ];

  // Code may hand back a field that it was given, or compute it from any of them.
  const given = !model || (finishes && !model.until) ? input : [];
  const same = model ? [] : input.filter((fact) => fact.field === field);
  const mayBeCopy = !model && fieldNames(traits.input).includes(field);
  const tainting = (mode === 'certain' && mayBeCopy ? same : given).flatMap(({ claim, route: way }) =>
    claim.type === 'unseen' ? { ...claim, route: way } : [],
  );
  const all = [...new Set([...own, ...tainting.flatMap(({ models }) => models)])].sort();
  // One model step stands for the others of its models, or a long chart would carry each step's name in each field.
  const witnesses = new Map(
    tainting.toReversed().map((each) => [mode === 'certain' ? each.models.join() : '', each]),
  );
  const computed: Routed[] = [
    ...given.filter(({ claim }) => claim.type === 'opaque').slice(0, 1),
    ...same.filter(({ claim }) => claim.type === 'source'),
    ...same.flatMap((fact) =>
      fact.claim.type === 'transformed' ? { ...fact, claim: { ...fact.claim, since: true as const } } : [],
    ),
    ...[...witnesses.values()].flatMap(({ by, models, route: way }) =>
      [writtenBy('model'), ...unseen(by, mode === 'certain' ? models : all)].map((claim) => ({
        field,
        claim,
        route: way,
      })),
    ),
  ];
  return [
    ...made.map((claim) => ({ field, claim, route })),
    ...computed.map((fact) => ({ ...after(fact, route), field })),
    ...(fallback ? outputFacts(result, field, fallback) : []),
  ];
}

/** The fact, on its own route and then the last move of `route`. */
function after(fact: Routed, { trail }: Route): Routed {
  return {
    ...fact,
    route: { ...fact.route, trail: trail && { move: trail.move, before: fact.route.trail } },
  };
}
