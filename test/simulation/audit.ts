import { isDeepStrictEqual as same } from 'node:util';
import { auditVerified } from './audit-verified.ts';

const ENTRY_OF = {
  start: 'run.started',
  event: 'event.received',
  decision: 'approval.decided',
  settle: 'effect.settled',
  cancel: 'run.cancelled',
  retry: 'run.retried',
};

/** Holds what a new process reads from the store against the ledger. `stored` is `{ run, log }` for each run. */
export function audit(ledger, stored, limits) {
  for (const request of ledger.requests) auditRequest(ledger, request, stored);
  for (const { run, log } of stored) {
    const executions = ledger.executions.filter(({ runId }) => runId === run.id);
    for (const { type, error } of log) ledger.count(type, error?.code);
    ledger.count(...run.failures.map(({ code }) => code));
    if (log.length !== run.seq || log.some(({ seq }, index) => seq !== index + 1)) {
      ledger.broken('nothing lost', `the log of ${run.id} has a gap`);
    }
    if (['chart_error', 'stuck'].includes(run.error?.code))
      ledger.broken('no surprises', `${run.id}: ${run.error.message}`);
    for (const execution of executions) if (!execution.revived) auditExecution(ledger, execution, log);
    auditBudget(ledger, run, executions, limits);
    auditVerified(ledger, run, log, executions);
    auditNotes(ledger, run, log);
    auditHooks(ledger, run, log);
  }
}

function auditRequest(ledger, request, stored) {
  const { type, by, acknowledged, unanswered } = request;
  const lost = (problem) => ledger.broken('nothing lost', `the ${type} of ${by} ${problem}`);
  const { run, log = [] } =
    stored.find((each) =>
      type === 'start' ? each.run.key === request.key : each.run.id === request.runId,
    ) ?? {};
  const ofType = log.filter((entry) => entry.type === ENTRY_OF[type]);
  const own = ofType.filter((entry) => entry.by === by);

  if (acknowledged.length + unanswered === 0 && own.length > 0) lost('was refused, and is in the log');
  // A retry has no key: one that is repeated after the run failed again is a second retry.
  if (own.length > 1 && type !== 'retry') ledger.broken('taken once', `the ${type} of ${by} was taken twice`);
  if (type === 'decision' && own.length > 0 && request.arrivedAt > Date.parse(request.expiresAt)) {
    ledger.broken('expiry', `${by} decided ${request.id} after it had expired`);
  }
  if (acknowledged.length === 0) return;
  if (acknowledged.some(({ id, seq }) => id !== run?.id || seq > run.seq))
    lost('was told of more than is stored');

  // Whoever repeats another's decision, or cancels a cancelled run, is told that it is so.
  if (type === 'decision') {
    const [entry, second] = ofType.filter(({ id }) => id === request.id);
    const value = request.decision === 'approve' ? request.approved : entry?.value;
    if (second || entry?.decision !== request.decision || !same(entry.value, value))
      lost('is not the one stored');
  } else if (type === 'cancel') {
    if (ofType.length === 0 || run.outcome !== 'incomplete') lost(`left the run ${run.outcome}`);
  } else if (own.length === 0) lost('is not in the log');
}

function auditExecution(ledger, { key, seq, kind, effect, applied, stale, receipt, runId }, log) {
  const entries = log.filter(({ invocation }) => `${runId}-${invocation}` === key);
  const finished = entries.filter(({ type }) => type === 'step.finished');
  const [started] = entries;
  if (!started || started.seq > seq)
    ledger.broken('commit first', `${key} began before its start was stored`);
  if (finished.length > 1) ledger.broken('recorded', `${key} finished twice`);
  if (finished[0]?.seq <= seq) ledger.broken('recorded', `${key} ran again after it had finished`);
  if (stale && kind === 'idempotent' && finished[0]?.output?.receipt === receipt) {
    ledger.broken('stale', `${key} finished with the result of a worker that had lost the run`);
  }
  if (!effect || !applied) return;
  const ends = ['step.finished', 'step.failed', 'step.retrying', 'effect.late', 'effect.settled'];
  const last = entries.findLast(({ type }) => ends.includes(type));
  // While the answer to its worker's commit is on its way, another process can time an attempt out.
  const timedOutFirst =
    last?.error?.code === 'step_timeout' &&
    last.type !== 'step.retrying' &&
    !log.some((entry) => entry.seq > last.seq && entry.type === 'run.retried');
  if (!(last?.seq > seq) && !timedOutFirst) {
    ledger.broken('effects recorded', `${key} was applied, and its run ended without a word on how it went`);
  }
}

function auditBudget(ledger, run, executions, limits) {
  const calls = executions.filter(({ kind }) => kind === 'model');
  const sum = (field) => calls.reduce((total, call) => total + call[field], 0);
  const used = {
    usd: sum('usd'),
    tokens: sum('tokens'),
    modelCalls: calls.length,
    steps: new Set(executions.map(({ key }) => key)).size,
    // An effect is left to finish whatever the time, and a clock that is set back hides time.
    time: ledger.clockWentBack ? 0 : timeCovered(executions.filter((each) => each.recorded && !each.effect)),
  };
  for (const [name, amount] of Object.entries(used)) {
    const raised = ledger.sent(run.id, 'retry').map(({ budget }) => budget[name] ?? 0);
    const limit = Math.max(limits[name] ?? Infinity, ...raised);
    if (amount > limit + 1e-9) ledger.broken('budget', `${run.id} used ${amount} ${name} of ${limit}`);
    if (amount > run.budget.used[name] + 1e-9) {
      ledger.broken('budget', `${run.id} used ${amount} ${name}, and reports ${run.budget.used[name]}`);
    }
  }
}

/** For how long at least one of them was running. They are in the order of their starts. */
function timeCovered(executions) {
  let [total, until] = [0, 0];
  for (const [from, to] of executions.map(({ span }) => span)) {
    total += Math.max(0, to - Math.max(from, until));
    until = Math.max(until, to);
  }
  return total;
}

/** An event in the log must have reached the chart too. */
function auditNotes(ledger, run, log) {
  const logged = log.filter(({ event }) => event?.type === 'NOTE').map(({ by }) => by);
  if (!same(run.context.heard ?? [], logged)) ledger.broken('nothing lost', `${run.id} lacks a note`);
}

function auditHooks(ledger, run, log) {
  const decided = log.filter(({ type }) => type === 'approval.decided').map(({ id }) => `approval ${id}`);
  for (const call of [`end ${run.id}`, ...decided]) {
    if (!ledger.hooks.has(call)) ledger.broken('hooks', `nobody was told of "${call}"`);
  }
}
