import { toData } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type {
  ApprovalFilter,
  CancelOptions,
  Decision,
  RetryOptions,
  SendOptions,
  Settlement,
  StartOptions,
} from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { checkOptions, type OptionNames } from '../core/options.ts';
import { parseWaitId } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import type { RunState } from '../kernel/state.ts';
import { fit } from '../kernel/upgrade.ts';

/* Validation of callers' arguments, and the errors that both engines share. */

export function runNotFound(id: string): KeelsonError {
  const message = `There is no run ${JSON.stringify(id)}. Give a run's id, or <workflow>:<key>.`;
  return new KeelsonError('run_not_found', message);
}

export function approvalNotFound(id: string): KeelsonError {
  const message = `There is no approval ${JSON.stringify(id)}. Its id is in its run's waitingFor.`;
  return new KeelsonError('approval_not_found', message);
}

export function chartNotFound(run: RunState, hash: string | undefined): KeelsonError {
  const message = `Workflow "${run.workflow}" has no chart ${JSON.stringify(hash ?? run.chart)}. A run's earlier charts are in its run.upgraded entries.`;
  return new KeelsonError('not_found', message);
}

export function engineClosed(): KeelsonError {
  return new KeelsonError('engine_closed', 'This engine is closing or closed. Use another.');
}

export function approvalAddress(id: string): { readonly runId: string; readonly task: number } {
  const address = typeof id === 'string' ? parseWaitId(id) : undefined;
  if (!address) throw approvalNotFound(id);
  return address;
}

const CALL_OPTIONS = {
  start: { key: true, offline: true, batch: true, by: true } satisfies OptionNames<StartOptions>,
  send: { key: true, by: true } satisfies OptionNames<SendOptions>,
  decide: { decision: true, comment: true, value: true, by: true } satisfies OptionNames<Decision>,
  settle: { applied: true, output: true, id: true, by: true } satisfies OptionNames<Settlement>,
  cancel: { force: true, reason: true, by: true } satisfies OptionNames<CancelOptions>,
  retry: { budget: true, by: true } satisfies OptionNames<RetryOptions>,
};

/** Rejects unknown options: a mistyped `key` would start a run twice, and a mistyped `value` approve the old one. */
export function checkCall(method: keyof typeof CALL_OPTIONS, options: object): void {
  checkOptions(`${method}()`, options, CALL_OPTIONS[method], 'invalid_request');
}

export function checkKey(key: unknown): void {
  if (key === undefined || (typeof key === 'string' && key !== '')) return;
  throw new KeelsonError('invalid_request', 'A key must be a string that is not empty.');
}

export function checkCount(name: string, value: number, min: number): number {
  if (Number.isSafeInteger(value) && value >= min) return value;
  throw new KeelsonError('invalid_request', `${name} must be a whole number, ${min} or more, not ${value}.`);
}

export function checkOmit({ omit = false }: ApprovalFilter): boolean {
  if (typeof omit === 'boolean') return omit;
  throw new KeelsonError('invalid_request', `omit must be true or false, not ${JSON.stringify(omit)}.`);
}

/** Throws `key_reused` unless `run` was started with this same input. */
export function checkSameInput(run: RunState, input: unknown): void {
  if (run.fingerprint === fingerprint(input)) return;
  const message = `The key ${JSON.stringify(run.key)} belongs to run ${run.id}, which had another input. Send the same input, or use a new key.`;
  throw new KeelsonError('key_reused', message, { details: { runId: run.id } });
}

function fingerprint(input: unknown): string | undefined {
  try {
    return digest(input);
  } catch {
    return undefined;
  }
}

/** Deep-copies a value that its caller may mutate before it is applied. Non-data is left for a schema to reject. */
export function snapshot<Value>(value: Value): Value {
  try {
    // A copy has the type of its original.
    return toData(value, 'the value') as Value;
  } catch {
    return value;
  }
}

/**
 * Whether the loaded workflow is newer than the run. A refused input also discards the upgrade that preceded it, so
 * drivers follow it with a tick. Only if this is true, though: an old worker's tick would strand a newer run.
 */
export function needsUpgrade(workflow: Workflow, run: RunState): boolean {
  return !run.ended && (workflow.version > run.version || fit(workflow, run).verdict === 'migrates');
}
