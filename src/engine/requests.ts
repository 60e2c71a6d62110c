import { toData } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type {
  ApprovalFilter,
  CancelOptions,
  Decision,
  DeliverOptions,
  ForkOptions,
  RetryOptions,
  RunFilter,
  SendOptions,
  Settlement,
  StartOptions,
} from '../core/engine.ts';
import { approvalNotFound, KeelsonError } from '../core/errors.ts';
import { checkLabels, checkTenant } from '../core/labels.ts';
import { checkOptions, type OptionNames } from '../core/options.ts';
import { parseWaitId } from '../core/run.ts';
import { isRoleList } from '../core/signing.ts';
import type { StatsFilter } from '../core/stats.ts';
import type { Workflow } from '../core/workflow.ts';
import type { RunState } from '../kernel/state.ts';
import { fit } from '../kernel/upgrade.ts';

/* Validation of callers' arguments, and the errors that both engines share. */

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
  start: {
    key: true,
    tenant: true,
    labels: true,
    offline: true,
    batch: true,
    by: true,
  } satisfies OptionNames<StartOptions>,
  send: { key: true, by: true } satisfies OptionNames<SendOptions>,
  deliver: {
    labels: true,
    tenant: true,
    key: true,
    hold: true,
    by: true,
  } satisfies OptionNames<DeliverOptions>,
  decide: {
    decision: true,
    comment: true,
    value: true,
    by: true,
    roles: true,
  } satisfies OptionNames<Decision>,
  settle: { applied: true, output: true, id: true, by: true } satisfies OptionNames<Settlement>,
  cancel: { force: true, reason: true, by: true } satisfies OptionNames<CancelOptions>,
  retry: { budget: true, by: true } satisfies OptionNames<RetryOptions>,
  spend: { tenant: true },
  fork: {
    at: true,
    visit: true,
    output: true,
    key: true,
    repeatEffects: true,
    by: true,
  } satisfies OptionNames<ForkOptions>,
  stats: { tenant: true, labels: true, since: true, until: true } satisfies OptionNames<StatsFilter>,
};

/** Rejects unknown options: a mistyped `key` would start a run twice, and a mistyped `value` approve the old one. */
export function checkCall(method: keyof typeof CALL_OPTIONS, options: object): void {
  checkOptions(`${method}()`, options, CALL_OPTIONS[method], 'invalid_request');
  checkShared(options);
  checkKey(options);
}

function checkShared({
  tenant,
  labels,
  roles,
}: {
  tenant?: unknown;
  labels?: unknown;
  roles?: unknown;
}): void {
  checkTenant(tenant);
  checkLabels(labels);
  // A string has `includes` too, and 'finance-intern' would pass for 'finance'.
  if (roles !== undefined && !isRoleList(roles))
    throw new KeelsonError('invalid_request', "roles is a list of names, such as ['finance'].");
}

/** The first release ignored unknown names, so only the typos that would widen a list to other runs are refused. */
export function checkFilter(filter: RunFilter | ApprovalFilter): void {
  checkShared(filter);
  const { search = '' } = filter;
  if (typeof search !== 'string')
    throw new KeelsonError('invalid_request', `search must be text, not ${JSON.stringify(search)}.`);
  const mistyped = ['label', 'tenants', 'tenantId'].find((name) => name in filter);
  if (mistyped)
    throw new KeelsonError('invalid_request', `"${mistyped}" is not a filter. Use labels or tenant.`);
}

export function checkApprovalFilter(filter: ApprovalFilter): void {
  checkFilter(filter);
  const { omit = false, count = false, order = 'oldest', approver = {} } = filter;
  const refuse = (problem: string, value: unknown): never => {
    throw new KeelsonError('invalid_request', `${problem}, not ${JSON.stringify(value)}.`);
  };
  if (typeof omit !== 'boolean') refuse('omit must be true or false', omit);
  if (typeof count !== 'boolean') refuse('count must be true or false', count);
  if (order !== 'oldest' && order !== 'deadline') refuse("order is 'oldest' or 'deadline'", order);
  checkOptions('approvals(): approver', approver, { name: true, roles: true }, 'invalid_request');
  checkShared(approver);
}

export function checkFork(options: ForkOptions): void {
  checkCall('fork', options);
  const { at, visit = 1, repeatEffects = false } = options;
  if (typeof at !== 'string' || at === '')
    throw new KeelsonError(
      'invalid_request',
      "fork() needs the state to begin at, such as { at: 'paying' }.",
    );
  if (typeof repeatEffects !== 'boolean')
    throw new KeelsonError(
      'invalid_request',
      `repeatEffects must be true or false, not ${JSON.stringify(repeatEffects)}.`,
    );
  checkCount('visit', visit, 1);
}

function checkKey({ key }: { key?: unknown }): void {
  if (key === undefined || (typeof key === 'string' && key !== '')) return;
  throw new KeelsonError('invalid_request', 'A key must be a string that is not empty.');
}

export function checkCount(name: string, value: number, min: number): number {
  if (Number.isSafeInteger(value) && value >= min) return value;
  throw new KeelsonError('invalid_request', `${name} must be a whole number, ${min} or more, not ${value}.`);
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
