import type { ChartTransition } from '../../core/chart.ts';
import { equal } from '../../core/data.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Entry } from '../../core/log.ts';
import { scopeOf } from '../../kernel/lookup.ts';
import type { Task } from '../../kernel/state.ts';
import { undecided } from './divergence.ts';
import type { Player } from './player.ts';

/*
 * The log does not say exactly when a timer was due: a delay counts from its commit, and a stopped run's timers wait.
 * So a timer that is as it was fires where the log has it, and only one that may have changed goes by its own time.
 */

/** How late a timer may have been, if the chart cannot show that it is the same. */
const LATE = 60_000;

type Transition = Extract<Entry, { type: 'transition' }>;

/** Today's timer for a transition that one caused. With another delay, an `after` has another name. */
export function timerFor(player: Player, { event, scope, item, taken }: Transition): Task | undefined {
  const { tasks, frames } = player.run;
  const inChart = Object.values(tasks).filter(({ command, status }) => {
    const frame = command.type === 'delay' && status === 'active' ? frames[command.to] : undefined;
    return frame && scopeOf(frame.route) === scope && equal(frame.item, item);
  });
  const named = inChart.filter(
    ({ command }) => command.type === 'delay' && equal(Object(command.event).type, event),
  );
  if (named.length > 0 || !event.startsWith('xstate.after.')) return earliest(named);
  const isTaken = ({ id }: ChartTransition): boolean => id === taken[0];
  return earliest(
    inChart.filter(
      (task) => earlierAfters(player, task).some(isTaken) && sameAfters(player, task).length === 0,
    ),
  );
}

function earliest(tasks: readonly Task[]): Task | undefined {
  return tasks.toSorted((a, b) => dueAt(a) - dueAt(b))[0];
}

export function dueAt({ command }: Task): number {
  if (command.type === 'ask') return command.expiresAt ?? Infinity;
  return command.type === 'delay' ? command.at : Infinity;
}

/** The `after` transitions that this timer's state had in the run's own chart. */
function earlierAfters({ chart }: Player, { command, slot }: Task): ChartTransition[] {
  const found = command.type === 'delay' && command.name?.startsWith('xstate.after.') && chart?.get(slot);
  if (!found) return [];
  return found.chart.transitions.filter(
    ({ source, trigger }) => source === found.state.path && trigger.type === 'after',
  );
}

function sameAfters(player: Player, task: Task): ChartTransition[] {
  const ms = dueAt(task) - task.createdAt;
  return earlierAfters(player, task).filter(({ trigger }) => trigger.type === 'after' && trigger.ms === ms);
}

/** How long after its time the log may still lack this timer, with nothing changed. */
function allowance(player: Player, task: Task): number {
  if (task.command.type === 'ask') {
    const running = player.run.invocations[task.owner];
    const expires = running && player.earlierStep(running)?.approval?.expires;
    return expires === dueAt(task) - task.createdAt ? Infinity : 0;
  }
  // One whose guards all fail leaves no entry.
  return sameAfters(player, task).some(({ guard }) => !guard) ? Infinity : LATE;
}

/** Fires the timers that today's code would have fired before this entry. `except` is the entry's own. */
export function fireOverdue(player: Player, except?: Task): void {
  const { now } = player;
  // Timers that were all overdue, as after an outage, fired in their order, and the first may have ended the others.
  const comesFirst = (task: Task): boolean =>
    !except || (dueAt(task) - dueAt(except) || task.id - except.id) < 0;
  for (const tried = new Set<number>(); !player.ahead.first;) {
    const overdue = Object.values(player.run.tasks).filter(
      (task) => task.status === 'active' && dueAt(task) <= now && comesFirst(task) && !tried.has(task.id),
    );
    const task = earliest(overdue);
    if (!task) return;
    tried.add(task.id);
    const allowed = allowance(player, task);
    if (allowed === Infinity) continue;
    const change = player.preview({ type: 'tick' }, [task.id], dueAt(task));
    if ('refused' in change || (change.log.length > 0 && now - dueAt(task) < allowed)) continue;
    if (change.log.length > 0 && player.nextEnd?.error?.code === 'budget_exceeded')
      player.doubt ??= 'The budget may have stopped the run, and its timers, by then.';
    player.accept(change);
    // A timer that sets itself again could fire without end.
    if (tried.size > 10_000) throw undecided(task.slot, 'Its timers would have fired over 10,000 times.');
  }
}

/** Throws if today's timer would not have been due when the recorded one fired. */
export function requireDue(player: Player, task: Task, state: string): void {
  const early = dueAt(task) - player.now;
  if (early <= 0 || allowance(player, task) === Infinity) return;
  const longer = early === Infinity ? 'with no limit' : `for ${formatDuration(early)} more`;
  throw undecided(state, `It would now wait ${longer}, and what would come in that time is not recorded.`);
}
