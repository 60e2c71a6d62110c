import type { Limits } from '../core/budget.ts';
import type { ChartStep } from '../core/chart.ts';
import { BATCH_FACTOR, type Prices, roundUsd, totalTokens } from '../core/cost.ts';
import { type Data, equal, isRecord, own, withOwnDates } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import { stepAt } from '../core/invokes.ts';
import type { StepPlace } from '../core/log.ts';
import type { Message } from '../core/model.ts';
import { toFailed } from '../core/step-error.ts';
import type { Deps, Ended, Step, StepContext } from '../core/step.ts';
import { worstCase } from '../cost/worst-case.ts';
import { type Invocation, isContainer } from './invocations.ts';
import { ASKS, AUTOMATIC } from './replay/decisions.ts';
import { listen } from './replay/ambient.ts';
import { changed, RANDOM, undecided } from './replay/divergence.ts';
import type { StepEnd } from './replay/milestones.ts';
import type { Paired, Player } from './replay/player.ts';
import type { Examiner, Results } from './replay/replay.ts';
import { failureIn, limitsMatter } from './replay/results.ts';
import { changedConversation, changedSetting, firstCall } from './requests.ts';

/** How long a prompt or an `auto` rule may take. */
const TIMEOUT = 30_000;

/** What a live step's functions are told: the recorded run, at the recorded time. */
export type Whose = Pick<StepContext, 'now' | 'runId' | 'tenant' | 'startedBy' | 'idempotencyKey'>;

export type Examining = {
  readonly deps: Deps;
  readonly prices: Prices;
  readonly live: ReadonlySet<string>;
  /** Runs a step on an input that its schema has parsed. Gives the reason, if it could not. */
  runLive(step: Step, input: Data, whose: Whose, offline: boolean): Promise<Results | string>;
  /** Hears of users' code that was not run, because its recorded result was used. */
  skipped(invocation: Invocation, kind: string): void;
};

/** Holds one replay to today's prompts, `auto` rules and limits. */
export class RunExaminer implements Examiner {
  readonly #options: Examining;
  /** Shared by the replays of one run, so that a live step is paid for once. */
  readonly #liveResults: Map<number, Results>;
  readonly #used = { usd: 0, tokens: 0, modelCalls: 0, time: 0 };
  readonly #messages = new Map<number, readonly Message[]>();
  /** The recorded run's limits so far, and today's. A limit that a retry has set is in both. */
  #limits: { readonly earlier: Limits; readonly today: Limits } | undefined;

  constructor(options: Examining, liveResults: Map<number, Results>) {
    this.#options = options;
    this.#liveResults = liveResults;
  }

  before(player: Player): void {
    const { entry, past, today, recording } = player;
    if (past.drewRandom) throw undecided(player.state, RANDOM);
    this.#limits ??= recording.limits && { earlier: recording.limits, today: today.limits };
    if (entry.type === 'run.retried') this.#takeRetry(entry.limits);
    if (entry.type === 'step.started' && !recording.isTracked && needsReads(player, entry))
      throw undecided(
        entry.state,
        `"${entry.step}" has requireSeen, and the first release did not log what gates read.`,
      );
    const limits = this.#limits;
    if (!limits || equal(limits.earlier, limits.today)) return;
    const error = entry.type === 'run.ended' ? entry.error : null;
    const limit = error?.code === 'budget_exceeded' && isRecord(error.details) && error.details.limit;
    const name = (['usd', 'tokens', 'modelCalls', 'time'] as const).find((each) => each === limit);
    if (error && name && limits.earlier[name] !== limits.today[name])
      throw undecided(error.state, `It ran out of budget.${name}, which has changed.`);
    this.#holdToBudget(player, limits.earlier, limits.today);
  }

  #takeRetry(limits: Limits): void {
    if (!this.#limits) return;
    const { earlier, today } = this.#limits;
    const set = Object.entries(limits).filter(([name, limit]) => limit !== own(earlier, name));
    this.#limits = { earlier: limits, today: { ...today, ...Object.fromEntries(set) } };
  }

  /** Counts the recorded calls against each limit that is lower today. */
  #holdToBudget({ entry, recording }: Player, earlier: Limits, limits: Limits): void {
    const used = this.#used;
    const exceeds = (name: keyof typeof used, more: number): boolean => {
      const limit = limits[name] ?? Infinity;
      return limit < (earlier[name] ?? Infinity) && roundUsd(used[name] + more) > limit;
    };
    if (entry.type === 'model.called') {
      const messages = [
        ...(('system' in entry ? [] : this.#messages.get(entry.invocation)) ?? []),
        ...entry.messages,
      ];
      this.#messages.set(entry.invocation, messages);
      const { usd = 0, tokens } = worstCase(
        { ...entry, schema: undefined, messages },
        this.#options.prices,
        entry.batch ? BATCH_FACTOR : 1,
      );
      const reserved = { usd, tokens: totalTokens(tokens), modelCalls: 1 };
      const name = (['usd', 'tokens', 'modelCalls'] as const).find((each) => exceeds(each, reserved[each]));
      if (name) throw changed(entry.state, 'outcome', 'goes on', `stops at budget.${name}`);
      used.modelCalls++;
    } else if (entry.type === 'model.answered' || entry.type === 'model.failed') {
      used.usd += entry.usd;
      used.tokens += totalTokens(entry.tokens);
    } else if (entry.type === 'step.finished' || entry.type === 'step.failed') {
      const invocation = recording.invocations.get(entry.invocation);
      if (!invocation || isContainer(invocation) || invocation.traits.gate === 'approval') return;
      // Steps may have overlapped, so this is only a bound.
      if (exceeds('time', entry.ms))
        throw undecided(entry.state, 'It may run out of budget.time, which is lower now.');
      used.time += entry.ms;
    }
  }

  isLive(invocation: Invocation): boolean {
    return this.#options.live.has(invocation.step) && !isContainer(invocation);
  }

  async runLive(player: Player, { recorded, running, step }: Paired): Promise<Results> {
    const { seq } = player.entry;
    const results =
      this.#liveResults.get(seq) ??
      (await this.#options.runLive(step, running.input, whose(player, recorded), player.run.offline));
    if (typeof results === 'string') throw undecided(recorded.state, results);
    this.#liveResults.set(seq, results);
    return results;
  }

  checkReuse(player: Player, paired: Paired, entry: StepEnd): Promise<void> | undefined {
    const { recorded, running, step, earlier } = paired;
    if (!earlier)
      throw undecided(
        recorded.state,
        `The chart that it ran under is no longer stored, or lacks "${recorded.step}".`,
      );
    const why = limitsMatter(paired, earlier, entry) ?? changedOnceKey(paired, earlier, entry);
    if (why) throw undecided(recorded.state, why);
    const { model, effect, approval } = step.traits;
    if (effect || isContainer(step) || (approval && failureIn(entry)?.code !== 'step_failed'))
      return undefined;
    const { offline } = player.run;
    const lacksSchema = !player.recording.started.chart;
    if (!model || offline || model.loops || step.traits.finishes || lacksSchema)
      this.#options.skipped(recorded, running.kind);
    return model && !offline ? this.#checkRequest(player, paired, earlier, entry) : undefined;
  }

  async #checkRequest(player: Player, paired: Paired, earlier: ChartStep, end: StepEnd): Promise<void> {
    const { recorded } = paired;
    const differs = (what: string): Error =>
      undecided(
        recorded.state,
        `The ${what} of "${recorded.step}" has changed. --live ${recorded.step} asks the model again.`,
      );
    const call = firstCall(recorded, end);
    const setting = changedSetting(paired, earlier, call);
    if (setting) throw differs(setting);

    const { drewRandom } = player.past;
    const prompt = await this.#call(player, paired, 'prompt', true).catch(toFailed);
    // A client that it calls may draw a request's id. If chance got into the prompt, that shows.
    player.past.drewRandom = drewRandom;
    const problem = `The prompt of "${recorded.step}" failed`;
    if (prompt.type === 'failure') {
      if (call) throw undecided(recorded.state, `${problem}: ${prompt.failure.message}`);
    } else if (call) {
      const part = changedConversation(paired, prompt, call, end);
      if (part) throw differs(part);
    } else if (failureIn(end)?.code === 'step_failed')
      throw undecided(recorded.state, `${problem} then and does not now, so it has no recorded answer.`);
  }

  async runAuto(player: Player, paired: Paired, recorded: boolean): Promise<boolean> {
    const { state, step } = paired.recorded;
    let asksWorld = false;
    const note = (): void => void (asksWorld = true);
    const before = listen({ now: (real) => (note(), real), random: note });
    let ended: Ended;
    try {
      ended = await this.#call(player, paired, 'auto', undefined, note);
    } catch (error) {
      throw undecided(state, `The auto rule of "${step}" failed: ${messageOf(error)}`);
    } finally {
      listen(before);
    }
    const approves = ended.type === 'value' && ended.value === true;
    if (player.past.drewRandom) throw undecided(state, RANDOM);
    if (approves === recorded || !asksWorld || !paired.earlier?.approval?.auto) return approves;
    const [then, now] = recorded ? [AUTOMATIC, ASKS] : [ASKS, AUTOMATIC];
    throw undecided(
      state,
      `Then: ${then}. Now: ${now}. But its auto rule reads deps, or the clock after an await, which may have said otherwise then.`,
    );
  }

  /** Calls one of a step's functions as the recorded run would have. */
  async #call(
    player: Player,
    { recorded, running, step }: Paired,
    name: string,
    args: Data,
    onDeps?: () => void,
  ): Promise<Ended> {
    const { deps } = this.#options;
    const controller = new AbortController();
    const ctx: StepContext = {
      ...whose(player, recorded),
      signal: controller.signal,
      get deps() {
        onDeps?.();
        return deps;
      },
    };
    const run = step.functions[name];
    if (!run) throw new TypeError(`"${recorded.step}" has no function ${name}.`);
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        controller.abort();
        reject(new Error(`It took over ${TIMEOUT / 1000} s.`));
      }, TIMEOUT);
    });
    try {
      return await Promise.race([
        player.past.at(recorded.startedAt, () => run(withOwnDates(running.input), args, ctx)),
        late,
      ]);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Whether a key is free depends on other runs, which a replay does not have. */
function changedOnceKey(
  { recorded, running }: Paired,
  { effect }: ChartStep,
  entry: StepEnd,
): string | undefined {
  const failure = failureIn(entry);
  const refused =
    failure?.code === 'already_applied' && isRecord(failure.details) ? failure.details.key : undefined;
  const key = entry.type === 'step.finished' ? entry.once : refused;
  const differs =
    key === undefined
      ? (effect?.once === undefined) !== (running.once === undefined)
      : key !== running.once?.key;
  return differs
    ? `The once key of "${recorded.step}" has changed, and whether it is free depends on other runs.`
    : undefined;
}

function needsReads({ today, recording }: Player, at: StepPlace): boolean {
  const isEarlierModel = ({ id, traits }: Invocation): boolean => id < at.invocation && traits.model === true;
  return (
    stepAt(today, at)?.traits.effect?.requireSeen !== undefined &&
    recording.invocations.all.some(isEarlierModel)
  );
}

function whose({ run, recording }: Player, { id, startedAt }: Invocation): Whose {
  const runId = recording.run.id;
  const { tenant, startedBy } = run;
  return { now: new Date(startedAt), runId, tenant, startedBy, idempotencyKey: `${runId}-${id}` };
}
