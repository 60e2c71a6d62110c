import { modelFamily } from '../core/cost.ts';
import { type Data, equal, isRecord } from '../core/data.ts';
import type { Evidence } from '../core/run.ts';
import type { Traits } from '../core/step.ts';
import { clearAttempts, clearGates } from './failures.ts';
import type { Frame, Invocation, ModelWork } from './state.ts';
import type { Transaction } from './transaction.ts';
import { placeOf } from './view.ts';

/** Records a successful step as evidence or as unchecked model work, and clears the failures that it resolves. */
export function recordSuccess(tx: Transaction, invocation: Invocation, traits: Traits, output: Data): void {
  clearAttempts(tx, invocation);
  const { gate, model } = traits;
  const models = model ? [...new Set([model.name, ...(invocation.models ?? [])].map(modelFamily))] : [];
  if (gate === 'check') addEvidence(tx, invocation, { kind: 'check' }, () => true);
  else if (gate === 'approval') {
    if (!isRecord(output) || output.auto !== false || typeof output.by !== 'string') return;
    addEvidence(tx, invocation, { kind: 'approval', by: output.by }, () => true);
  } else if (gate === 'judge') {
    if (tx.run.offline) return;
    const madeByAnother = (work: ModelWork): boolean => !work.models.some((each) => models.includes(each));
    addEvidence(tx, invocation, { kind: 'judge', by: model?.name }, madeByAnother);
  } else if (model?.until) addEvidence(tx, invocation, { kind: 'until' }, () => false, output);
  else if (model) {
    const { lineage } = tx.frames.get(invocation.frame);
    addWork(tx, { lineage, after: tx.run.counter, models, chose: model.loops || model.plans });
  }
}

function addEvidence(
  tx: Transaction,
  invocation: Invocation,
  evidence: Pick<Evidence, 'kind' | 'by'>,
  covers: (work: ModelWork) => boolean,
  lookedAt: Data = invocation.input,
): void {
  const { run } = tx;
  const saw = (thing: Pick<ModelWork, 'lineage' | 'after'>): boolean =>
    thing.after < invocation.id && thing.lineage.includes(invocation.frame);
  run.evidence = [...run.evidence, { ...placeOf(invocation), ...evidence }];
  if (run.uncovered.length > 0) run.uncovered = run.uncovered.filter((work) => !(saw(work) && covers(work)));
  clearGates(tx, invocation, saw);
  tx.logStep(invocation, { type: 'evidence', ...evidence, input: lookedAt });
}

/** Evidence that covers the later of two like pieces of work covers both, so only that one is kept. */
function addWork(tx: Transaction, work: ModelWork): void {
  const alike = (other: ModelWork): boolean => equal({ ...other, after: 0 }, { ...work, after: 0 });
  const after = Math.max(work.after, ...tx.run.uncovered.filter(alike).map((other) => other.after));
  tx.run.uncovered = [...tx.run.uncovered.filter((other) => !alike(other)), { ...work, after }];
}

/** When a child ends, its unchecked work becomes its parent's. */
export function moveWorkToParent(tx: Transaction, child: Frame): void {
  const own = tx.run.uncovered.filter(({ lineage }) => lineage.includes(child.id));
  if (own.length === 0) return;
  tx.run.uncovered = tx.run.uncovered.filter((work) => !own.includes(work));
  for (const work of own) addWork(tx, { ...work, lineage: child.lineage.slice(0, -1) });
}
