import type { ChartStep } from '../../core/chart.ts';
import { equal } from '../../core/data.ts';
import type { Failure } from '../../core/failure.ts';
import type { Entry } from '../../core/log.ts';
import { reparse } from '../../core/reparse.ts';
import type { Ended } from '../../core/step.ts';
import { lastOf } from '../invocations.ts';
import { undecided } from './divergence.ts';
import type { StepEnd } from './milestones.ts';
import type { Paired, Player } from './player.ts';

type ResultEntry = StepEnd | Extract<Entry, { type: 'effect.late' }>;

export function failureIn(entry: ResultEntry): Failure | undefined {
  return entry.type === 'step.finished' ? undefined : entry.error;
}

/** A step's recorded result, as the kernel takes it. Throws if today's step could not have given it. */
export function recordedResult(
  player: Player,
  { recorded, running, step }: Paired,
  entry: ResultEntry,
): Ended {
  const failure = failureIn(entry);
  if (failure) return { type: 'failure', failure, advice: { retry: false } };
  const { output, gate, model } = step.traits;
  const evidence = lastOf(recorded, 'evidence');
  if (model && model.until !== (evidence?.kind === 'until')) {
    const change = model.until ? 'has an until, which it did not pass then' : 'no longer has its until';
    throw undecided(recorded.state, `"${recorded.step}" ${change}.`);
  }
  const parsed = reparse(output, 'output' in entry ? entry.output : undefined);
  if (!parsed.ok)
    throw undecided(
      recorded.state,
      `The recorded output of "${recorded.step}" is no longer valid: ${parsed.message}`,
    );
  // A check is watched only while a model's value is in its input. What is not known to be read is unseen.
  if (gate && evidence && !evidence.read && running.taint)
    player.doubt ??= `The log does not say what "${recorded.step}" read, and a model now writes some of that.`;
  return { type: 'value', value: parsed.value, read: evidence?.read };
}

/** Why today's `timeout` or `retries` might have ended this step otherwise, if they might. */
export function limitsMatter(
  { recorded, step: { traits } }: Paired,
  earlier: ChartStep,
  entry: StepEnd,
): string | undefined {
  const failures = recorded.entries.flatMap((each) => ('error' in each && each.error) || []);
  if (traits.timeout !== earlier.timeout) {
    const ms = 'ms' in entry ? entry.ms : Date.parse(entry.at) - recorded.startedAt;
    if (ms >= (traits.timeout ?? Infinity) || failures.some(({ code }) => code === 'step_timeout'))
      return `The timeout of "${recorded.step}" has changed, and this visit ran into the old or the new one.`;
  }
  const limitsOf = ({ retries, model }: Pick<ChartStep, 'retries' | 'model'>): number[] => [
    retries,
    model?.maxCalls ?? 0,
    model?.patience ?? 0,
  ];
  const [then, now] = [limitsOf(earlier), limitsOf(traits)];
  // More attempts cannot undo a success.
  const matters = failureIn(entry)
    ? !equal(then, now)
    : (failures.length > 0 || recorded.calls > 1) && now.some((limit, index) => limit < (then[index] ?? 0));
  return matters
    ? `The limits on the attempts of "${recorded.step}" have changed, and this visit may have met them.`
    : undefined;
}
