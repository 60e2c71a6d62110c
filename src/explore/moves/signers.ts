import { countOf } from '../../core/signing.ts';
import type { Signing } from '../../core/step.ts';

/* The made-up people who decide approvals on paths, in tests and in evaluations. */

/** Who decides, or gives the first signature. */
export const PERSON = 'tester';

/** A `count` that grows with a sample's amount could ask for millions. */
const MAX_SIGNERS = 10;

/** Who signs after these people. */
export function nextSigner(signedBy: readonly string[] = []): string {
  return signedBy.length === 0 ? PERSON : `${PERSON} ${signedBy.length + 1}`;
}

/** The rules under which made-up people can sign: as many as `count` asks for, whatever `eligible` says. */
export function forAnySigners(signing: Signing | undefined): Signing | undefined {
  return signing?.count && { count: (value) => Math.min(countOf(signing, value), MAX_SIGNERS) };
}
