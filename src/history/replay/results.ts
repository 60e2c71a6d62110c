import type { ChartStep } from '../../core/chart.ts';
import type { Data } from '../../core/data.ts';
import type { Failure, FailureCode } from '../../core/failure.ts';
import { leafPaths } from '../../core/leaves.ts';
import type { Entry } from '../../core/log.ts';
import type { Ended } from '../../core/step.ts';
import { lastOf } from '../invocations.ts';
import { undecided } from './divergence.ts';
import type { StepEnd } from './milestones.ts';
import type { Paired, Player } from './player.ts';
import { reparse } from './stand-ins.ts';

/** The failures that the kernel gives before a step runs. */
const REFUSALS: readonly FailureCode[] = ['invalid_input', 'not_approved', 'not_seen', 'visit_limit'];

export type Outcome = StepEnd | Extract<Entry, { type: 'effect.late' }>;

export function failureIn(entry: Outcome): Failure | undefined {
  return entry.type === 'step.finished' ? undefined : entry.error;
}

export function isRefusal({ code }: Failure): boolean {
  return REFUSALS.includes(code);
}

/** A step's recorded result, as the kernel takes it. Throws if today's step could not have given it. */
export function recordedResult({ recording }: Player, { recorded, step }: Paired, entry: Outcome): Ended {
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
  const read = gate &&
    evidence &&
    recording.isTracked && { read: readPaths(recorded.input, evidence.unseen) };
  return { type: 'value', value: parsed.value, ...read };
}

/** The log has the model-written paths that a gate missed, without their first dot. */
function readPaths(input: Data, missed: readonly string[] | undefined): true | string[] {
  if (!missed) return true;
  const unread = new Set(missed);
  return leafPaths(input).filter((path) => !unread.has(path.replace(/^\./, '')));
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
  const limitsOf = ({ retries, model }: Pick<ChartStep, 'retries' | 'model'>): string =>
    [retries, model?.maxCalls, model?.patience].join();
  const hadTrouble = failures.length > 0 || recorded.calls > 1;
  if (hadTrouble && limitsOf(traits) !== limitsOf(earlier))
    return `The limits on the attempts of "${recorded.step}" have changed, and this visit needed more than one, or failed.`;
  return undefined;
}
