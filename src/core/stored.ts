import type { Approval, RunSummary } from './run.ts';

/* Runs and approvals as any release stored them: in a store's lists, a pending notice or a Temporal history. */

type WithOptional<Whole, Added extends keyof Whole> = Omit<Whole, Added> & Partial<Pick<Whole, Added>>;

/** An approval as a `Store` lists it. One that the first release stored lacks the later fields. */
export type StoredApproval = WithOptional<
  Approval,
  'modelWritten' | 'failures' | 'tenant' | 'startedBy' | 'shows' | 'count' | 'signedBy' | 'edited'
>;

/** A run as a `Store` lists it. One that the first release stored lacks the later fields. */
export type StoredSummary = WithOptional<RunSummary, 'tenant' | 'labels'>;

/** Fills in the fields that an earlier release did not store. */
export function toCurrentApproval(stored: StoredApproval): Approval {
  const { modelWritten = [], failures = [], tenant = null, startedBy = null } = stored;
  const { shows = [], count = 1, signedBy = [], edited = [] } = stored;
  return { ...stored, modelWritten, failures, tenant, startedBy, shows, count, signedBy, edited };
}

export function toCurrentSummary<Stored extends StoredSummary>(stored: Stored): Stored & RunSummary {
  const { tenant = null, labels = [] } = stored;
  return { ...stored, tenant, labels };
}
