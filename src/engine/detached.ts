import { AsyncResource } from 'node:async_hooks';

// Node has no call for an empty context, and Keelson may be first imported inside a request. So this drops the stores
// that the resource has inherited, by the names that Node keeps them under.
const loaded = new AsyncResource('keelson');
for (const key of Object.getOwnPropertySymbols(loaded))
  if (['kResourceStore', 'context_frame'].includes(key.description ?? ''))
    Reflect.set(loaded, key, undefined);

/** Runs `work` outside the caller's `AsyncLocalStorage` context. One commit serves many callers, so none may lend its own. */
export function detached<Result>(work: () => Result): Result {
  // A resource for each call, or an `enterWith` in one would reach all the others.
  return loaded.runInAsyncScope(() => new AsyncResource('keelson').runInAsyncScope(work));
}
