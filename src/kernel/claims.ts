import type { Claim, ClaimChange } from '../core/claims.ts';
import { familyClaim } from './family.ts';
import type { RunState, Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/* A claim belongs to a task or to the run, and goes when that does. So no path through the kernel can leak one. */

const NONE: readonly never[] = Object.freeze([]);

/** The task may not be executed yet, because other runs go first. */
export function awaitsClaims({ claims, refused }: Task): boolean {
  return refused !== undefined || (claims !== undefined && claims.some(({ granted }) => !granted));
}

/** The claims whose answer the run has not heard. */
export function openClaims({ turn, tasks }: RunState): Claim[] {
  const open = turn && !turn.granted ? [turn] : [];
  for (const { claims } of Object.values(tasks))
    if (claims) for (const claim of claims) if (!claim.granted) open.push(claim);
  return open;
}

/** Releases a task's claims, and adds `used` to the quota of each. */
export function useClaims(tx: Transaction, { id: task, claims }: Task, used: number): void {
  if (!claims) return;
  for (const { id, quota } of claims) tx.uses.push({ type: 'release', id, quota, used });
  tx.tasks.update(task, { claims: undefined });
}

/**
 * Call it after the run has changed: a held task claims nothing, and an active effect claims its family's quota, then its `once` key.
 * The key passes from an attempt to the pause before the next, and on to that one, so no other run comes between.
 */
export function settleClaims(tx: Transaction): void {
  if (!tx.shared) return;
  for (const id of tx.tasks.touched) {
    const task = tx.tasks.find(id);
    if (task?.claims && task.status === 'held') tx.tasks.update(id, { claims: undefined });
    if (!task || task.claims || task.status !== 'active') continue;
    const family = familyClaim(tx, task);
    if (family) {
      tx.tasks.update(id, { claims: [family] });
      continue;
    }
    const once = task.command.type === 'delay' ? undefined : tx.invocations.get(task.owner).once;
    if (!once || once.used) continue;
    // A task may be held and released again, and an answer to its earlier claim must not be taken for this one's.
    const fresh = task.effect && [{ id: `${id}.${tx.run.seq}`, quota: once.quota, amount: 1, limit: 1 }];
    const claims = grantedEarlier(tx, task) ?? fresh;
    if (claims) tx.tasks.update(id, { claims });
  }
}

/** The claims of the step's task that has ended in this change. */
function grantedEarlier({ base, tasks, uses }: Transaction, { owner }: Task): Task['claims'] {
  const ended = base.invocations[owner]?.tasks.find((id) => !tasks.find(id));
  const claims = base.tasks[ended ?? 0]?.claims;
  return claims?.every(({ id, granted }) => granted && !uses.some((use) => use.id === id))
    ? claims
    : undefined;
}

/** What the store must do, so that its claims are those of the changed run. */
export function claimChanges(tx: Transaction): readonly ClaimChange[] {
  if (!tx.shared) return NONE;
  const before = claimsIn(tx.base.turn, tx.base.tasks, tx.tasks.touched);
  const after = claimsIn(tx.run.turn, tx.tasks.rows, tx.tasks.touched);
  if (!before && !after) return tx.uses;

  const changes = [...tx.uses];
  for (const { id } of tx.uses) before?.delete(id);
  for (const { id, quota, granted } of before?.values() ?? []) {
    const kept = after?.get(id);
    if (!kept) changes.push({ type: 'release', id, quota, used: 0 });
    else if (kept.granted && !granted) changes.push({ type: 'hear', id, quota });
  }
  for (const { id, quota, amount, limit } of after?.values() ?? [])
    if (!before?.has(id)) changes.push({ type: 'ask', id, quota, amount, limit });
  return changes;
}

function claimsIn(
  turn: Claim | undefined,
  tasks: RunState['tasks'],
  ids: Iterable<number>,
): Map<string, Claim> | undefined {
  let found = turn && new Map([[turn.id, turn]]);
  for (const id of ids)
    for (const claim of tasks[id]?.claims ?? NONE) (found ??= new Map()).set(claim.id, claim);
  return found;
}
