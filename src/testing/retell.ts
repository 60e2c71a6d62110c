import { type Data, equal } from '../core/data.ts';
import { formatDuration, parseDuration } from '../core/duration.ts';
import type { Failure } from '../core/failure.ts';
import type { Entry, StepPlace } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { placeLabel } from '../core/run.ts';
import { PERSON } from '../explore/moves/signers.ts';
import { sampleMessage } from '../explore/samples/outcomes.ts';
import { isContainer, isTimer, readLog } from '../history/invocations.ts';
import { literal } from './literal.ts';

/** A step's result, or a call on the test's handle, as source. `running` had started and had no result yet. */
export type Happening = { readonly running: readonly StepPlace[] } & (
  | { readonly step: StepPlace; readonly result: string }
  | { readonly call: string }
);

type Retold = {
  readonly happenings: readonly Happening[];
  /** The steps that started, approvals aside. */
  readonly names: ReadonlySet<string>;
  /** By approval, the stand-in for its `auto` rule on each invocation. */
  readonly autos: ReadonlyMap<string, ReadonlyMap<number, string>>;
  /** Some step never got a result. */
  readonly unfinished: boolean;
};

/** Failures that the kernel gives before a step runs. */
const KERNEL_CODES = ['invalid_input', 'not_approved', 'visit_limit'];

/** Reads out of a log what came to the run from its steps and from outside. */
export function retell(whole: readonly Entry[]): Retold {
  // A repeated decision changes nothing, and the time that it came at is not the run's.
  const log = whole.filter(({ type }) => type !== 'approval.repeated');
  const happenings: Happening[] = [];
  const names = new Set<string>();
  const autos = new Map<string, Map<number, string>>();
  const running = new Map<number, StepPlace>();
  const asked = new Map<number, Data>();
  let stopped = false;
  const call = (text: string): void => void happenings.push({ call: text, running: [...running.values()] });
  const end = (step: StepPlace, result: string | undefined, auto = result): void => {
    const rules = autos.get(step.step);
    if (rules?.get(step.invocation) === 'pending()') {
      if (auto) rules.set(step.invocation, auto);
      else rules.delete(step.invocation);
    }
    if (result && running.has(step.invocation))
      happenings.push({ step, result, running: [...running.values()] });
    running.delete(step.invocation);
    asked.delete(step.invocation);
  };
  const refusesAgain = !hasUnreadFields(log);
  // Where steps took time, as in a real run, the test's clock differs, and only "the next timer" is safe.
  const exact = log.every(
    (entry, index) => index === 0 || entry.at === log[index - 1]?.at || isTimer(log, index),
  );
  const reader = readLog(log);

  for (const [index, entry] of log.entries()) {
    const before = log[index - 1];
    if (before && needsTime(log, index)) call(`advance(${exact ? duration(before, entry) : ''})`);
    switch (entry.type) {
      case 'step.started': {
        const traits = reader.get(entry.invocation)?.traits ?? {};
        if (traits.gate === 'approval')
          memoize(autos, entry.step, () => new Map()).set(entry.invocation, 'pending()');
        else if (!isContainer({ traits })) {
          running.set(entry.invocation, entry);
          names.add(entry.step);
        }
        break;
      }
      case 'step.finished':
        end(entry, literal(entry.output), 'true');
        break;
      case 'step.failed':
        end(entry, entry.error.code === 'not_seen' && refusesAgain ? undefined : failure(entry.error));
        break;
      case 'effect.late':
        end(entry, entry.error ? failure(entry.error) : literal(entry.output));
        break;
      case 'step.stopped':
        stopped = running.delete(entry.invocation) || stopped;
        asked.delete(entry.invocation);
        break;
      case 'approval.requested':
        end(entry, 'false');
        asked.set(entry.invocation, entry.input);
        break;
      case 'approval.decided':
        call(decision(entry, asked));
        break;
      case 'approval.signed': {
        const request = log[index + 1];
        const value =
          entry.replacedBy && request?.type === 'approval.requested'
            ? request.input
            : asked.get(entry.invocation);
        call(decision({ ...entry, decision: 'approve', value }, asked));
        break;
      }
      case 'event.received':
        call(`send(${literal(entry.event)})`);
        break;
      case 'run.cancelled':
        call(entry.force ? 'cancel({ force: true })' : 'cancel()');
        break;
      default:
    }
  }
  return { happenings, names, autos, unfinished: stopped || running.size > 0 };
}

/** Whether a gate left a model's value unread. Its stand-in would not: a stand-in counts as reading all that it is given. */
export function hasUnreadFields(log: readonly Entry[]): boolean {
  return log.some((entry) => entry.type === 'evidence' && entry.unseen !== undefined);
}

/** Undefined for a failure that the kernel gave before the step could run, and will give again. */
function failure({ code, message, details }: Failure): string | undefined {
  if (message === sampleMessage(code)) return `fails(${literal(code)})`;
  if (KERNEL_CODES.includes(code)) return undefined;
  return `fails(${[code, message, ...(details === undefined ? [] : [details])].map(literal).join(', ')})`;
}

/** Timers that were due together fire on one `advance`, but one that they set needs its own, even with no delay. */
function needsTime(log: readonly Entry[], index: number): boolean {
  const entry = log[index];
  if (entry?.at !== log[index - 1]?.at) return isTimer(log, index);
  return entry?.type === 'transition' && entry.event.startsWith('xstate.after.0.');
}

function duration(from: Entry, to: Entry): string {
  const ms = Date.parse(to.at) - Date.parse(from.at);
  return literal(parseDuration(formatDuration(ms)) === ms ? formatDuration(ms) : ms);
}

function decision(
  entry: Omit<Extract<Entry, { type: 'approval.decided' }>, 'type'>,
  asked: ReadonlyMap<number, Data>,
): string {
  const { by, roles, comment, value, invocation } = entry;
  const options = literal({
    at: asked.size > 1 ? placeLabel(entry) : undefined,
    by: by === PERSON ? undefined : by,
    roles,
    comment: comment ?? undefined,
    value: equal(value, asked.get(invocation)) ? undefined : value,
  });
  return `${entry.decision}(${options === '{}' ? '' : options})`;
}
