import { stepsIn } from '../../core/chart.ts';
import type { Finding } from '../../core/finding.ts';
import type { Move } from '../graph/graph.ts';
import { allMoves } from '../graph/search.ts';
import { liesIn } from '../graph/states.ts';
import { describe, describeSignal, pathTo, quoted, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

/** States that something can leave while their effect, or one inside their child, is running. */
export function interruptibleEffects(scope: Scope): Finding[] {
  return scope.sites.flatMap(({ state, invoke }) => {
    if (!stepsIn(invoke.step).some(({ traits }) => traits.effect)) return [];
    const interrupts = ({ from, signal, exits, carried }: Move): boolean => {
      if (!liesIn(from.leaf, state) || from.transient || !exits(state)) return false;
      if ('invoke' in signal) return signal.invoke !== invoke;
      if (signal.type === 'always' || signal.type === 'final') return carried;
      // A child says when it may be left.
      if (signal.type === 'raised') return carried || !invoke.step.traits.child;
      return signal.type === 'after' || signal.type === 'outside';
    };
    const move = allMoves(scope.graph).find(interrupts);
    if (!move) return [];
    const fix =
      move.signal.type === 'after'
        ? "Use the step's `timeout` instead, or move the timer to the states before it."
        : 'Forbid the event in this state (`on: { EVENT: {} }`), or move the transition to where no effect runs.';
    const message = `${quoted(scope, state)} can be left (${describeSignal(move.signal)}) while "${invoke.name}" is changing the world. The change is then still made, but the chart never hears of it. ${move.carried ? 'Let the other region end in a final state, and decide in onDone.' : fix}`;
    const path = [...pathTo(scope, state), ...describe(scope, [move])];
    return [warning('interruptible-effect', { scope, state, message, path })];
  });
}
