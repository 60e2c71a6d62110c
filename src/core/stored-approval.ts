import type { Approval } from './run.ts';

type Added = 'modelWritten' | 'failures';

/** An approval as any release stored it: in a store's list, a pending notice or a Temporal history. */
type StoredApproval = Omit<Approval, Added> & Partial<Pick<Approval, Added>>;

/** Fills in the fields that an earlier release did not store. */
export function toCurrentApproval(stored: StoredApproval): Approval {
  const { modelWritten = [], failures = [] } = stored;
  return { ...stored, modelWritten, failures };
}
