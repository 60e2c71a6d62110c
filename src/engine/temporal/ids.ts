import { hash } from 'node:crypto';
import { runNotFound } from '../../core/errors.ts';
import { type KeyedId, parseKeyedId } from '../../core/run.ts';
import { newId } from '../ids.ts';

const RUN_ID = /^(?:(k[\da-f]{24})-)?[\da-z]{22}$/;

/** A run in Temporal. `runId` is absent when it was named by its key. */
export type Target = { readonly given: string; readonly workflowId: string; readonly runId?: string };

/** Temporal keeps workflow ids unique, so deriving the id from the key deduplicates starts. */
function idOfKey(taskQueue: string, { workflow, key, tenant }: KeyedId): string {
  return `k${hash('sha256', JSON.stringify([taskQueue, workflow, key, ...(tenant ? [tenant] : [])])).slice(0, 24)}`;
}

/** A pruned key can be reused, and the new run needs its own idempotency keys, so its id has a unique suffix. */
export function newRunId(now: number, taskQueue: string, keyed: KeyedId | undefined): string {
  return keyed ? `${idOfKey(taskQueue, keyed)}-${newId(now)}` : newId(now);
}

/** Takes a run's id, or `<workflow>:<key>`. */
export function targetOf(taskQueue: string, given: string): Target {
  if (typeof given !== 'string') throw runNotFound(given);
  const keyed = parseKeyedId(given);
  if (keyed) return { given, workflowId: idOfKey(taskQueue, keyed) };
  const match = RUN_ID.exec(given);
  if (!match) throw runNotFound(given);
  return { given, workflowId: match[1] ?? given, runId: given };
}
