import type { Taken } from '../../../src/diagram/taken.ts';
import type { Path } from '../../../src/explore/types.ts';

/** What a path has done after its first `count` moves, to lay over the chart. */
export function takenAfter({ start, moves }: Pick<Path, 'start' | 'moves'>, count: number): Taken {
  const made = moves.slice(0, count);
  const progress = [start, ...made];
  const failed = new Set<string>();
  for (const move of made) {
    if (move.type === 'error' || move.type === 'reject') failed.add(move.state);
    else if (move.type === 'output' || move.type === 'approve') failed.delete(move.state);
  }
  return {
    transitions: progress.flatMap(({ taken }) => taken),
    visited: progress.flatMap(({ states }) => states),
    active: progress.at(-1)?.states ?? [],
    failed: [...failed],
  };
}
