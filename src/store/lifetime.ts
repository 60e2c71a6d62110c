import { KeelsonError } from '../core/errors.ts';
import type { Store } from '../core/store.ts';

/** A store in a database, as `sqlite` and `postgres` give it. */
export type DiskStore = Store & {
  /** Whether each commit is flushed to disk, as the open database itself reports it. */
  fsyncs(): Promise<boolean>;
};

/** What `open` takes within the package. With `existing`, a database without Keelson's tables is refused. */
export type OpenMode = { readonly existing?: boolean };

type Lifetime = { readonly open: (mode?: OpenMode) => Promise<void>; readonly close: () => Promise<void> };

/** The store for those who only read, and must not leave tables behind a mistyped address. */
export function existingOnly(store: Store): Store {
  const lifetime: Lifetime = store;
  return { ...store, open: () => lifetime.open({ existing: true }) };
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
