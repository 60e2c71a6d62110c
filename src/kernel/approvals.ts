import { isoTime } from '../core/clock.ts';
import { approvalClosed, closingIn } from '../core/closed-approval.ts';
import { type Data, editedFields, equal } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import { applyEdits } from '../core/edits.ts';
import type { DecidedRun, Decision } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { withEntry } from '../core/growing.ts';
import { type Approval, waitId } from '../core/run.ts';
import { countOf, folded, isSamePerson, notEligible, whyNotEligible } from '../core/signing.ts';
import { type Command, failed, succeeded } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { clearListed, listedFailures } from './failures.ts';
import { findStep, stepOf } from './lookup.ts';
import { modelWrittenFields } from './provenance/seen.ts';
import type { RunState, Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask, renewTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { expiryOf, isOpenAsk, placeOf, shownFailure } from './view.ts';

const ANONYMOUS = 'anonymous';
/** How many repeats of one decision are logged. */
const MAX_REPEATS = 20;
/** Stands for whoever decided under an earlier release, which only the log names. */
const UNKNOWN_DECIDER = '';

export function toApproval(tx: Transaction, { id, owner, command, createdAt, failures }: Task): Approval {
  const invocation = tx.invocations.get(owner);
  const { why, approval, signing } = stepOf(tx.workflow, invocation).traits;
  const ask = askOf(command);
  const { signedBy = [], edited } = ask;
  const { input } = invocation;
  const byPerson = editedFields(input, edited);
  return {
    id: waitId(tx.run.id, id),
    runId: tx.run.id,
    workflow: tx.run.workflow,
    tenant: tx.run.tenant ?? null,
    startedBy: tx.run.startedBy ?? null,
    ...(tx.run.forkedFrom && { forkedFrom: tx.run.forkedFrom }),
    ...(tx.run.forkedBy !== undefined && { forkedBy: tx.run.forkedBy }),
    ...(tx.run.repeatEffects && { repeatEffects: true }),
    ...placeOf(invocation),
    step: invocation.step,
    why: why ?? null,
    input: edited ?? input,
    covers: approval?.covers ?? [],
    editable: approval?.editable ?? [],
    shows: approval?.shows ?? [],
    count: countOf(signing, edited ?? input),
    signedBy,
    edited: byPerson,
    modelWritten: modelWrittenFields(invocation).filter((field) => !byPerson.includes(field)),
    failures: listedFailures(tx, invocation, failures).map(shownFailure),
    createdAt: isoTime(createdAt),
    expiresAt: expiryOf(ask),
  };
}

type Ask = Extract<Command, { type: 'ask' }>;

function askOf(command: Task['command']): Ask {
  if (command.type === 'ask') return command;
  throw new TypeError(`Expected an approval request, not a ${command.type}.`);
}

/** The request that a signature on `task` is waiting in: that one, or the one that its edit opened. */
export function stillOpen(workflow: Workflow | undefined, run: RunState, task: number): DecidedRun['open'] {
  const open = run.tasks[task] ?? run.tasks[Number(run.decisions[`${task} replaced`])];
  const invocation = open && isOpenAsk(open) ? run.invocations[open.owner] : undefined;
  if (!open || !invocation) return undefined;
  const { signedBy = [], edited = invocation.input } = askOf(open.command);
  const count = countOf(workflow && findStep(workflow, invocation)?.traits.signing, edited);
  return { id: waitId(run.id, open.id), count, signedBy };
}

/**
 * The request that holds this person's same decision, if they have sent it before: `task`, or the one that their edit
 * opened. Where people are named, only the same person can repeat a decision.
 */
export function signedIn({ decisions }: RunState, task: number, given: Decision): number | undefined {
  const signed = typeof given.by === 'string' ? decisions[signatureKey(task, given)] : undefined;
  return signed === undefined ? undefined : Number(signed);
}

function signatureKey(task: number, given: Decision): string {
  return `${task} ${digest([folded(given.by ?? ''), fingerprint(given)])}`;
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
  const { signing } = traits;
  const id = waitId(tx.run.id, taskId);
  const checkEligible = (value: Data): void => {
    const why = whyNotEligible(signing, { name: given.by, roles: given.roles }, value, tx.run);
    if (why) throw notEligible(id, why);
  };
  const ask = askOf(task.command);
  const asked = ask.edited ?? invocation.input;
  checkEligible(asked);
  const value = decision === 'approve' ? applyEdits(traits, asked, given.value) : asked;
  const edits = value !== asked && !equal(value, asked);
  if (edits) checkEligible(value);
  // Signatures are of a value, so an edit voids those before it.
  const earlier = edits || decision === 'reject' ? [] : (ask.signedBy ?? []);
  const hasSigned = earlier.some((name) => isSamePerson(name, by));
  const signedBy = hasSigned ? earlier : [...earlier, by];
  const count = decision === 'approve' ? countOf(signing, value) : 1;
  const needsMore = signedBy.length < count;
  // A deploy may have lowered the count, and then a repeat completes it.
  if (hasSigned && needsMore) return;

  const roles = signing && given.roles && { roles: given.roles };
  const next = needsMore && edits ? tx.run.counter + 1 : taskId;
  if (signing) tx.run.decisions = withEntry(tx.run.decisions, signatureKey(taskId, given), String(next));
  if (needsMore) {
    const replacedBy = edits && { replacedBy: waitId(tx.run.id, next) };
    if (edits) tx.run.decisions = withEntry(tx.run.decisions, `${taskId} replaced`, String(next));
    tx.logStep(invocation, {
      type: 'approval.signed',
      id,
      by,
      ...roles,
      comment,
      count,
      signedBy,
      ...replacedBy,
    });
    if (edits) renewTask(tx, task, { command: { ...ask, signedBy, edited: value }, failures: task.failures });
    else tx.tasks.update(taskId, { command: { ...ask, signedBy } });
    return;
  }

  tx.run.decisions = withEntry(tx.run.decisions, String(taskId), signing ? decision : fingerprint(given));
  tx.run.deciders = withEntry(tx.run.deciders ?? {}, String(taskId), [digest([by, comment])]);
  const several = signedBy.length > 1 && { signedBy };
  const edited = editedFields(invocation.input, value);
  tx.logStep(invocation, {
    type: 'approval.decided',
    id,
    decision,
    by,
    ...roles,
    ...several,
    comment,
    value,
    ...(edited.length > 0 && { edited }),
  });
  removeTask(tx, task);
  if (decision === 'approve') clearListed(tx, invocation, task.failures);
  const result =
    decision === 'approve'
      ? succeeded({ value, by, ...several, auto: false, comment })
      : failed('approval_rejected', `Rejected by ${by}${comment ? `: ${comment}` : '.'}`, { by, comment });
  resume(tx, invocation.id, task.slot, result);
}

/** The kernel has no log, so it says how an approval closed only if this very input closed it. The engine adds the rest. */
function notOpen({ run, base, entries }: Transaction, task: number): KeelsonError {
  const id = waitId(run.id, task);
  const asked = base.tasks[task];
  if (asked?.command.type === 'ask' && isOpenAsk(asked)) {
    const closed = closingIn(entries, { id, invocation: asked.owner, expiresAt: expiryOf(asked.command) });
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
