import { equal, own } from '../../core/data.ts';
import { digest } from '../../core/digest.ts';
import type { Engine, RunFilter } from '../../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import { noSuchField } from '../../core/strays.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Invocation } from '../../history/invocations.ts';
import { storedRuns, wholeLog } from '../../history/runs.ts';
import { findStep, schemasOf } from '../subject.ts';
import type { CaseTypes } from './case.ts';
import { type Labelled, labelsIn } from './labels.ts';
import { ValueType } from './value-type.ts';
import { loggedInput, type StoredCase } from './write.ts';

/**
 * An invocation from a stored run. One that is `outdated` has an input that today's schema refuses. One that is
 * `repeated` has the input of a newer case, as a fork's source has, and it is `disputed` if people labelled them apart.
 */
export type Found =
  | { readonly kind: 'approved' | 'corrected' | 'unlabelled'; readonly case: StoredCase }
  | { readonly kind: 'outdated' | 'repeated' | 'disputed' };

type CaseSource = {
  readonly types: Pick<CaseTypes, 'input' | 'output'>;
  /** Newest runs first. It holds one run's log at a time. */
  read(engine: Engine, filter: RunFilter): AsyncGenerator<Found>;
};

/** The cases of a step that stored runs hold. With `expects`, only those fields are labels. */
export function casesFromRuns(workflow: Workflow, wanted: string, expects?: readonly string[]): CaseSource {
  const { step, name, states } = findStep(workflow, wanted);
  const types = schemasOf(step);
  const { fields } = new ValueType([types.output], 'out');
  const stray = fields && expects?.find((field) => !fields.includes(field));
  if (fields && stray !== undefined)
    throw new KeelsonError('invalid_request', `${name}'s output, ${stray}: ${noSuchField(stray, fields)}`);
  const kept = expects ?? fields;
  // By its name, a step is found in the states that it had before a deploy, too.
  const isWanted = (each: Invocation): boolean =>
    each.step === name && (wanted === name || states.includes(each.state));

  const toFound = (runId: string, reviewed: Labelled): Found => {
    const { invocation, output, labels } = reviewed;
    const input = loggedInput(types, invocation.input);
    if (!input) return { kind: 'outdated' };
    const id = `${runId}-${invocation.id}`;
    const labelled = Object.entries(labels).filter(([field]) => kept?.includes(field) ?? true);
    if (labelled.length === 0)
      return { kind: 'unlabelled', case: { id, ...input, note: 'No person approved it' } };
    const corrected = labelled
      .filter(([field, value]) => !equal(value, own(output, field)))
      .map(([field]) => field);
    const note = noteOn(reviewed, corrected);
    return {
      kind: corrected.length > 0 ? 'corrected' : 'approved',
      case: { id, ...input, expected: Object.fromEntries(labelled), labelledBy: 'person', note },
    };
  };

  return {
    types,
    async *read(engine, filter) {
      const seen = new Map<string, string | undefined>();
      for await (const { id } of storedRuns(engine, { ...filter, workflow: workflow.name })) {
        const log = await wholeLog(engine, id).catch((error: unknown) => {
          // It was pruned since it was listed.
          if (isKeelsonError(error) && error.code === 'run_not_found') return [];
          throw error;
        });
        // The newest label of an input wins within a run too, and over a later invocation that has none.
        const byRank = labelsIn(log, isWanted, workflow)
          .map((each) => ({ invocation: each.invocation, found: toFound(id, each) }))
          .toReversed()
          .sort((a, b) => Number(a.found.kind === 'unlabelled') - Number(b.found.kind === 'unlabelled'));
        yield* byRank
          .map(({ invocation, found }) => ({
            order: invocation.id,
            kept: unlessRepeated(found, invocation, seen),
          }))
          .sort((a, b) => a.order - b.order)
          .flatMap(({ kept }) => kept);
      }
    },
  };
}

/** Such as `Corrected by ann: amount. Approved by bob`. */
function noteOn({ reviewers, editors }: Labelled, corrected: readonly string[]): string {
  const fieldsBy = (name: string): string[] => corrected.filter((field) => editors.get(field) === name);
  const correctors = new Set(corrected.flatMap((field) => editors.get(field) ?? []));
  const others = [...reviewers].filter((name) => !correctors.has(name));
  return [
    ...[...correctors].map((name) => `Corrected by ${name}: ${fieldsBy(name).join(', ')}`),
    ...(others.length > 0 ? [`Approved by ${others.join(', ')}`] : []),
  ].join('. ');
}

/** `seen` holds, by the digest of each input so far, that of its labels. */
function unlessRepeated(
  found: Found,
  { input, reused }: Invocation,
  seen: Map<string, string | undefined>,
): Found[] {
  const key = digest(input);
  const labels = 'case' in found && found.case.expected ? digest(found.case.expected) : undefined;
  const newer = seen.get(key);
  if (newer) return [{ kind: labels && labels !== newer ? 'disputed' : 'repeated' }];
  if (!labels && seen.has(key)) return [{ kind: 'repeated' }];
  // What a fork took over is news only with a label.
  if (!labels && reused) return [];
  seen.set(key, labels);
  return [found];
}
