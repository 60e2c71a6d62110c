import { itemStep, stepsIn } from '../../core/chart.ts';
import { kindsOf } from '../../core/fields.ts';
import { memoize } from '../../core/memoize.ts';
import { type Source, SOURCES } from '../../core/provenance.ts';
import type { Schema } from '../../core/schema.ts';
import type { Workflow } from '../../core/workflow.ts';
import { type Routed, WHAT_IS_UNSEEN, WHAT_MAY_BE } from '../flow/facts.ts';
import { type Flow, flowOf, flowsOf, type Reading } from '../flow/flow.ts';
import { mayLack } from '../flow/paths.ts';
import { fieldNames } from '../flow/values.ts';
import { nameOf } from '../report.ts';
import { effectOf } from '../rules/unseen-value.ts';

/** One field of an effect's input, or of the output. */
export type ValueSummary = {
  /** The effect's state, or null for the output. */
  readonly state: string | null;
  /** Empty for a value that is no object, or whose schema does not list its fields. */
  readonly field: string;
  /** Who can write it. What code computes from a model's unseen value is the model's too. */
  readonly sources: readonly Source[];
  /** Whether a gate is shown what a model wrote, on every route. Whether it reads it is known only in a run. */
  readonly seen: 'always' | 'not always' | 'not needed';
  /** Proved on the graph, or true of the runs that were tried on samples. */
  readonly basis: 'graph' | 'samples';
};

/** A field as it left a run on samples. `unseenFrom` holds the states of the model steps. */
export type Observed = Pick<ValueSummary, 'state' | 'field' | 'sources'> & {
  readonly unseenFrom: readonly string[];
};

/** An effect or the output, with what can reach it and what certainly does. */
type Exit = {
  readonly state: string | null;
  readonly schema: Schema | undefined;
  readonly possible: readonly Routed[];
  readonly certain: readonly Routed[];
};

/** A row for each field of each effect and of the output. Where the graph cannot say, it goes by `observed`. */
export function summarizeValues(workflow: Workflow, observed: readonly Observed[] = []): ValueSummary[] {
  const flows = flowsOf(workflow, WHAT_MAY_BE);
  const isComplete = flows.every(({ scope }) => scope.graph.complete);
  const hasModel = [...workflow.invokes.values()].some(({ step }) =>
    stepsIn(step).some(({ traits }) => traits.model),
  );
  const exits = new Map<string | null, Exit[]>();
  for (const exit of flows.slice(0, 1).flatMap(exitsOf)) memoize(exits, exit.state, () => []).push(exit);

  return [...exits].flatMap(([state, here]) => {
    const samples = observed.filter((each) => each.state === state);
    const fields = new Set(here.flatMap(({ schema }) => rowsFor(schema, samples)));
    return [...fields].map((field): ValueSummary => {
      const claimsIn = (mode: 'possible' | 'certain'): Routed['claim'][] =>
        here
          .flatMap((exit) => exit[mode])
          .flatMap((fact) => (fact.field === field || fact.field === '' ? fact.claim : []));
      const possible = claimsIn('possible');
      const isOpaque = !isComplete || possible.some(({ type }) => type === 'opaque');
      const mayLeak = possible.some(({ type }) => type === 'unseen');
      const leaks = claimsIn('certain').some(({ type }) => type === 'unseen');
      const basis = isOpaque || mayLeak !== leaks ? 'samples' : 'graph';
      const own = basis === 'graph' ? [] : samples.filter((each) => each.field === field || field === '');
      // In doubt a value is unseen, and no sample may have got this far.
      const isUntried = basis === 'samples' && samples.length === 0 && hasModel;
      const writers = new Set([
        ...possible.flatMap((claim) => (claim.type === 'source' ? claim.source : [])),
        ...own.flatMap(({ sources }) => sources),
        ...(isUntried ? (['model'] as const) : []),
      ]);
      const isUnseen = leaks || isUntried || own.some(({ unseenFrom }) => unseenFrom.length > 0);
      const seen = isUnseen ? 'not always' : writers.has('model') ? 'always' : 'not needed';
      return { state, field, sources: SOURCES.filter((each) => writers.has(each)), seen, basis };
    });
  });
}

/** Where a schema names no fields, those of the samples stand in, unless they are a record's keys. */
function rowsFor(schema: Schema | undefined, samples: readonly Observed[]): string[] {
  const listed = fieldNames(schema);
  const isNamedBySamples =
    listed[0] === '' && samples.length > 0 && !kindsOf(schema, 'out').includes('record');
  return isNamedBySamples ? samples.map(({ field }) => field) : listed;
}

/** A chart's effects in document order, each child's in its place, and last the run's output. */
function exitsOf({ scope, inputs, outputs, children }: Flow): Exit[] {
  const certain = flowOf(scope, WHAT_IS_UNSEEN);
  const effects = scope.sites.flatMap((site): Exit[] => {
    const possible = inputs.get(site)?.value;
    if (!possible || !effectOf(site)) return (children.get(site) ?? []).flatMap(exitsOf);
    const schema = itemStep(site.invoke.step).traits.input;
    return [
      { state: nameOf(scope, site.state), schema, possible, certain: certain?.inputs.get(site)?.value ?? [] },
    ];
  });
  const { output: schema, machine } = scope.workflow;
  if (scope.parent || machine.config.output === undefined) return effects;

  // A run that ends badly may lack a required field, and then it has no output.
  const lacking = ({ context }: Reading): string[] =>
    context.flatMap(({ field, claim }) =>
      claim.type === 'unwritten' && !mayLack(schema, 'in', field) ? field : [],
    );
  const isNeverValid = (end: Reading): boolean =>
    lacking(end).some(
      (name) =>
        !end.context.some(({ field, claim }) => field === name && ['source', 'opaque'].includes(claim.type)),
    );
  const ends = [...outputs].filter(([, end]) => !isNeverValid(end));
  const output = {
    state: null,
    schema,
    possible: ends.flatMap(([, { value }]) => value),
    certain: ends.flatMap(
      ([node, end]) => (lacking(end).length === 0 && certain?.outputs.get(node)?.value) || [],
    ),
  };
  return [...effects, output];
}
