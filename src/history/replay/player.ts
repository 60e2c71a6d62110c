import { invokeAt, type States } from '../../core/chart-states.ts';
import type { ChartStep } from '../../core/chart.ts';
import type { KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Step } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import { advance } from '../../kernel/advance.ts';
import type { Change, Env, Input, Refusal } from '../../kernel/input.ts';
import { stepOf } from '../../kernel/lookup.ts';
import type { Invocation as Running, RunState, Task } from '../../kernel/state.ts';
import type { Invocation } from '../invocations.ts';
import { changed, type Divergence, undecided } from './divergence.ts';
import { Ahead, describe, type Milestone, Milestones, placeKey, stateOf } from './milestones.ts';
import type { Past } from './past.ts';
import type { Recording } from './recording.ts';
import { withRecordedSteps } from './stand-ins.ts';

const NONE: readonly number[] = [];

/** A recorded invocation that today's code has under way too. */
export type Paired = {
  readonly recorded: Invocation;
  readonly running: Running;
  /** Today's step, and the one in the run's own chart. Both are the fallback, once it has taken over. */
  readonly step: Step;
  readonly earlier: ChartStep | undefined;
  readonly task: Task | undefined;
};

/** The run that a replay builds on the kernel, and how it corresponds to the recorded one. */
export class Player {
  readonly today: Workflow;
  readonly recording: Recording;
  readonly past: Past;
  /** Today's workflow, with steps that wait for their recorded results. */
  workflow: Workflow;
  readonly log: Entry[] = [];
  readonly ahead = new Ahead();
  /** The recorded entry that is being followed, and its time. */
  entry: Entry;
  now: number;
  /** The recorded run's chart at that entry. */
  chart: States | undefined;
  /** Why a difference from here on may be the replay's doing, and not the code's. */
  doubt: string | undefined;
  #run: RunState | undefined;
  readonly #milestones = new Milestones();
  /** Invocations' ids, from the recorded to the replayed and back. */
  readonly #replayed = new Map<number, number>();
  readonly #recorded = new Map<number, number>();
  readonly #ends: readonly Entry[];
  readonly #pausesAt: Env['pausesAt'];

  /** It pauses before each of the recorded invocations in `pauses`. */
  constructor(today: Workflow, recording: Recording, past: Past, pauses: readonly Invocation[]) {
    this.today = today;
    this.recording = recording;
    this.past = past;
    this.workflow = withRecordedSteps(today);
    this.entry = recording.started;
    this.now = Date.parse(this.entry.at);
    this.chart = recording.charts[0];
    this.#ends = recording.log.filter(({ type }) => type === 'run.ended');
    this.#pausesAt = pauses.length > 0 ? pausing(recording.invocations.all, pauses) : undefined;
  }

  get run(): RunState {
    if (!this.#run) throw new TypeError('The replay has not started.');
    return this.#run;
  }

  get state(): string {
    return this.#milestones.state;
  }

  moveTo(entry: Entry): void {
    if (entry.at !== this.entry.at) this.now = Date.parse(entry.at);
    this.entry = entry;
  }

  /** The recorded run's next end, from this entry on. */
  get nextEnd(): Extract<Entry, { type: 'run.ended' }> | undefined {
    const next = this.#ends.find(({ seq }) => seq >= this.entry.seq);
    return next?.type === 'run.ended' ? next : undefined;
  }

  /** What the kernel would do with an input. No timer fires but those named. */
  preview(input: Input, timers = NONE, now = this.now): Change | Refusal {
    const env = { now, prices: {}, timers, started: this.startedEffects(), pausesAt: this.#pausesAt };
    return this.past.at(Math.min(now, this.now), () => advance(this.workflow, this.#run, input, env));
  }

  accept({ run, log }: Change): void {
    this.#run = run;
    for (const entry of log) {
      this.log.push(entry);
      const milestone = this.#milestones.of(entry);
      if (milestone) this.ahead.add(milestone);
    }
  }

  /** Gives the kernel's refusal, if any. */
  offer(input: Input, timers?: readonly number[], now?: number): KeelsonError | undefined {
    const change = this.preview(input, timers, now);
    if ('refused' in change) return change.refused;
    this.accept(change);
    return undefined;
  }

  apply(input: Input, timers?: readonly number[], now?: number): void {
    const refusal = this.offer(input, timers, now);
    if (refusal) throw undecided(this.state, refusal.message);
  }

  pair(recorded: number, replayed: number): void {
    this.#replayed.set(recorded, replayed);
    this.#recorded.set(replayed, recorded);
  }

  paired(id: number): Paired | undefined {
    const recorded = this.recording.invocations.get(id);
    const running = this.run.invocations[this.#replayed.get(id) ?? 0];
    if (!recorded || !running) return undefined;
    const task = this.run.tasks[running.tasks[0] ?? 0];
    return { recorded, running, step: stepOf(this.today, running), earlier: this.earlierStep(running), task };
  }

  earlierStep(running: Running): ChartStep | undefined {
    const invoked = this.chart && invokeAt(this.chart, running)?.step;
    return running.within.reduce(
      (step, way) => (way === 'each' ? step?.fanOut?.each : step?.fallback),
      invoked,
    );
  }

  /** The effects' tasks that had really begun. One that was still in line is dropped when it is no longer wanted. */
  startedEffects(): number[] {
    const started: number[] = [];
    for (const { id, effect, owner } of Object.values(this.#run?.tasks ?? {})) {
      if (!effect) continue;
      const { entries = [] } = this.recording.invocations.get(this.#recorded.get(owner) ?? 0) ?? {};
      const next = entries.find(({ seq, type }) => seq >= this.entry.seq && type !== 'step.started');
      const end = this.nextEnd?.seq ?? Infinity;
      if (next ? next.seq < end && next.type !== 'step.stopped' : end === Infinity) started.push(id);
    }
    return started;
  }

  /** Throws if today's code has done something that the run had not, when its next input came. */
  requireCaughtUp(): void {
    if (this.ahead.first) throw this.mismatch(undefined, this.ahead.first);
  }

  /** The run did one thing where today's code does another. Either may be nothing. */
  mismatch(recorded: Milestone | undefined, replayed: Milestone | undefined): Divergence {
    const state = stateOf(recorded) ?? stateOf(replayed) ?? this.state;
    const isElsewhere = recorded?.type === 'move' || recorded?.type === 'run.ended';
    if (replayed?.type === 'step.started' && !isElsewhere) {
      const running = this.run.invocations[replayed.invocation];
      const { effect, approval } = running ? stepOf(this.today, running).traits : {};
      if (running && !effect && !approval)
        return undecided(replayed.state, `"${replayed.step}" would run here, and has no recorded result.`);
    }
    return changed(state, 'path', describe(recorded), describe(replayed));
  }
}

/** Invocations are numbered anew in a replay, so each is known by how many came before it at its place. */
function pausing(all: readonly Invocation[], pauses: readonly Invocation[]): Env['pausesAt'] {
  const wanted = pauses.map((pause) => {
    const place = placeKey(pause);
    return { place, nth: all.filter((each) => each.id <= pause.id && placeKey(each) === place).length };
  });
  const seen = new Map(wanted.map(({ place }) => [place, new Set<number>()]));
  return (invocation) => {
    const place = placeKey(invocation);
    const ids = seen.get(place);
    if (!ids || ids.has(invocation.id)) return false;
    ids.add(invocation.id);
    return wanted.some((each) => each.place === place && each.nth === ids.size);
  };
}
