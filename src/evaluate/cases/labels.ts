import { type Data, type DataRecord, editedFields, equal, isRecord, own, put } from '../../core/data.ts';
import { stepAt } from '../../core/invokes.ts';
import type { Entry } from '../../core/log.ts';
import { memoize } from '../../core/memoize.ts';
import type { Traits } from '../../core/step.ts';
import { shapeOf, transforms } from '../../core/transforms.ts';
import type { Workflow } from '../../core/workflow.ts';
import { type Invocation, lastOf, LogReader } from '../../history/invocations.ts';

/** One invocation of a step, with those of its output's fields that a person approved or corrected. */
export type Labelled = {
  readonly invocation: Invocation;
  readonly output: DataRecord;
  labels: Record<string, Data>;
  readonly reviewers: Set<string>;
  /** By field, who last changed it. */
  readonly editors: Map<string, string>;
};

type Decided = Extract<Entry, { type: 'approval.decided' }>;

/**
 * The invocations of a step in a log. An approval labels a field that it was asked about under the same name and
 * with the value that the step gave. An `auto` rule is no person, and a rejection does not say what is right.
 */
export function labelsIn(
  log: readonly Entry[],
  isWanted: (invocation: Invocation) => boolean,
  workflow: Workflow,
): Labelled[] {
  const reader = new LogReader();
  const found = new Map<Invocation, Labelled>();
  /** By fan-out item and state: a later visit's output has replaced an earlier one's. */
  const latest = new Map<Invocation | undefined, Map<string, Labelled>>();
  const askedAbout = new Map<Invocation, readonly Labelled[]>();

  for (const entry of log) {
    const invocation = reader.read(entry);
    if (!invocation) continue;
    if ((entry.type === 'step.finished' || entry.type === 'step.failed') && isWanted(invocation)) {
      if (invocation.traits.fanOut || lastOf(invocation, 'step.failed')?.error.code === 'invalid_input')
        continue;
      const output = entry.type === 'step.finished' && isRecord(entry.output) ? entry.output : {};
      const made = { invocation, output, labels: {}, reviewers: new Set<string>(), editors: new Map() };
      found.set(invocation, made);
      memoize(latest, itemsAround(invocation)[0], () => new Map()).set(invocation.state, made);
    } else if (entry.type === 'approval.requested' && !askedAbout.has(invocation)) {
      const scopes = [...itemsAround(invocation), undefined];
      askedAbout.set(
        invocation,
        scopes.flatMap((scope) => [...(latest.get(scope)?.values() ?? [])]),
      );
    } else if (entry.type === 'approval.decided') {
      applyDecision(
        entry,
        invocation,
        askedAbout.get(invocation) ?? [],
        stepAt(workflow, invocation)?.traits,
      );
    }
  }
  return [...found.values()];
}

/** The fan-out items that an invocation is, or lies in, innermost first. */
function itemsAround(invocation: Invocation): Invocation[] {
  const { parent } = invocation;
  return parent ? [...(parent.traits.fanOut ? [invocation] : []), ...itemsAround(parent)] : [];
}

function applyDecision(
  decided: Decided,
  approval: Invocation,
  candidates: readonly Labelled[],
  traits: Traits | undefined,
): void {
  const { value, decision, by, signedBy = [by] } = decided;
  const asked = approval.input;
  if (!isRecord(asked) || !isRecord(value)) return;
  const editors = editorsOf(approval);
  for (const field of Object.keys({ ...asked, ...value })) {
    if (traits?.approval?.shows?.includes(field)) continue;
    const [before, after] = [own(asked, field), own(value, field)];
    const sources = candidates.filter(({ output, labels }) => {
      const current = Object.hasOwn(labels, field) ? labels[field] : own(output, field);
      return current !== undefined && equal(current, before);
    });
    const source = sources.at(-1);
    if (!source) continue;
    if (decision === 'reject') {
      for (const each of sources) each.labels = {};
      continue;
    }
    // With different inputs that gave the same value, there is no telling which one the person had in mind.
    if (sources.some(({ invocation }) => !equal(invocation.input, source.invocation.input))) continue;
    // A correction is in the approval's terms, such as cents, which are the step's only if nothing converts them.
    const schema = own(shapeOf(traits?.input) ?? {}, field) ?? traits?.input;
    if (after === undefined || (!equal(before, after) && schema && transforms(schema))) {
      Reflect.deleteProperty(source.labels, field);
      continue;
    }
    put(source.labels, field, after);
    for (const name of signedBy) source.reviewers.add(name);
    if (!equal(before, after)) source.editors.set(field, editors.get(field) ?? by);
  }
}

/** By field, who last changed it. A signer's edit is logged as the input of the request that follows it. */
function editorsOf({ input, entries }: Invocation): Map<string, string> {
  const editors = new Map<string, string>();
  let [shown, signer] = [input, ''];
  for (const entry of entries) {
    if (entry.type === 'approval.signed' || entry.type === 'approval.decided') signer = entry.by;
    if (entry.type !== 'approval.requested' && entry.type !== 'approval.decided') continue;
    const value = entry.type === 'approval.requested' ? entry.input : entry.value;
    if (isRecord(shown) && isRecord(value))
      for (const field of editedFields(shown, value)) editors.set(field, signer);
    shown = value;
  }
  return editors;
}
