import type { Budget, Limits } from '../../core/budget.ts';
import { equal, isRecord, own } from '../../core/data.ts';
import type { Entry } from '../../core/log.ts';
import { reparse } from '../../core/reparse.ts';
import { waitId } from '../../core/run.ts';
import { usesTime } from '../../kernel/view.ts';
import { lastOf } from '../invocations.ts';
import { changed, undecided } from './divergence.ts';
import type { Player } from './player.ts';
import { recordedResult } from './results.ts';

/* What came to a run from outside its steps: its start, events, operators, deploys and limits. */

type Of<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

/** Only `steps` is counted again. The others go by calls and times, which a replay does not make. */
const UNLIMITED: Limits = { usd: null, modelCalls: null, tokens: null, time: null, steps: null };

type Start = { readonly id?: string; readonly labels?: readonly string[]; readonly until?: unknown };

export function replayStart(player: Player, { id, labels, until }: Start): void {
  const { today, recording } = player;
  const { run, log, started, limits, isTracked } = recording;
  const migration = log.find((entry) => entry.type === 'run.upgraded' && entry.migrated);
  if (migration?.type === 'run.upgraded')
    throw undecided(
      migration.states.join(', '),
      'It was migrated, so no one version of the code took it all the way.',
    );
  const input = player.past.at(player.now, () => reparse(today.input, started.input));
  if (!input.ok) throw undecided('', `Its input is no longer valid: ${input.message}`);
  const steps = (until && limits ? limits : today.limits).steps;
  player.workflow = {
    ...player.workflow,
    limits: { ...UNLIMITED, steps },
    ...(!until && { labels: undefined }),
  };
  // The first steps start at the run's turn.
  const admitted = log.find(({ type }) => type === 'run.admitted' || type.startsWith('step.'));
  if (today.concurrency && !admitted && log.at(-1)?.type !== 'run.started')
    player.doubt = 'It had no turn, so none of its steps ran.';
  const { offline, batch, by } = started;
  const start = {
    id: id ?? run.id,
    input: input.value,
    offline,
    batch,
    by,
    labels,
    tenant: run.tenant ?? undefined,
  };
  const now = admitted?.type === 'run.admitted' ? Date.parse(admitted.at) : undefined;
  player.apply({ type: 'start', ...start, untracked: !isTracked && !until }, undefined, now);
}

/** `catchUp` is called before any input. */
export function replayOutside(player: Player, entry: Entry, catchUp: () => void): void {
  switch (entry.type) {
    case 'event.received':
      catchUp();
      return replayEvent(player, entry);
    case 'run.cancelled':
      if (lacksTurnSinceRetry(player)) player.doubt ??= 'It was cancelled while it waited for its turn.';
      // What is due is applied before the input that finds it so, and the run does not end between the two.
      if (player.ahead.first?.type === 'run.ended' && player.recording.log[entry.seq - 2]?.at === entry.at)
        player.doubt ??= 'It was cancelled in the very change in which it came to its end.';
      if (player.ahead.first?.type === 'run.ended' && player.run.batch)
        player.doubt ??= 'It may have been cancelled after it had stopped, while it collected its batch.';
      catchUp();
      return replayCancel(player, entry);
    case 'run.retried':
      catchUp();
      if (player.run.batch) player.doubt ??= 'One retry of a run with batches covers several failures.';
      else if (lacksTurnSinceRetry(player))
        player.doubt ??= 'It was retried, and has not had its turn since.';
      return player.apply({ type: 'retry', by: entry.by, budget: stepsSetBy(player, entry) });
    case 'run.admitted':
      // After a retry, timers keep their times.
      return player.run.retriedAt === undefined ? player.apply({ type: 'admitted' }) : undefined;
    case 'run.upgraded': {
      const { log, charts } = player.recording;
      player.chart =
        charts[log.filter(({ type, seq }) => type === 'run.upgraded' && seq <= entry.seq).length];
      return;
    }
    case 'run.forked':
      return replayFork(player, entry);
    case 'effect.late':
      return replayLate(player, entry);
    case 'effect.settled':
      return entry.applied ? undefined : replayNotApplied(player, entry);
    default:
  }
}

/** A retry that left the limit as it was leaves today's. The log does not have the limit with which a fork began. */
function stepsSetBy({ recording }: Player, { seq, limits: { steps } }: Of<'run.retried'>): Budget {
  const last = recording.log.findLast(
    (each) => each.seq < seq && (each.type === 'run.retried' || each.type === 'run.forked'),
  );
  const before = last ? (last.type === 'run.retried' ? last.limits : undefined) : recording.limits;
  return before?.steps === steps ? {} : { steps: steps ?? Infinity };
}

/** Whether the run has been retried by this entry, and then had no turn before a cancel or the log's end. */
function lacksTurnSinceRetry({ today, recording: { log }, entry }: Player): boolean {
  if (!today.concurrency) return false;
  const since = log.findLastIndex(({ seq, type }) => seq <= entry.seq && type === 'run.retried');
  const next = log.slice(since + 1).find(({ type }) => type === 'run.admitted' || type === 'run.cancelled');
  return since >= 0 && next?.type !== 'run.admitted';
}

function replayEvent(player: Player, { event, by }: Of<'event.received'>): void {
  const { type, ...payload } = isRecord(event) ? event : {};
  if (typeof type !== 'string') throw undecided(player.state, 'An event in its log has no type.');
  const parsed = player.past.at(player.now, () => reparse(own(player.today.events ?? {}, type), payload));
  if (!parsed.ok) throw undecided(player.state, `Its event "${type}" is no longer valid: ${parsed.message}`);
  const refusal = player.offer({
    type: 'event',
    event: { ...(isRecord(parsed.value) && parsed.value), type },
    by,
  });
  if (refusal) throw changed(player.state, 'path', `takes ${type}`, `refuses ${type}`);
}

/** A run that was stopped or stranded could not undo its work, and the log does not say when the budget stopped one. */
function replayCancel(player: Player, { seq, at, force, reason, by }: Of<'run.cancelled'>): void {
  const { log } = player.recording;
  const next = log[seq];
  const compensated = next?.type === 'transition' && next.event === 'keelson.cancel';
  const lastDeploy = log.findLast(
    (each) => each.seq < seq && (each.type === 'run.stranded' || each.type === 'run.upgraded'),
  );
  const mayBePaused =
    lastDeploy?.type === 'run.stranded' || player.run.batch || player.startedEffects().length > 0;
  const hadHandler =
    player.chart?.get('')?.chart.transitions.some(({ trigger }) => equal(trigger, CANCEL)) ?? true;
  const wasPaused = !compensated && mayBePaused && (hadHandler || lastDeploy?.type === 'run.stranded');
  const [start] = log;
  const mayBeOutOfTime =
    start?.type === 'run.started' &&
    Date.parse(at) - Date.parse(start.at) >= ((start.limits ?? player.today.limits).time ?? Infinity);
  if (!compensated && !force && hadHandler && mayBeOutOfTime && usesTime(player.run))
    player.doubt ??= 'The log does not say whether it had run out of time when it was cancelled.';
  player.apply({ type: 'cancel', force: force || wasPaused, reason, by });
}

const CANCEL = { type: 'event', event: 'keelson.cancel' };

function replayFork(player: Player, { from, begins, replaced, repeatEffects, by }: Of<'run.forked'>): void {
  const first = player.recording.invocations.get(begins);
  if (!first) throw undecided(from.state, 'It is a fork that has not begun its first step.');
  player.requireCaughtUp();
  if (!player.run.stopped?.awaitsTurn) throw changed(from.state, 'path', `starts ${first.step}`, 'stays');
  const output = replaced && { value: lastOf(first, 'step.finished')?.output };
  player.apply({ type: 'fork', past: { run: player.run, log: [] }, from, output, repeatEffects, by });
}

/** The end of a run that today's code has not ended: by a limit that is not counted again, if that was its error. */
export function replayStop(player: Player): void {
  const error = player.nextEnd?.error;
  if (!error || player.run.stopped || player.ahead.first) return;
  const isCounted = !isRecord(error.details) || error.details.limit === 'steps';
  const { state, item, ...failure } = error;
  if (error.code === 'state_too_large') player.apply({ type: 'halt', failure });
  else if (error.code === 'budget_exceeded' && !isCounted)
    player.apply({ type: 'halt', failure, suspends: { state, item } });
}

/** In a stopped run, it is the result that the run waited for. Otherwise it is that of an attempt that was given up. */
function replayLate(player: Player, entry: Of<'effect.late'>): void {
  const before = player.paired(entry.invocation);
  const others = before?.recorded.entries.filter(
    ({ seq }) => seq > entry.seq && seq < (player.nextEnd?.seq ?? Infinity),
  );
  const isLast = others?.every(({ type }) => type === 'step.stopped');
  if (!before?.task || before.task.result || !isLast) return;
  replayStop(player);
  const paired = player.paired(entry.invocation);
  if (!player.run.stopped && player.nextEnd?.error?.code === 'cancelled')
    player.doubt ??= 'The log does not say whether the run had been stopped when an effect gave its result.';
  if (!player.run.stopped || !paired?.task || paired.task.status === 'held') return;
  if (player.recording.log.some(({ seq, type }) => seq > entry.seq && type === 'run.retried'))
    player.doubt ??=
      'An effect ended while the run was stopped, and the order of what followed is not recorded.';
  player.apply({ type: 'result', task: paired.task.id, result: recordedResult(player, paired, entry) });
}

/** It matters if the effect is no longer wanted, or its run is stopped. Otherwise its next attempt gives the result. */
function replayNotApplied(player: Player, { invocation, by }: Of<'effect.settled'>): void {
  const { task, running } = player.paired(invocation) ?? {};
  if (
    !task ||
    task.status === 'held' ||
    !(running?.abandoned || player.run.stopped || task.status === 'uncertain')
  )
    return;
  if (task.status !== 'uncertain') {
    const failure = { code: 'step_failed', message: 'It may or may not have been applied.' } as const;
    player.apply({
      type: 'result',
      task: task.id,
      result: { type: 'failure', failure, advice: { uncertain: true } },
    });
  }
  player.apply({ type: 'settle', id: waitId(player.run.id, task.id), applied: false, by });
}
