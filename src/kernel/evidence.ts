import { modelFamily } from '../core/cost.ts';
import { type Data, equal, isRecord } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import type { Evidence } from '../core/run.ts';
import type { Traits } from '../core/step.ts';
import type { Draft } from './draft.ts';
import { scopeOf } from './lookup.ts';
import type { Frame, Invocation, ModelWork, StoredFailure } from './state.ts';
import { placeOf } from './view.ts';

/** Notes what a step's success proves, what it leaves to be checked, and which failures it clears. */
export function recordSuccess(draft: Draft, invocation: Invocation, traits: Traits, output: Data): void {
  if (draft.run.failures.length > 0) {
    const { step, input } = invocation;
    const scope = scopeOf(invocation.route.slice(0, -1));
    clear(
      draft,
      (each) => each.step === step && each.attempt?.scope === scope && equal(each.attempt.input, input),
    );
  }
  const { gate, model } = traits;
  const models = model ? [...new Set([model.name, ...(invocation.models ?? [])].map(modelFamily))] : [];
  if (gate === 'check') addEvidence(draft, invocation, { kind: 'check' }, () => true);
  else if (gate === 'approval') {
    if (!isRecord(output) || output.auto !== false || typeof output.by !== 'string') return;
    addEvidence(draft, invocation, { kind: 'approval', by: output.by }, () => true);
  } else if (gate === 'judge') {
    if (draft.run.offline) return;
    const madeByAnother = (work: ModelWork): boolean => !work.models.some((each) => models.includes(each));
    addEvidence(draft, invocation, { kind: 'judge', by: model?.name }, madeByAnother);
  } else if (model?.until) addEvidence(draft, invocation, { kind: 'until' }, () => false, output);
  else if (model) {
    const { lineage } = draft.frames.get(invocation.frame);
    addWork(draft, { lineage, after: draft.run.counter, models, chose: model.loops || model.plans });
  }
}

function addEvidence(
  draft: Draft,
  invocation: Invocation,
  evidence: Pick<Evidence, 'kind' | 'by'>,
  covers: (work: ModelWork) => boolean,
  lookedAt: Data = invocation.input,
): void {
  const { run } = draft;
  const saw = (thing: Pick<ModelWork, 'lineage' | 'after'>): boolean =>
    thing.after < invocation.id && thing.lineage.includes(invocation.frame);
  run.evidence = [...run.evidence, { ...placeOf(invocation), ...evidence }];
  if (run.uncovered.length > 0) run.uncovered = run.uncovered.filter((work) => !(saw(work) && covers(work)));
  // One item's evidence says nothing about the gate that another item failed.
  const sameItem = ({ item = [] }: StoredFailure): boolean =>
    (invocation.item ?? []).every((index, depth) => index === item[depth]);
  clear(draft, (each) => each.gate && saw(each) && sameItem(each));
  draft.logStep(invocation, { type: 'evidence', ...evidence, input: lookedAt });
}

/** Evidence that covers the later of two like pieces of work covers both, so only that one is kept. */
function addWork(draft: Draft, work: ModelWork): void {
  const alike = (other: ModelWork): boolean => equal({ ...other, after: 0 }, { ...work, after: 0 });
  const after = Math.max(work.after, ...draft.run.uncovered.filter(alike).map((other) => other.after));
  draft.run.uncovered = [...draft.run.uncovered.filter((other) => !alike(other)), { ...work, after }];
}

/** When a child is over, its unchecked work becomes its parent's. */
export function handOverWork(draft: Draft, child: Frame): void {
  const own = draft.run.uncovered.filter(({ lineage }) => lineage.includes(child.id));
  if (own.length === 0) return;
  draft.run.uncovered = draft.run.uncovered.filter((work) => !own.includes(work));
  for (const work of own) addWork(draft, { ...work, lineage: child.lineage.slice(0, -1) });
}

/** Lists a failure that did not stop the run. Only one that is `clearable` yields to a later success. */
export function recordFailure(
  draft: Draft,
  invocation: Invocation,
  failure: Failure,
  { gate, clearable }: { readonly gate: boolean; readonly clearable: boolean },
): void {
  const { step, input, route } = invocation;
  const stored: StoredFailure = {
    ...failure,
    ...placeOf(invocation),
    step,
    cleared: false,
    // The frame of an abandoned effect may be gone.
    lineage: draft.frames.find(invocation.frame)?.lineage ?? [0],
    after: draft.run.counter,
    gate,
    ...(clearable && { attempt: { scope: scopeOf(route.slice(0, -1)), input } }),
  };
  draft.run.failures = [...draft.run.failures, stored];
}

/** A state tagged `recovered` answers for its own chart and that chart's children. */
export function recordRecovery(draft: Draft, frame: number): void {
  clear(draft, ({ lineage }) => lineage.includes(frame));
}

function clear(draft: Draft, applies: (failure: StoredFailure) => boolean): void {
  const due = (failure: StoredFailure): boolean => !failure.cleared && applies(failure);
  if (!draft.run.failures.some(due)) return;
  draft.run.failures = draft.run.failures.map((each) =>
    due(each) ? { ...each, cleared: true, attempt: undefined } : each,
  );
}
