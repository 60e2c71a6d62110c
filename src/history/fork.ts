import type { Changed, Undecided } from '../core/backtest.ts';
import { invokeAt, itemStep, type States, statesOf } from '../core/chart-states.ts';
import { type ChartStep, stepsIn } from '../core/chart.ts';
import type { Data } from '../core/data.ts';
import type { ForkOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { isRefusedEffect } from '../core/failure.ts';
import { invokesIn, stepAt } from '../core/invokes.ts';
import type { Entry } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { type ForkedFrom, placeLabel, REPEAT_OPTIONS } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Input } from '../kernel/input.ts';
import { statesAfter } from '../workflow/reach.ts';
import { type Invocation, lastOf } from './invocations.ts';
import type { Recording } from './replay/recording.ts';
import { replay } from './replay/replay.ts';
import { pickVisit, visitsTo } from './visits.ts';

/** `point` is the source's invocation at which the fork begins. */
type ForkPlan = { readonly point: Invocation; readonly input: Extract<Input, { type: 'fork' }> };

/** Builds the past of a fork, by replaying its source under today's code. `run` is the new run's identity. */
export async function planFork(
  workflow: Workflow,
  recording: Recording,
  { at, visit, output, repeatEffects, by }: ForkOptions,
  run: { readonly id: string; readonly labels?: readonly string[] },
): Promise<ForkPlan> {
  const { all } = recording.invocations;
  const asked = pickVisit(visitsTo(all, at), visit, at);
  const point = beforeApprovals(workflow, all, asked);
  const given = output === undefined ? undefined : { value: givenOutput(workflow, asked, point, output) };
  if (!repeatEffects) refuseAppliedEffects(workflow, recording, point, asked);

  const past = await replay(workflow, recording, { until: point, ...run });
  if (!('run' in past)) throw notForkable(recording.run.id, point, past);
  const { state, item } = point;
  const from: ForkedFrom = {
    runId: recording.run.id,
    state,
    ...(item && { item }),
    visit: visitsTo(all, placeLabel(point)).indexOf(point) + 1,
  };
  const log = past.log.map((entry) => withLimits(entry, workflow));
  const repeats = repeatEffects && { repeatEffects };
  return {
    point,
    input: { type: 'fork', past: { run: past.run, log }, from, output: given, by, ...repeats },
  };
}

/** A replay lifts most limits, and the fork's log should not say that it had none. */
function withLimits(entry: Entry, { limits }: Workflow): Entry {
  return 'limits' in entry && entry.limits
    ? { ...entry, limits: { ...limits, steps: entry.limits.steps } }
    : entry;
}

const startOf = ({ entries }: Invocation): number => entries[0]?.seq ?? 0;

function endOf({ entries, status }: Invocation): number {
  const end = entries.findLast(({ type }) => type === `step.${status}`);
  return end?.seq ?? Infinity;
}

/** The child that an invocation's state belongs to. Undefined in the run's own chart. */
function chartOf({ parent }: Invocation): Invocation | undefined {
  return parent && !parent.traits.child ? chartOf(parent) : parent;
}

function around(invocation: Invocation): Invocation[] {
  return invocation.parent ? [invocation, ...around(invocation.parent)] : [invocation];
}

/** A fork inherits no permission, so it begins at the earliest approval whose effect is still to come. */
function beforeApprovals(workflow: Workflow, all: readonly Invocation[], asked: Invocation): Invocation {
  const approvals = all.filter(({ traits, status }) => traits.gate === 'approval' && status === 'finished');
  if (approvals.length === 0) return asked;
  const states = statesOf(workflow.chart);
  const effects = invokesIn(workflow).flatMap(({ name, step }) =>
    stepsIn(step).some(({ traits }) => traits.effect) ? name : [],
  );
  const within = new Map<Invocation | undefined, Invocation[]>();
  for (const each of all) {
    if (each.parent?.traits.fanOut) continue;
    for (const outer of [undefined, ...around(each).slice(1)]) memoize(within, outer, () => []).push(each);
  }

  const isPending = (approval: Invocation, point: Invocation): boolean => {
    const [chart, approvedAt, pointAt] = [chartOf(approval), endOf(approval), startOf(point)];
    if (approvedAt > pointAt || (chart && endOf(chart) < pointAt)) return false;
    const hasRun = (name: string): boolean =>
      within
        .get(chart)
        ?.some((each) => each.step === name && startOf(each) > approvedAt && endOf(each) < pointAt) ?? false;
    const covers = stepAt(workflow, approval)?.traits.approval?.covers ?? [];
    // One that names no effects stands before whichever comes next.
    const unused =
      covers.length > 0 ? covers.filter((name) => !hasRun(name)) : effects.some(hasRun) ? [] : effects;
    const position = around(point).findLast((each) => chartOf(each) === chart);
    return unused.some((name) => !position || mayFollow(states, position.state, name));
  };
  let point = asked;
  for (let earlier: Invocation | undefined = asked; earlier;) {
    const from: Invocation = (point = earlier);
    earlier = approvals.find((approval) => isPending(approval, from));
  }
  return point;
}

/** Whether a step of this name is in the state, or may come after it. */
function mayFollow(states: States, path: string, name: string): boolean {
  const here = states.get(path);
  if (!here) return true;
  const has = (step: ChartStep): boolean =>
    step.name === name ||
    (itemStep(step).child?.states.some(({ invokes }) => invokes.some((each) => has(each.step))) ?? false);
  const later = [here.state, ...statesAfter(here.chart, here.state.path)];
  return later.some(({ invokes }) => invokes.some(({ step }) => has(step)));
}

function givenOutput(workflow: Workflow, asked: Invocation, point: Invocation, output: unknown): Data {
  const place = placeLabel(asked);
  const refuse = (why: string): KeelsonError =>
    new KeelsonError('invalid_request', `The output of ${place} cannot be given: ${why}`);
  const step = stepAt(workflow, asked);
  if (!step) throw refuse(`today's ${workflow.name} has no step "${asked.step}" there.`);
  if (stepsIn(step).some(({ traits }) => traits.gate ?? traits.model?.until))
    throw refuse('it is a gate, or holds one, and only a gate that runs is evidence.');
  if (stepsIn(step).some(({ traits }) => traits.effect))
    throw refuse('it is an effect, or holds one, and an output would say that it was applied.');
  if (asked.traits.fanOut) throw refuse(`it is a fan-out. Name one item, as in ${place}[0].`);
  if (point !== asked)
    throw refuse(
      `the fork must begin at the approval in ${placeLabel(point)}, since approvals are not inherited.`,
    );
  const parsed = parse(step.traits.output, output);
  if (parsed.ok) return parsed.value;
  const details = { issues: parsed.issues };
  throw new KeelsonError('invalid_input', `The output of ${place} is not valid: ${parsed.message}`, {
    details,
  });
}

/** Throws if the source has started an irreversible effect that the fork would come to again. */
export function refuseAppliedEffects(
  workflow: Workflow,
  { run, log, invocations, charts }: Recording,
  point: Invocation,
  asked = point,
): void {
  const isIrreversible = (effect: Invocation): boolean =>
    stepAt(workflow, effect)?.traits.effect?.irreversible === true ||
    charts.some((chart) => {
      const step = chart && invokeAt(chart, effect)?.step;
      return !chart || (step && itemStep(step).effect?.irreversible);
    });
  const forkedAt = log.findLast(({ type }) => type === 'run.forked')?.seq ?? 0;
  const started = invocations.all.filter(
    (each) =>
      each.traits.effect &&
      endOf(each) > startOf(point) &&
      mayHaveBegun(each, forkedAt) &&
      isIrreversible(each),
  );
  const first = started.find(({ status }) => status !== 'failed') ?? started[0];
  if (!first) return;
  const failure = first.status === 'failed' && lastOf(first, 'step.failed')?.error;
  const how = first.status === 'finished' ? 'applied' : 'started';
  const sentences = [
    point !== asked && `The fork would begin at the approval in ${placeLabel(point)}.`,
    `Run ${run.id} has ${how} "${first.step}" in ${placeLabel(first)}, which is irreversible.`,
    started.length > 1 && `It has started ${started.length} such effects after the fork's point.`,
    failure && `It failed with ${failure.code}, which does not prove that it was not applied.`,
    `A fork would do ${started.length > 1 ? 'them all' : 'it'} again, under a new idempotency key.`,
    `Fork at a later state or, if that is safe, let the fork repeat effects${REPEAT_OPTIONS}.`,
  ];
  const details = { runId: run.id, state: first.state };
  throw new KeelsonError('effect_applied', sentences.filter(Boolean).join(' '), { details });
}

/** False only if the kernel refused every attempt, or dropped it before it began. */
function mayHaveBegun(effect: Invocation, forkedAt: number): boolean {
  // What a fork took over shows how an effect ended, and not its attempts before that.
  const isWhole = startOf(effect) > forkedAt;
  const isClean = (entry: Entry): boolean =>
    entry.type === 'step.failed'
      ? isRefusedEffect(entry.error.code)
      : entry.type === 'step.started' ||
        entry.type === 'step.reused' ||
        (isWhole && entry.type === 'step.stopped');
  return effect.status === 'running' || !effect.entries.every(isClean);
}

function notForkable(id: string, point: Invocation, found: Changed | Undecided): KeelsonError {
  // Values stay out of it, because a caller may be allowed to fork a run and not to read it.
  const inWords = ({ kind, before, after }: Changed): string =>
    typeof before === 'string' && typeof after === 'string' && (kind === 'path' || kind === 'person')
      ? `Then: ${before}. Now: ${after}.`
      : `Its ${kind} would be another.`;
  const why = 'reason' in found ? found.reason : inWords(found);
  const where = found.state ? ` It parts from the run in ${found.state}.` : '';
  const message = `Today's code does not take run ${id} to ${placeLabel(point)}.${where} ${why} Fork at an earlier state, or start a new run.`;
  return new KeelsonError('not_forkable', message, { details: { state: found.state } });
}
