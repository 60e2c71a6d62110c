import { AsyncResource } from 'node:async_hooks';

// Node cannot make an empty context, so this keeps the one in which Keelson was loaded.
const loaded = new AsyncResource('keelson');

/** Runs `work` outside the caller's `AsyncLocalStorage` context. One commit serves many callers, so none may lend its own. */
export function detached<Result>(work: () => Result): Result {
  // A resource for each call, or an `enterWith` in one would reach all the others.
  return loaded.runInAsyncScope(() => new AsyncResource('keelson').runInAsyncScope(work));
}
