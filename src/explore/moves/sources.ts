import type { Observed } from '../../check/summary/values.ts';
import { isRecord } from '../../core/data.ts';
import { memoize } from '../../core/memoize.ts';
import type { Source } from '../../core/provenance.ts';
import type { Change } from '../../kernel/input.ts';
import { fieldOf, type Tainted } from '../../kernel/provenance/copies.ts';
import { authorsOf, type Part, partsOf, unseenParts } from '../../kernel/provenance/taint.ts';
import type { RunState } from '../../kernel/state.ts';

/* Reads who wrote a value off the taints of a run that tracks its sources. */

/** The fields that left the run in this change. */
export function observe({ departures = [] }: Change): Observed[] {
  return departures.flatMap(({ state, ...whole }) => {
    const names = isRecord(whole.value) ? Object.keys(whole.value) : undefined;
    const fields = names?.map((name) => [name, fieldOf(whole, name)] as const) ?? [['', whole] as const];
    return fields.map(([field, each]) => ({
      state,
      field,
      sources: [...new Set(sourcesOf(each))],
      unseenFrom: authorsOf(unseenParts(each.value, each.taint).map(({ origin }) => origin)).from,
    }));
  });
}

function sourcesOf(given: Tainted): Source[] {
  const { value, taint } = given;
  if (value === undefined) return [];
  if (!taint) return ['code'];
  if ('fields' in taint)
    return Object.keys(isRecord(value) ? value : {}).flatMap((key) => sourcesOf(fieldOf(given, key)));
  const { label, sources } = taint.origin;
  return label ? [label] : sources ? ['code', 'model'] : ['model'];
}

const described = new WeakMap<object, string>();

/** For each field of each context, who wrote it and how far it has been seen. Equal values can differ in this. */
export function writersIn({ frames, invocations }: RunState): string[] {
  const inContexts = Object.values(frames).flatMap(({ route, position: { context }, taint }) =>
    Object.keys(isRecord(context) ? context : {}).map(
      (key) => `${route.join()} ${key} ${describe(fieldOf({ value: context, taint }, key))}`,
    ),
  );
  return [
    ...inContexts,
    ...Object.values(invocations).flatMap(({ state, items }) =>
      items ? `${state} ${items.unseen.join()}` : [],
    ),
  ];
}

function describe({ value, taint }: Tainted): string {
  const describePart = ({ at, origin }: Part): string =>
    `${at} ${origin.label ?? origin.from.join()} ${origin.seen.length}`;
  return taint ? memoize(described, taint, () => partsOf(value, taint).map(describePart).join()) : '';
}
