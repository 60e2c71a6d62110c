import { KeelsonError } from '../core/errors.ts';
import type { Store } from '../core/store.ts';

/** A store in a database, as `sqlite` and `postgres` give it. */
export type DiskStore = Store & {
  /** Whether each commit is flushed to disk, as the open database itself reports it. */
  fsyncs(): Promise<boolean>;
};

/** Makes `open` and `close` safe to call twice, at once, and again after a failure. */
export function openOnce(
  open: () => Promise<void>,
  close: () => Promise<void> | void,
): Pick<Store, 'open' | 'close'> {
  let opening: Promise<void> | undefined;
  return {
    open: () =>
      (opening ??= open().catch((error: unknown) => {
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
