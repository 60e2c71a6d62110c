import { type Data, editedFields, equal, isRecord } from '../../core/data.ts';
import type { Failure, FailureCode } from '../../core/failure.ts';
import { leafPaths } from '../../core/leaves.ts';
import type { Schema } from '../../core/schema.ts';
import type { Traits } from '../../core/step.ts';
import { modelsOf } from '../evidence.ts';
import type { Invocation } from '../state.ts';
import type { Transaction } from '../transaction.ts';
import { afterSchema, copiedByName, fieldsIn, type IsOwnKey, type Tainted } from './copies.ts';
import { fanOutTaint } from './fan-out.ts';
import { isKeyOfSchema, keysInValue } from './keys.ts';
import { markRecomputedSeen } from './seen.ts';
import {
  authorsOf,
  deriver,
  fieldTaint,
  nested,
  recordTaint,
  type Taint,
  unseenParts,
  type OriginPart,
} from './taint.ts';

/* What a step's input, its output and its failure are tainted with. */

/** The taint of the `value` that a schema made of the step's input. */
export function inputTaint(
  tx: Transaction,
  invocation: Invocation,
  schema: Schema | undefined,
  value: Data,
): Taint {
  const { input, frame } = invocation;
  const taint = afterSchema(schema, { value: input, taint: invocation.taint }, value, tx.newOrigin);
  const marked = markRecomputedSeen(tx, frame, { value, taint });
  // It is mostly the context's own, which is then stored once.
  const context = tx.frames.get(frame).taint;
  return equal(marked, context) ? context : marked;
}

export function outputTaint(tx: Transaction, invocation: Invocation, traits: Traits, output: Data): Taint {
  if (traits.model) return writtenBy(tx, invocation, traits, traits.model.until ? leafPaths(output) : []);
  if (traits.fanOut) return fanOutTaint(tx, invocation, output);
  const { input: value, taint } = invocation;
  const edit = traits.approval && tx.label('person');
  if (!taint && !edit) return undefined;
  if (traits.approval)
    return nested(
      'value',
      approvedTaint({ value, taint }, isRecord(output) ? output.value : undefined, edit),
    );
  const unseen = unseenParts(value, taint);
  if (traits.gate) return nested('reason', deriver(unseen, tx.newOrigin)());
  // A result without fields is no copy of a field.
  if (isRecord(value) && !isRecord(output))
    return output === undefined ? undefined : deriver(unseen, tx.newOrigin)();
  const wasGiven = keysInValue({ value, taint });
  const isOwnKey: IsOwnKey = (key, content) => isKeyOfSchema(traits.output, key) || wasGiven(key, content);
  return copiedByName(fieldsIn({ value, taint }), unseen, output, tx.newOrigin, isOwnKey);
}

function writtenBy(
  tx: Transaction,
  invocation: Invocation,
  traits: Traits,
  seen: readonly string[],
): OriginPart | undefined {
  if (!tx.tracksProvenance) return undefined;
  const passedOn = traits.finishes ? unseenParts(invocation.input, invocation.taint) : [];
  const authors = authorsOf([
    ...passedOn.map(({ origin }) => origin),
    { from: [invocation.state], models: modelsOf(invocation, traits) },
  ]);
  const origin = { id: tx.newOrigin(), ...authors, seen };
  return { origin: Object.freeze(origin), path: '' };
}

/** A field that the person edited is their own. */
function approvedTaint({ value: asked, taint }: Tainted, approved: Data, edit: Taint): Taint {
  if (approved === asked || !isRecord(approved) || !isRecord(asked)) return taint;
  const edited = editedFields(asked, approved);
  return recordTaint(approved, (key) => (edited.includes(key) ? edit : fieldTaint(taint, key)));
}

/** Failures whose text is Keelson's, a provider's or a person's, and quotes no value. */
const WITHOUT_VALUES: readonly FailureCode[] = [
  'step_timeout',
  'visit_limit',
  'model_refused',
  'model_truncated',
  'model_unavailable',
  'approval_rejected',
  'approval_expired',
  'not_approved',
  'not_seen',
];

/** A failure's message and details may quote the step's input, a model's answer, or the `causes` inside a child. */
export function failureTaint(
  tx: Transaction,
  invocation: Invocation,
  traits: Traits,
  { code }: Failure,
  causes: readonly OriginPart[],
): Taint {
  if (WITHOUT_VALUES.includes(code)) return undefined;
  const answer = traits.model && invocation.admitted ? writtenBy(tx, invocation, traits, []) : undefined;
  const { items } = invocation;
  const quoted = [
    ...causes,
    ...(answer ? [answer] : []),
    ...unseenParts(invocation.input, invocation.taint),
    ...(items?.from.length
      ? [{ origin: { id: tx.newOrigin(), ...authorsOf([items]), seen: [] }, path: '' }]
      : []),
  ];
  const derive = deriver(quoted, tx.newOrigin);
  return recordTaint({ message: true, details: true }, derive);
}
