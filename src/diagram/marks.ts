import { nearestDrawn } from '../core/chart-states.ts';
import type { Arrow, Box } from './geometry.ts';
import type { Taken } from './taken.ts';

/** What to lay over a chart. */
export type Overlay = {
  /** A run's path. All else fades. */
  readonly taken?: Partial<Taken>;
  /** The ids of the transitions that no test takes. */
  readonly uncovered?: readonly string[];
};

export type Mark = 'active' | 'visited' | 'failed' | 'taken' | 'uncovered';

type Marked = {
  readonly boxes: readonly Pick<Box, 'id' | 'parent' | 'state' | 'role'>[];
  readonly arrows: readonly Pick<Arrow, 'id' | 'from' | 'to' | 'transition'>[];
};

/** The marks of each box and arrow, by its id. */
export function marksOf(
  { boxes, arrows }: Marked,
  { taken = {}, uncovered }: Overlay,
): Map<string, Set<Mark>> {
  const marks = new Map([...boxes, ...arrows].map(({ id }) => [id, new Set<Mark>()]));
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const markOutwards = (id: string | undefined, mark: Mark): void => {
    for (let at = id; at !== undefined; at = byId.get(at)?.parent) marks.get(at)?.add(mark);
  };
  const drawn = new Set(boxes.map(({ state }) => state));
  const [transitions, visited, active, failed, untested] = [
    taken.transitions,
    taken.visited,
    taken.active,
    // A failure in a closed child is marked on the child.
    taken.failed?.flatMap((state) => nearestDrawn(state, drawn) ?? []),
    uncovered,
  ].map((list) => new Set<string | undefined>(list));

  for (const { id, state } of boxes) {
    if (active?.has(state)) markOutwards(id, 'active');
    if (failed?.has(state)) marks.get(id)?.add('failed');
    if ([visited, active, failed].some((states) => states?.has(state))) markOutwards(id, 'visited');
  }
  for (const { id, from, to, transition } of arrows) {
    if (untested?.has(transition)) marks.get(id)?.add('uncovered');
    if (!transitions?.has(transition)) continue;
    marks.get(id)?.add('taken');
    markOutwards(from, 'visited');
    markOutwards(to, 'visited');
  }
  // The log does not name initial transitions.
  for (const { id, from, to } of arrows) {
    if (byId.get(from)?.role !== 'initial' || !marks.get(to)?.has('visited')) continue;
    marks.get(id)?.add('taken');
    marks.get(from)?.add('visited');
  }
  return marks;
}
