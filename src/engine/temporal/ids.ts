import { hash } from 'node:crypto';
import { newId, parseKeyedId } from '../ids.ts';
import { runNotFound } from '../requests.ts';

const RUN_ID = /^(?:(k[\da-f]{24})-)?[\da-z]{22}$/;

/** A run in Temporal. `runId` is absent when it was named by its key. */
export type Target = { readonly given: string; readonly workflowId: string; readonly runId?: string };

/** Temporal keeps workflow ids unique, so deriving the id from the key deduplicates starts. */
function idOfKey(taskQueue: string, workflow: string, key: string): string {
  return `k${hash('sha256', JSON.stringify([taskQueue, workflow, key])).slice(0, 24)}`;
}

/** A pruned key can be reused, and the new run needs its own idempotency keys, so its id has a unique suffix. */
export function newRunId(now: number, taskQueue: string, workflow: string, key: string | undefined): string {
  return key === undefined ? newId(now) : `${idOfKey(taskQueue, workflow, key)}-${newId(now)}`;
}

/** Takes a run's id, or `<workflow>:<key>`. */
export function targetOf(taskQueue: string, given: string): Target {
  if (typeof given !== 'string') throw runNotFound(given);
  const keyed = parseKeyedId(given);
  if (keyed) return { given, workflowId: idOfKey(taskQueue, keyed.workflow, keyed.key) };
  const match = RUN_ID.exec(given);
  if (!match) throw runNotFound(given);
  return { given, workflowId: match[1] ?? given, runId: given };
}
