import { toData } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type {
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

/*
 * Checks on what callers pass to an engine, and the errors that every engine gives alike.
 */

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

const CALLS = {
  start: { key: true, offline: true, by: true } satisfies OptionNames<StartOptions>,
  send: { key: true, by: true } satisfies OptionNames<SendOptions>,
  decide: { decision: true, comment: true, value: true, by: true } satisfies OptionNames<Decision>,
  settle: { applied: true, output: true, id: true, by: true } satisfies OptionNames<Settlement>,
  cancel: { force: true, reason: true, by: true } satisfies OptionNames<CancelOptions>,
  retry: { budget: true, by: true } satisfies OptionNames<RetryOptions>,
};

/** Ignored, a mistyped `key` would start a run twice, and a mistyped `value` would approve the old one. */
export function checkCall(method: keyof typeof CALLS, options: object): void {
  checkOptions(`${method}()`, options, CALLS[method], 'invalid_request');
}

export function checkKey(key: unknown): void {
  if (key === undefined || (typeof key === 'string' && key !== '')) return;
  throw new KeelsonError('invalid_request', 'A key must be a string that is not empty.');
}

export function checkCount(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new KeelsonError(
    'invalid_request',
    `${name} must be a whole number, ${least} or more, not ${value}.`,
  );
}

/** Throws unless a start with this input is a repeat of the one that made `run`. */
export function checkRepeat(run: RunState, input: unknown): void {
  if (run.fingerprint === fingerprint(input)) return;
  throw new KeelsonError(
    'key_reused',
    `The key ${JSON.stringify(run.key)} belongs to run ${run.id}, which had another input. Send the same input, or use a new key.`,
    { details: { runId: run.id } },
  );
}

function fingerprint(input: unknown): string | undefined {
  try {
    return digest(input);
  } catch {
    return undefined;
  }
}

/** A value as it is now: its caller may change it before it is applied. What is not data is for a schema to judge. */
export function snapshot<Value>(value: Value): Value {
  try {
    // A copy has the type of its original.
    return toData(value, 'the value') as Value;
  } catch {
    return value;
  }
}

/**
 * Whether this code is ahead of the run. A refusal discards the upgrade that came before it, which may be what
 * the caller has to see next, so a tick must follow. But an old worker's must not strand a run of the new code.
 */
export function isBehind(workflow: Workflow, run: RunState): boolean {
  return !run.ended && (workflow.version > run.version || fit(workflow, run).verdict === 'migrates');
}
