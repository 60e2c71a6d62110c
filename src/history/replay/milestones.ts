import { equal } from '../../core/data.ts';
import type { Entry } from '../../core/log.ts';
import { memoize } from '../../core/memoize.ts';
import { type Place, placeLabel } from '../../core/run.ts';

/** A chart's change of state. `from` and `to` are whole paths, with a child's prefix. */
type Move = {
  readonly type: 'move';
  readonly chart: string;
  readonly from: readonly string[];
  readonly to: readonly string[];
};

export type StepEnd = Extract<Entry, { type: 'step.finished' | 'step.failed' | 'step.fallback' }>;

/** What two versions of a workflow are compared by. Transitions' ids are not, as they shift when a branch is added. */
export type Milestone = Move | StepEnd | Extract<Entry, { type: 'step.started' | 'run.ended' }>;

/** Picks the milestones out of one log. */
export class Milestones {
  readonly #states = new Map<string, readonly string[]>();

  of(entry: Entry): Milestone | undefined {
    switch (entry.type) {
      case 'step.started':
      case 'step.finished':
      case 'step.failed':
      case 'step.fallback':
      case 'run.ended':
        return entry;
      case 'transition': {
        const { scope, item, states, event } = entry;
        const chart = item ? `${scope} ${item.join()}` : scope;
        const from = event === 'xstate.init' ? [] : (this.#states.get(chart) ?? []);
        const to = scope === '' ? states : states.map((state) => scope + state);
        this.#states.set(chart, to);
        return equal(from, to) ? undefined : { type: 'move', chart, from, to };
      }
      default:
        return undefined;
    }
  }

  /** The active states of the run's own chart. */
  get state(): string {
    return this.#states.get('')?.join(', ') ?? '';
  }
}

export function placeKey(at: Place & { readonly step: string }): string {
  return `${placeLabel(at)} ${at.step}`;
}

/** The milestones that a replay has reached, and the log has yet to. Those of different places may come in any order. */
export class Ahead {
  readonly #byKey = new Map<string, Milestone[]>();

  get first(): Milestone | undefined {
    return this.#byKey.values().next().value?.[0];
  }

  add(milestone: Milestone): void {
    memoize(this.#byKey, keyOf(milestone), () => []).push(milestone);
  }

  has(recorded: Milestone): boolean {
    return this.#byKey.has(keyOf(recorded));
  }

  /** Removes the one that stands where this recorded one does. */
  take(recorded: Milestone): Milestone | undefined {
    const key = keyOf(recorded);
    const waiting = this.#byKey.get(key);
    if (waiting?.length === 1) this.#byKey.delete(key);
    return waiting?.shift();
  }
}

function keyOf(milestone: Milestone): string {
  if (milestone.type === 'run.ended') return 'run';
  if (milestone.type === 'move') return `move ${milestone.chart}`;
  return `${milestone.type === 'step.started' ? 'start' : 'end'} ${placeKey(milestone)}`;
}

/** A milestone in words. Without one, nothing happens. */
export function describe(milestone: Milestone | undefined): string {
  switch (milestone?.type) {
    case undefined:
      return 'stays';
    case 'move':
      return (
        milestone.to.filter((state) => !milestone.from.includes(state)).join(', ') || milestone.to.join(', ')
      );
    case 'step.started':
      return `starts ${milestone.step}`;
    case 'step.finished':
      return `${milestone.step} finishes`;
    case 'step.failed':
      return `${milestone.step} fails with ${milestone.error.code}`;
    case 'step.fallback':
      return `${milestone.step} falls back`;
    case 'run.ended':
      return milestone.error ? `${milestone.outcome} (${milestone.error.code})` : milestone.outcome;
  }
}

/** The state that a milestone happens in: for a move, the one that is left. */
export function stateOf(milestone: Milestone | undefined): string | undefined {
  if (milestone?.type !== 'move') return milestone && 'state' in milestone ? milestone.state : undefined;
  return milestone.from.filter((state) => !milestone.to.includes(state)).join(', ') || undefined;
}
