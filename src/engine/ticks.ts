import { isoTime } from '../core/clock.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { Schedule } from '../core/workflow.ts';

/** Computes the tick times of one cron schedule. */
export type Ticks = {
  /** The first tick after `time`, if there is one. */
  after(time: number): number | undefined;
};

/** A tick that is due. If it must not start a run, `skipped` says why. */
export type DueTick = { readonly at: number; readonly skipped?: string };

// A tick that is noticed later than this counts as missed.
const GRACE_MS = 60_000;

/** Throws `invalid_workflow` for a schedule that could not run. */
export async function loadTicks(workflow: string, schedule: Schedule): Promise<Ticks> {
  const { cron, timezone, overlap = 'skip', missed = 'once' } = schedule;
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_workflow', `Workflow "${workflow}": schedule.${problem}`);
  };
  if (!isTimezone(timezone)) {
    refuse(`timezone is ${JSON.stringify(timezone)}. Give an IANA name, such as 'Europe/Paris' or 'UTC'.`);
  }
  if (!['skip', 'allow'].includes(overlap)) refuse(`overlap is 'skip' or 'allow', not '${overlap}'.`);
  if (!['once', 'all', 'skip'].includes(missed))
    refuse(`missed is 'once', 'all' or 'skip', not '${missed}'.`);

  const { Cron } = await import('croner');
  try {
    // Croner would read text with a colon as the date of a single run.
    if (typeof cron !== 'string' || cron.includes(':')) throw new Error('it is not a pattern');
    const pattern = new Cron(cron, { timezone });
    const after = (time: number): number | undefined => pattern.nextRun(new Date(time))?.getTime();
    if (after(0) === undefined) throw new Error('no date matches it');
    return { after };
  } catch (error) {
    return refuse(
      `cron is ${JSON.stringify(cron)}: ${messageOf(error).replace(/\.$/, '')}. For weekdays at 7:30, write '30 7 * * 1-5'.`,
    );
  }
}

function isTimezone(timeZone: unknown): boolean {
  try {
    return typeof timeZone === 'string' && Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

export function upcoming(ticks: Ticks, time: number, count: number): number[] {
  const next = count > 0 ? ticks.after(time) : undefined;
  return next === undefined ? [] : [next, ...upcoming(ticks, next, count - 1)];
}

/** The next tick to process, given that all those up to `handled` are done. */
export function dueTick(ticks: Ticks, schedule: Schedule, handled: number, now: number): DueTick | undefined {
  const first = ticks.after(handled);
  if (first === undefined || first > now) return undefined;
  if (schedule.missed === 'all') return { at: first };
  const last = lastTick(ticks, first, now);
  if (last > first) {
    // One entry stands for the whole gap, however many ticks were in it.
    const at = lastTick(ticks, first, last - 1);
    return { at, skipped: at === first ? 'missed' : `missed, with every tick since ${isoTime(first)}` };
  }
  return schedule.missed === 'skip' && now - last > GRACE_MS ? { at: last, skipped: 'missed' } : { at: last };
}

/** A binary search, because a tick each second for a month is too many to iterate over. */
function lastTick(ticks: Ticks, first: number, until: number): number {
  let [found, end] = [first, until];
  while ((ticks.after(found) ?? Infinity) <= end) {
    const middle = Math.floor((found + end) / 2);
    const next = ticks.after(middle) ?? Infinity;
    if (next <= end) found = next;
    else end = middle;
  }
  return found;
}

/** The idempotency key of a tick's run, so that each tick starts at most one. */
export function tickKey(at: number): string {
  return `schedule@${isoTime(at)}`;
}
