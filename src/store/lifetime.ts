import { KeelsonError } from '../core/errors.ts';
import type { SharedStore, Store } from '../core/store.ts';

/** A store in a database. */
export type DiskStore = Store & {
  /** Whether each commit is flushed to disk, as the open database itself reports it. */
  fsyncs(): Promise<boolean>;
};

/** What `sqlite` and `postgres` give. */
export type BuiltInStore = DiskStore & {
  /** Encrypts all that is stored under the first key, so that no other is needed. Runs can go on meanwhile. */
  reencrypt(): Promise<Reencrypted>;
  readonly shared: SharedStore;
};

/** How many values were written anew, and the ids of the keys that the database no longer needs. */
export type Reencrypted = { readonly values: number; readonly retired: readonly string[] };

/**
 * What `open` takes within the package. With `existing`, a database without Keelson's tables is refused. With
 * `readOnly`, an older format is read as it is, because a migration would stop the workers that use it.
 */
export type OpenMode = { readonly existing?: boolean; readonly readOnly?: boolean };

type Lifetime = { readonly open: (mode?: OpenMode) => Promise<void>; readonly close: () => Promise<void> };

/** The same store, but `open` refuses a database without Keelson's tables, so a mistyped address creates none. */
export function existingOnly<Kind extends Store>(store: Kind, { readOnly = true } = {}): Kind {
  const lifetime: Lifetime = store;
  // An engine stores its charts when it opens.
  const putItem: Store['putItem'] = (name, item) =>
    readOnly ? Promise.resolve(false) : store.putItem(name, item);
  return { ...store, putItem, open: () => lifetime.open({ existing: true, readOnly }) };
}

/** It has the code that the command line gives for a missing file. */
export function noTables(where: string): KeelsonError {
  return new KeelsonError(
    'run_not_found',
    `${where} has none of Keelson's tables, and was left untouched. Give yours with --db or KEELSON_DB.`,
  );
}

/** Makes `open` and `close` safe to call twice, at once, and again after a failure. */
export function openOnce(
  open: (mode: OpenMode) => Promise<void>,
  close: () => Promise<void> | void,
): Lifetime {
  let opening: Promise<void> | undefined;
  return {
    open: (mode = {}) =>
      (opening ??= open(mode).catch((error: unknown) => {
        opening = undefined;
        throw error;
      })),
    async close() {
      // Whoever called `open` gets its failure.
      await opening?.catch(() => {});
      opening = undefined;
      await close();
    },
  };
}

export function notOpen(where: string): KeelsonError {
  return new KeelsonError(
    'store_unavailable',
    `${where} is not open. Call open() first, as createEngine does.`,
  );
}
