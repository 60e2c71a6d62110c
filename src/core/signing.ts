import { type Data, withOwnDates } from './data.ts';
import { KeelsonError, messageOf } from './errors.ts';
import type { Signing } from './step.ts';

/* Who may decide an approval, and how many must. */

/** Someone who would decide. */
export type Approver = { readonly name?: string; readonly roles?: readonly string[] };

export function isRoleList(value: unknown): value is readonly string[] {
  return Array.isArray(value) && value.every((role) => typeof role === 'string' && role !== '');
}

/** Names that differ only in case, in spaces around them, in invisible characters or in Unicode's form are one person's. */
export function isSamePerson(one: string, other: string): boolean {
  return folded(one) === folded(other);
}

export function folded(name: string): string {
  return name
    .normalize('NFKC')
    .replaceAll(/\p{Default_Ignorable_Code_Point}/gu, '')
    .trim()
    .toLowerCase();
}

/** How many people must approve this value. Throws if the rule fails. */
export function countOf(signing: Signing | undefined, value: Data): number {
  let count: unknown;
  try {
    count = signing?.count ? signing.count(withOwnDates(value)) : 1;
  } catch (cause) {
    throw new KeelsonError('invalid_input', `The approval's count threw: ${messageOf(cause)}`, { cause });
  }
  if (typeof count === 'number' && Number.isInteger(count) && count >= 1) return count;
  const message = `The approval's count must give a whole number, 1 or more, and gave ${JSON.stringify(count)}.`;
  throw new KeelsonError('invalid_input', message);
}

/** Why this person may not decide on this value, if they may not. A rule that fails admits nobody. */
export function whyNotEligible(
  signing: Signing | undefined,
  { name, roles = [] }: Approver,
  value: Data,
  { startedBy, forkedBy }: { readonly startedBy?: string | null; readonly forkedBy?: string },
): string | undefined {
  if (!signing) return undefined;
  if (typeof name !== 'string' || name.trim() === '') return 'It needs a name: give by.';
  if (!signing.eligible) return undefined;
  // So that `name !== startedBy` cannot be passed by writing one's name in another case.
  const spelled = (other?: string | null): string | null =>
    typeof other === 'string' && isSamePerson(name, other) ? name : (other ?? null);
  const run = { startedBy: spelled(startedBy), forkedBy: spelled(forkedBy) };
  try {
    const verdict = signing.eligible({ name, roles }, withOwnDates(value), run);
    if (verdict === true) return undefined;
    if (verdict) return 'Its eligible rule must give true or false, and cannot be async.';
  } catch (error) {
    return `Its eligible rule threw: ${messageOf(error)}`;
  }
  const has = roles.length > 0 ? `the roles ${roles.join(', ')}` : 'no roles';
  const did =
    run.startedBy === name ? ' and started the run' : run.forkedBy === name ? ' and forked the run' : '';
  return `Its eligible rule does not admit ${name}, who has ${has}${did}.`;
}

export function notEligible(id: string, why: string): KeelsonError {
  return new KeelsonError('not_eligible', `Approval ${id} is for someone else to decide. ${why}`);
}
