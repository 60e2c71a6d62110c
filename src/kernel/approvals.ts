import { isoTime } from '../core/clock.ts';
import { approvalClosed, closingIn } from '../core/closed-approval.ts';
import { digest } from '../core/digest.ts';
import type { Decision } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { withEntry } from '../core/growing.ts';
import { type Approval, waitId } from '../core/run.ts';
import { failed, succeeded } from '../core/step.ts';
import { applyEdits } from './edits.ts';
import { clearListed, listedFailures } from './failures.ts';
import { stepOf } from './lookup.ts';
import { modelWrittenFields } from './provenance/seen.ts';
import type { Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isOpenAsk, placeOf, shownFailure } from './view.ts';

const ANONYMOUS = 'anonymous';
/** How many repeats of one decision are logged. */
const MAX_REPEATS = 20;
/** Stands for whoever decided under an earlier release, which only the log names. */
const UNKNOWN_DECIDER = '';

export function toApproval(tx: Transaction, { id, owner, command, createdAt, failures }: Task): Approval {
  const invocation = tx.invocations.get(owner);
  const { why, approval } = stepOf(tx.workflow, invocation).traits;
  const expiresAt = command.type === 'ask' ? command.expiresAt : undefined;
  return {
    id: waitId(tx.run.id, id),
    runId: tx.run.id,
    workflow: tx.run.workflow,
    ...placeOf(invocation),
    step: invocation.step,
    why: why ?? null,
    input: invocation.input,
    covers: approval?.covers ?? [],
    editable: approval?.editable ?? [],
    modelWritten: modelWrittenFields(invocation),
    failures: listedFailures(tx, invocation, failures).map(shownFailure),
    createdAt: isoTime(createdAt),
    expiresAt: expiresAt === undefined ? null : isoTime(expiresAt),
  };
}

/** Deciding is idempotent: the same decision again succeeds, and does not move the run. */
export function isRepeatedDecision(
  decisions: Transaction['run']['decisions'],
  task: number,
  given: Decision,
): boolean {
  return decisions[task] === fingerprint(given);
}

function fingerprint({ decision, value }: Decision): string {
  return `${decision} ${digest(decision === 'approve' ? value : undefined)}`;
}

/** Logs a repeat, unless this person has sent the same before. The run's times stay as they are. */
export function logRepeat(tx: Transaction, task: number, given: Decision): void {
  const { decision, by = ANONYMOUS, comment = null } = given;
  const known = tx.run.deciders?.[task] ?? [UNKNOWN_DECIDER];
  const decider = digest([by, comment]);
  if (known.includes(decider) || known.length > MAX_REPEATS) return;
  tx.run.deciders = { ...tx.run.deciders, [task]: [...known, decider] };
  tx.run.updatedAt = tx.base.updatedAt;
  tx.log({ type: 'approval.repeated', id: waitId(tx.run.id, task), decision, by, comment });
}

export function decide(tx: Transaction, taskId: number, given: Decision): void {
  const { decision, by = ANONYMOUS, comment = null } = given;
  if (decision !== 'approve' && decision !== 'reject') {
    throw new KeelsonError(
      'invalid_request',
      `decision must be "approve" or "reject", not ${JSON.stringify(decision)}.`,
    );
  }
  const task = tx.tasks.find(taskId);
  if (!task || !isOpenAsk(task)) throw notOpen(tx, taskId);

  const invocation = tx.invocations.get(task.owner);
  const { traits } = stepOf(tx.workflow, invocation);
  const value = decision === 'approve' ? applyEdits(traits, invocation.input, given.value) : invocation.input;
  tx.run.decisions = withEntry(tx.run.decisions, String(taskId), fingerprint(given));
  tx.run.deciders = withEntry(tx.run.deciders ?? {}, String(taskId), [digest([by, comment])]);
  tx.logStep(invocation, {
    type: 'approval.decided',
    id: waitId(tx.run.id, taskId),
    decision,
    by,
    comment,
    value,
  });
  removeTask(tx, task);
  if (decision === 'approve') clearListed(tx, invocation, task.failures);
  const result =
    decision === 'approve'
      ? succeeded({ value, by, auto: false, comment })
      : failed('approval_rejected', `Rejected by ${by}${comment ? `: ${comment}` : '.'}`, { by, comment });
  resume(tx, invocation.id, task.slot, result);
}

/** The kernel has no log, so it says how an approval closed only if this very input closed it. The engine adds the rest. */
function notOpen({ run, base, entries }: Transaction, task: number): KeelsonError {
  const id = waitId(run.id, task);
  const asked = base.tasks[task];
  if (asked?.command.type === 'ask' && isOpenAsk(asked)) {
    const { expiresAt } = asked.command;
    const request = {
      id,
      invocation: asked.owner,
      expiresAt: expiresAt === undefined ? null : isoTime(expiresAt),
    };
    const closed = closingIn(entries, request);
    if (closed) return approvalClosed(closed);
  }
  const earlier = run.decisions[task];
  if (earlier) {
    const what = earlier.startsWith('approve') ? 'approved' : 'rejected';
    return new KeelsonError(
      'approval_closed',
      `Approval ${id} was already ${what}, and the first decision stands.`,
    );
  }
  if (task > run.counter) return new KeelsonError('approval_not_found', `There is no approval ${id}.`);
  return new KeelsonError(
    'approval_closed',
    `Approval ${id} is not open: it expired, its run went on without it, or it was never asked.`,
  );
}
