import { memoize } from '../../../src/core/memoize.ts';
import type { Invocation } from '../../../src/history/invocations.ts';
import type { Pin } from '../chart/picture.tsx';
import { count } from '../ui/format.ts';

/** For each state: the failures inside it, or else that it ran only in a fork's source, or else how often it ran. */
export function pinsOf(invocations: readonly Invocation[], inherited: ReadonlySet<number>): Map<string, Pin> {
  const tallies = new Map<string, { own: number; source: number; failed: number }>();
  const tallyOf = (state: string): { own: number; source: number; failed: number } =>
    memoize(tallies, state, () => ({ own: 0, source: 0, failed: 0 }));
  for (const { id, state, traits, status, parent, inner } of invocations) {
    // A fan-out is counted by its items.
    if (!traits.fanOut) tallyOf(state)[inherited.has(id) ? 'source' : 'own']++;
    // A child that fails with its step is no second failure.
    if (status !== 'failed' || inner.some((each) => each.status === 'failed')) continue;
    const around = new Set<string>();
    for (let outer = parent; outer; outer = outer.parent) around.add(outer.state);
    for (const each of around) tallyOf(each).failed++;
  }
  const pins = new Map<string, Pin>();
  for (const [state, { own, source, failed }] of tallies) {
    const inSource = `Ran ${count(source, 'time')} in the source`;
    if (failed > 0)
      pins.set(state, {
        text: `${failed} failed`,
        tone: 'bad',
        label: `${count(failed, 'step')} failed inside`,
      });
    else if (source > 0 && own === 0) pins.set(state, { text: 'in source', tone: 'info', label: inSource });
    else if (source > 0)
      pins.set(state, { text: `${own}× here`, tone: 'info', label: `${inSource}, and ${own} here` });
    else if (own > 1) pins.set(state, { text: `${own}×`, tone: 'info', label: `Ran ${count(own, 'time')}` });
  }
  return pins;
}
