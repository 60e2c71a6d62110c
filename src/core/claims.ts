/*
 * Limits across runs. A turn, a `once` key, a reservation of `spend` and a fork's right to its effects are each a claim
 * on a quota that runs share. A store serves the claims on one quota in their order of arrival, with the commit that changes any of them.
 */

/** A run's request for part of a quota. */
export type Claim = {
  /** Unique within its run. */
  readonly id: string;
  readonly quota: string;
  /** Whole numbers. It is refused once the quota's use leaves no room for `amount`, and waits while other claims do. */
  readonly amount: number;
  readonly limit: number;
  /** The run has heard that it was granted. */
  readonly granted?: true;
};

/** What a commit does to one of its run's claims. */
export type ClaimChange = Pick<Claim, 'id' | 'quota'> &
  (
    | ({ readonly type: 'ask' } & Pick<Claim, 'amount' | 'limit'>)
    /** The run has heard the answer, so it is no longer due for it. */
    | { readonly type: 'hear' }
    /** Removes the claim, if it is there, and adds `used` to the quota's use for good. */
    | { readonly type: 'release'; readonly used: number }
  );

/** How a claim stands in the store. `used` is its quota's, and `usedBy` the run that last added to that. */
export type ClaimAnswer = {
  readonly id: string;
  readonly answer: 'waiting' | 'granted' | 'refused';
  readonly used: number;
  readonly usedBy: string | null;
};

/** `used` is gone for good, and `held` is granted to claims that are still open. */
export type QuotaUse = { readonly name: string; readonly used: number; readonly held: number };

/** Stored quotas go by this name, so its form is part of the storage format. */
export function quotaName(
  kind: 'turn' | 'once' | 'spend' | 'family',
  ...parts: readonly (string | undefined)[]
): string {
  return JSON.stringify([kind, ...parts]);
}

/** Calls a user's function that gives a key. `what` names it in the error. */
export function keyFrom<Input>(what: string, keyOf: (input: Input) => unknown, input: Input): string {
  const key = keyOf(input);
  if (typeof key === 'string' && key !== '') return key;
  const given = key instanceof Promise ? 'a promise' : JSON.stringify(key);
  throw new TypeError(`${what} must give a string that is not empty, and gave ${given}.`);
}
