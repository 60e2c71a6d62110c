import { isList, isRecord } from '../../src/core/data.ts';
import type { Entry } from '../../src/core/log.ts';
import { memoize } from '../../src/core/memoize.ts';
import type { Run, RunError, Unseen } from '../../src/core/run.ts';
import { Misses } from './misses.ts';

/* Puts `run.unseen` into words, for the command line and the studio. */

/** Some fields that went unseen in the same way. */
export type UnseenNote = {
  /** Which values, where they went, and which steps wrote them. */
  readonly what: string;
  /** Why the gates that had them did not count. */
  readonly misses: readonly string[];
  /** What would have covered them. */
  readonly advice: string;
};

/** Notes on the values that left a run unseen, and on those that `requireSeen` held back. */
export function explainUnseen(run: Run, log: readonly Entry[]): UnseenNote[] {
  const values = [
    ...(run.unseen ?? []).map((each) => ({ ...each, left: true })),
    ...heldBack(run).map((each) => ({ ...each, left: false })),
  ];
  if (values.length === 0) return [];
  const found = new Misses(run, log, new Set(values.flatMap(({ from }) => from)));
  const groups = new Map<string, { value: (typeof values)[number]; fields: Set<string>; misses: string[] }>();
  for (const value of values) {
    const misses = found.of(value);
    const key = JSON.stringify([value.state, value.from, value.left, misses]);
    memoize(groups, key, () => ({ value, fields: new Set<string>(), misses })).fields.add(value.field);
  }
  return [...groups.values()].map(({ value, fields, misses }) => note(value, [...fields], misses));
}

/** Whether a run has anything for `explainUnseen`, which saves reading its log if not. */
export function hasUnseen(run: Run): boolean {
  return Boolean(run.unseen?.length) || heldBack(run).length > 0;
}

function heldBack({ error, failures }: Run): Unseen[] {
  const refusals: RunError[] = [...(error ? [error] : []), ...failures.filter(({ cleared }) => !cleared)];
  const found = refusals.flatMap(({ code, state, details }) => {
    const listed = code === 'not_seen' && isRecord(details) && isList(details.unseen) ? details.unseen : [];
    return listed.flatMap((each) =>
      isRecord(each) && typeof each.field === 'string' && isList(each.from)
        ? { state, field: each.field, from: each.from.filter((name) => typeof name === 'string') }
        : [],
    );
  });
  // The items of a fan-out repeat each other.
  return [...new Map(found.map((each) => [JSON.stringify(each), each])).values()];
}

function note(
  { state, from, left }: Unseen & { readonly left: boolean },
  fields: readonly string[],
  misses: readonly string[],
): UnseenNote {
  const names = fields.map((field) => field || 'A value').join(', ');
  const [them, were] = fields.length > 1 ? ['them', 'were'] : ['it', 'was'];
  const source = `from the model ${from.length > 1 ? 'steps' : 'step'} in ${from.join(', ')}`;
  const effect = `the effect in ${state}`;
  const fate = left
    ? `reached ${state === null ? 'the output' : effect} unseen`
    : `${were} unseen, so ${effect} did not start`;
  const deadline = state === null ? 'the run ends' : state;
  return {
    what: `${names}, ${source}, ${fate}.`,
    misses,
    advice: `To cover ${them}, have a check, a judge on another model or a person read ${them} before ${deadline}.`,
  };
}
