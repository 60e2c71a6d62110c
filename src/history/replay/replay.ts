import type { Changed, Undecided } from '../../core/backtest.ts';
import { equal, isRecord } from '../../core/data.ts';
import { REFUSALS } from '../../core/failure.ts';
import type { Entry } from '../../core/log.ts';
import { type Ended, succeeded } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { RunState } from '../../kernel/state.ts';
import { differences } from '../differences.ts';
import { type Invocation, type InvocationEntry, isContainer, isTimer, lastOf } from '../invocations.ts';
import { intercepting } from './ambient.ts';
import { ASKS, AUTOMATIC, replayDecision } from './decisions.ts';
import { changed, Divergence, RANDOM, undecided } from './divergence.ts';
import { describe, type Milestone, Milestones, type StepEnd } from './milestones.ts';
import { replayOutside, replayStart, replayStop } from './outside.ts';
import { Past } from './past.ts';
import { type Paired, Player } from './player.ts';
import type { Recording } from './recording.ts';
import { failureIn, recordedResult } from './results.ts';
import { dueAt, fireOverdue, requireDue, timerFor } from './timers.ts';

/** A step's results in order: the failure of each that fell back, and then the last one's. */
export type Results = { readonly each: readonly Ended[]; readonly models: readonly string[] };

/** What a backtest does beyond following the log. Each method may throw a `Divergence`. */
export interface Examiner {
  /** Called before each entry is followed. */
  before(player: Player): void;
  /** Whether this step is run again, so that its input may differ. */
  isLive(invocation: Invocation): boolean;
  runLive(player: Player, paired: Paired): Promise<Results>;
  /** Throws unless today's step would be asked what the recorded one was. */
  checkReuse(player: Player, paired: Paired, entry: StepEnd): Promise<void> | undefined;
  /** What today's `auto` rule says. */
  runAuto(player: Player, paired: Paired, recorded: boolean): Promise<boolean>;
}

type ReplayOptions = {
  /** Without one, results, rules and timers are all taken from the log. */
  readonly examiner?: () => Examiner;
  /** Stops just before this invocation starts. */
  readonly until?: Invocation;
  /** The id and the labels of the run that is built. */
  readonly id?: string;
  readonly labels?: readonly string[];
};

type Found = { readonly run: RunState; readonly log: readonly Entry[] } | Changed | Undecided;

/**
 * Takes a stored run through today's code, on the kernel. For each entry of the log in turn: if today's code has not
 * produced it, it was a cause, and is given as an input. Gives the run that was built, or where the two part.
 */
export function replay(workflow: Workflow, recording: Recording, options: ReplayOptions): Promise<Found> {
  const attempt = (past: Past): Promise<Found> => replayOnce(workflow, recording, options, past);
  return intercepting(async () => {
    let past = new Past();
    let found = await attempt(past);
    if (past.hasTolerated) {
      // A number or a time that is close to the recorded one is the clock's only if it moves with the clock.
      const drifted = new Past(1);
      await attempt(drifted);
      const exact = past.unmovedIn(drifted);
      if (exact.size > 0) found = await attempt((past = new Past(0, exact)));
    }
    if (!('kind' in found) || !options.examiner) return found;
    // A difference that comes from the code shows again, and one from chance or the exact time does not.
    for (const drift of [1, -1] as const) {
      const drifted = new Past(drift, past.exact);
      const again = await attempt(drifted);
      if (!('kind' in again) || !drifted.isSame(found, again))
        return { state: found.state, reason: 'Its code draws a random value, or depends on the exact time.' };
    }
    return found;
  });
}

async function replayOnce(
  workflow: Workflow,
  recording: Recording,
  options: ReplayOptions,
  past: Past,
): Promise<Found> {
  const { log, invocations } = recording;
  const { until } = options;
  const forks = log.flatMap((entry) => (entry.type === 'run.forked' && invocations.get(entry.begins)) || []);
  const player = new Player(workflow, recording, past, until ? [...forks, until] : forks);
  try {
    await new Follower(player, options).follow();
    return { run: player.run, log: player.log };
  } catch (error) {
    if (!(error instanceof Divergence)) throw error;
    const { found } = error;
    if (!('kind' in found)) return found;
    const reason = player.doubt ?? (past.drewRandom && RANDOM);
    return reason ? { state: found.state, reason } : found;
  }
}

class Follower {
  readonly #player: Player;
  readonly #options: ReplayOptions;
  #examiner: Examiner | undefined;
  readonly #milestones = new Milestones();

  constructor(player: Player, options: ReplayOptions) {
    this.#player = player;
    this.#options = options;
  }

  async follow(): Promise<void> {
    const player = this.#player;
    const { log } = player.recording;
    const { until } = this.#options;
    const examiner = this.#options.examiner?.();
    // What a fork took over is examined with its source.
    const own = log.findLast(({ type }) => type === 'run.forked')?.seq ?? 0;
    replayStart(player, this.#options);
    for (const [index, entry] of log.entries()) {
      player.moveTo(entry);
      this.#examiner = entry.seq > own ? examiner : undefined;
      this.#examiner?.before(player);
      const begins = entry.type === 'run.forked' ? entry.begins : 'invocation' in entry && entry.invocation;
      if (until && begins === until.id) return this.#requirePaused(until);
      const milestone = this.#milestones.of(entry);
      if (entry.type === 'transition') this.#transition(entry, isTimer(log, index));
      else if ('invocation' in entry) {
        const pending = this.#step(entry);
        if (pending) await pending;
      } else if (entry.type === 'run.ended') replayStop(player);
      else replayOutside(player, entry, () => this.#catchUp());
      if (milestone) this.#compare(milestone);
    }
    player.requireCaughtUp();
    if (examiner && player.past.drewRandom) throw undecided(player.state, RANDOM);
  }

  #requirePaused({ state, step }: Invocation): void {
    this.#player.requireCaughtUp();
    if (!this.#player.run.stopped?.awaitsTurn)
      throw changed(state, 'path', `starts ${step}`, describe(undefined));
  }

  /** Before an input: today's code must have done all that the run had, and no more. */
  #catchUp(timer?: Parameters<typeof fireOverdue>[1]): void {
    if (this.#examiner) fireOverdue(this.#player, timer);
    this.#player.requireCaughtUp();
  }

  #transition(entry: Extract<Entry, { type: 'transition' }>, isByTimer: boolean): void {
    const player = this.#player;
    const mayBeByTimer =
      !player.recording.started.chart && !entry.event.startsWith('xstate.') && !player.ahead.first;
    const timer = isByTimer || mayBeByTimer ? timerFor(player, entry) : undefined;
    if (!timer || (!isByTimer && dueAt(timer) > player.now)) return;
    this.#catchUp(timer);
    if (this.#examiner) requireDue(player, timer, timer.slot);
    player.apply({ type: 'tick' }, [timer.id]);
  }

  #step(entry: InvocationEntry): Promise<void> | undefined {
    const player = this.#player;
    switch (entry.type) {
      case 'step.finished':
      case 'step.failed':
      case 'step.fallback':
        return player.ahead.has(entry) ? undefined : this.#end(entry);
      case 'approval.requested':
        return this.#askOrApprove(entry, false);
      case 'approval.signed':
      case 'approval.decided': {
        this.#catchUp();
        const paired = player.paired(entry.invocation);
        if (!paired) throw player.mismatch(undefined, undefined);
        replayDecision(player, paired, entry);
        return undefined;
      }
      case 'effect.late':
      case 'effect.settled':
        replayOutside(player, entry, () => this.#catchUp());
        return undefined;
      default:
        return undefined;
    }
  }

  /** Makes a step end as it did, or under today's code where that is asked for. */
  async #end(entry: StepEnd): Promise<void> {
    const player = this.#player;
    const paired = player.paired(entry.invocation);
    const failure = failureIn(entry);
    if (!paired) return;
    const { recorded, running, step, task } = paired;
    const isLive = this.#examiner?.isLive(recorded);
    if (isLive && entry.type === 'step.fallback') return;
    if (
      failure &&
      REFUSALS.includes(failure.code) &&
      task &&
      running.within.at(-1) !== 'fallback' &&
      !isLive
    ) {
      if (step.traits.effect) throw changed(entry.state, 'path', describe(entry), `starts ${entry.step}`);
      throw undecided(
        entry.state,
        `"${entry.step}" failed with ${failure.code}. It would now run, and has no recorded result.`,
      );
    }
    if (step.traits.approval && !failure) return this.#askOrApprove(entry, true);
    const expired = failure?.code === 'approval_expired' ? task : undefined;
    this.#catchUp(expired);
    if (this.#examiner && !isLive) await this.#examiner.checkReuse(player, paired, entry);
    if (expired) {
      if (this.#examiner) requireDue(player, expired, entry.state);
      player.apply({ type: 'tick' }, [expired.id]);
    } else if (task?.command.type !== 'function') {
      if (failure?.code === 'step_timeout') player.apply({ type: 'tick' }, [running.id]);
    } else if (isLive && this.#examiner) this.#give(entry, await this.#examiner.runLive(player, paired));
    else this.#give(entry, { each: [recordedResult(player, paired, entry)], models: recorded.models });
  }

  #give({ invocation }: StepEnd, { each, models }: Results): void {
    for (const result of each) {
      const task = this.#player.paired(invocation)?.task;
      if (task) this.#player.apply({ type: 'reused', task: task.id, result, models });
    }
  }

  /** The point at which an approval's rule had spoken, or there was none. */
  async #askOrApprove(entry: InvocationEntry, wasAutomatic: boolean): Promise<void> {
    const player = this.#player;
    if (wasAutomatic) this.#catchUp();
    const paired = player.paired(entry.invocation);
    if (!paired) return;
    const { task, recorded, running } = paired;
    const hasRule = task?.command.type === 'function';
    const isAutomatic =
      hasRule && ((await this.#examiner?.runAuto(player, paired, wasAutomatic)) ?? wasAutomatic);
    if (isAutomatic !== wasAutomatic)
      throw changed(entry.state, 'person', wasAutomatic ? AUTOMATIC : ASKS, isAutomatic ? AUTOMATIC : ASKS);
    if (!isAutomatic && !player.past.isSame(recorded.input, running.input))
      throw changed(entry.state, 'input', ...player.past.differing(recorded.input, running.input));
    if (hasRule) player.apply({ type: 'result', task: task.id, result: succeeded(isAutomatic) });
  }

  #compare(recorded: Milestone): void {
    const player = this.#player;
    const { ahead, past, recording } = player;
    const invocation = 'invocation' in recorded ? recording.invocations.get(recorded.invocation) : undefined;
    if (invocation && recorded.type !== 'step.started' && this.#examiner?.isLive(invocation)) {
      // It ends as today's code makes it. What follows from that is compared.
      while (recorded.type !== 'step.fallback' && ahead.take(recorded)?.type === 'step.fallback');
      return;
    }
    const replayed = ahead.take(recorded);
    if (!replayed) throw player.mismatch(recorded, ahead.first);
    if (recorded.type === 'step.started' && replayed.type === 'step.started' && invocation)
      return this.#compareStart(invocation, replayed);
    if (recorded.type === 'move' && replayed.type === 'move') {
      if (!equal(recorded.to, replayed.to)) throw player.mismatch(recorded, replayed);
    } else if (recorded.type === 'run.ended' && replayed.type === 'run.ended') {
      if (describe(recorded) !== describe(replayed))
        throw changed(player.state, 'outcome', describe(recorded), describe(replayed));
      if (!past.isSame(recorded.output, replayed.output))
        throw changed(player.state, 'output', ...past.differing(recorded.output, replayed.output));
    } else if (replayed.type === 'step.fallback' && recorded.type !== 'step.fallback') {
      throw undecided(
        replayed.state,
        `"${replayed.step}" would now fall back, and its fallback has no recorded result.`,
      );
    } else if (describe(recorded) !== describe(replayed)) throw player.mismatch(recorded, replayed);
  }

  #compareStart(recorded: Invocation, replayed: Extract<Entry, { type: 'step.started' }>): void {
    const player = this.#player;
    const { state, step, kind, input, traits } = recorded;
    player.pair(recorded.id, replayed.invocation);
    if (kind !== replayed.kind) {
      if (player.paired(recorded.id)?.step.traits.effect)
        throw changed(state, 'path', `${kind} ${step}`, `effect ${step}`);
      throw undecided(state, `"${step}" was a step of the kind ${kind}, and is now ${replayed.kind}.`);
    }
    const paired = traits.fanOut && player.paired(recorded.id);
    if (paired && paired.earlier?.fanOut?.concurrency !== paired.step.traits.fanOut?.concurrency)
      player.doubt ??= `The concurrency of "${step}" has changed, so its items would come in another order.`;
    if (player.past.isSame(input, replayed.input)) return;
    // A step that was refused has its input in the log as the chart gave it.
    if (
      lastOf(recorded, 'step.failed')?.error.code === 'invalid_input' ||
      !player.paired(recorded.id)?.running.admitted
    )
      return;
    if (traits.effect) throw changed(state, 'input', ...player.past.differing(input, replayed.input));
    if (isContainer(recorded) || traits.gate === 'approval' || this.#examiner?.isLive(recorded)) return;
    const path = differences(...player.past.differing(input, replayed.input))[0]?.path;
    const what = isRecord(input) && path ? `another ${path.replace(/\[\d+\]/g, '[]')}` : 'another input';
    throw undecided(state, `"${step}" would get ${what}, and has no recorded result for that.`);
  }
}
