import type { Claim, ClaimAnswer } from '../core/claims.ts';
import { awaitsClaims } from './claims.ts';
import { isFamilyClaim, lostFamily, winFamily } from './family.ts';
import { drain } from './jobs.ts';
import { alreadyApplied } from './once.ts';
import { isAmong, overSpend, spendQuotas } from './spend.ts';
import { resume } from './steps.ts';
import { removeTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';

/** Takes the store's answers to the run's claims. One to a claim that is gone is ignored. */
export function takeAnswers(tx: Transaction, given: readonly ClaimAnswer[]): void {
  if (tx.outdated) return;
  const answers = new Map(given.map((answer) => [answer.id, answer]));
  const isNewlyGranted = ({ id, granted }: Claim): boolean =>
    !granted && answers.get(id)?.answer === 'granted';
  const { turn } = tx.run;
  if (turn && isNewlyGranted(turn)) tx.run.turn = { ...turn, granted: true };

  for (const { id } of tx.tasks.all().filter(awaitsClaims)) {
    // An earlier refusal may have ended this task.
    const task = tx.tasks.find(id);
    if (!task?.claims || task.status !== 'active') continue;
    // A call's refusal under an earlier period or limit is void, and `claimSpend` replaces that claim's group.
    const stands = (claim: Claim): boolean => task.effect !== undefined || isAmong(spendQuotas(tx), claim);
    const refused = task.claims.find((claim) => answers.get(claim.id)?.answer === 'refused' && stands(claim));
    const refusal = refused && answers.get(refused.id);
    const family = task.claims.find((claim) => isFamilyClaim(tx, claim));
    const answer = family && answers.get(family.id);
    if (answer && winFamily(tx, family, answer)) continue;
    if (refusal && task.effect) {
      removeTask(tx, task);
      const explain = isFamilyClaim(tx, refused) ? lostFamily : alreadyApplied;
      const failure = explain(tx.invocations.get(task.owner), refusal);
      resume(tx, task.owner, task.slot, { type: 'failure', failure });
      drain(tx);
    } else if (refusal) {
      tx.tasks.update(id, { claims: undefined, refused: overSpend(refused, refusal) });
    } else if (task.claims.some(isNewlyGranted)) {
      const claims = task.claims.map((claim) =>
        isNewlyGranted(claim) ? { ...claim, granted: true as const } : claim,
      );
      tx.tasks.update(id, { claims });
    }
  }
}
