import { isAnyOf, modelFamily } from '../core/model-name.ts';
import { type Data, editedFields, equal, isList, isRecord } from '../core/data.ts';
import { isWithinPath, keyPath, withLeaves } from '../core/leaves.ts';
import type { Evidence } from '../core/run.ts';
import type { Succeeded, Traits } from '../core/step.ts';
import { cameAfter, clearAttempts, clearGates } from './failures.ts';
import { see } from './provenance/seen.ts';
import type { Frame, Invocation, ModelWork } from './state.ts';
import type { Transaction } from './transaction.ts';
import { placeOf } from './view.ts';

type Passed = Pick<Evidence, 'kind' | 'by'> & Pick<Succeeded, 'read'>;

/** Records a successful step as evidence or as unchecked model work, and clears the failures that it resolves. */
export function recordSuccess(
  tx: Transaction,
  invocation: Invocation,
  traits: Traits,
  ended: Succeeded,
): void {
  clearAttempts(tx, invocation);
  const { gate, model } = traits;
  if (gate === 'check') addEvidence(tx, invocation, { kind: 'check', read: ended.read }, wasRead(ended));
  else if (gate === 'approval') addApproval(tx, invocation, ended.value);
  else if (gate === 'judge') {
    if (tx.run.offline) return;
    addEvidence(
      tx,
      invocation,
      { kind: 'judge', by: model?.name, read: ended.read },
      wasRead(ended),
      modelsOf(invocation, traits),
    );
  } else if (model?.until) logEvidence(tx, invocation, { kind: 'until' }, ended.value, []);
  else if (model) {
    const { lineage } = tx.frames.get(invocation.frame);
    const models = modelsOf(invocation, traits);
    addWork(tx, { lineage, after: tx.run.counter, models, chose: model.loops || model.plans });
  }
}

/** The families of the model that a step asked for, and of those that answered. */
export function modelsOf({ models = [] }: Invocation, { model }: Traits): string[] {
  return model ? [...new Set([model.name, ...models].map(modelFamily))] : [];
}

function wasRead({ read }: Succeeded): (path: string) => boolean {
  const paths = read === true ? undefined : new Set(read);
  return (path) => paths?.has(path) ?? true;
}

/** A person sees all that they are shown, and vouches for all but what they changed. */
function addApproval(tx: Transaction, invocation: Invocation, output: Data): void {
  if (!isRecord(output) || output.auto !== false || typeof output.by !== 'string') return;
  const { input } = invocation;
  const edited = editedFields(input, output.value).map(keyPath);
  const isKept = (path: string): boolean => !edited.some((field) => isWithinPath(path, field));
  const by = isList(output.signedBy)
    ? output.signedBy.filter((name) => typeof name === 'string').join(', ')
    : output.by;
  addEvidence(tx, invocation, { kind: 'approval', by }, isKept);
}

/** `ownModels` are a judge's, whose own work it cannot vouch for. */
function addEvidence(
  tx: Transaction,
  invocation: Invocation,
  evidence: Passed,
  isRead: (path: string) => boolean,
  ownModels: readonly string[] = [],
): void {
  const { run } = tx;
  const covers = (work: ModelWork): boolean =>
    cameAfter(invocation, work) && !isAnyOf(work.models, ownModels);
  if (run.uncovered.length > 0) run.uncovered = run.uncovered.filter((work) => !covers(work));
  const unseen = invocation.taint ? see(tx, invocation, isRead, ownModels) : [];
  // A judge had only what its prompt showed.
  const input = evidence.kind === 'judge' ? withLeaves(invocation.input, isRead) : invocation.input;
  logEvidence(tx, invocation, evidence, input, evidence.kind === 'approval' ? [] : unseen);
}

function logEvidence(
  tx: Transaction,
  invocation: Invocation,
  { read, ...evidence }: Passed,
  input: Data,
  unseen: readonly string[],
): void {
  tx.run.evidence = [...tx.run.evidence, { ...placeOf(invocation), ...evidence }];
  clearGates(tx, invocation);
  const paths = unseen.length > 0 && { unseen: unseen.map((path) => path.replace(/^\./, '')) };
  tx.logStep(invocation, { type: 'evidence', ...evidence, input, ...paths, ...(read && { read }) });
}

/** Of two equivalent model steps only the later is kept, because evidence for it covers both. */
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
