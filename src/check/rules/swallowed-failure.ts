import type { Finding } from '../../core/finding.ts';
import type { Move } from '../graph/graph.ts';
import { isBad } from '../graph/states.ts';
import { gateOf, isGoodEnd, onward, resultMoves } from '../onward.ts';
import { pathTo, quoted, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

/** Caught failures after which the run goes on to a good end, and no guard, tag or later success answers for them. */
export function swallowedFailures(scope: Scope): Finding[] {
  return scope.sites.flatMap((site) => {
    const { state, invoke } = site;
    const isGate = gateOf(invoke.step) !== undefined;
    const isUnmarked = ({ entered }: Move): boolean =>
      !entered.some((each) => isBad(each) || each.tags.includes('recovered'));
    const clears = ({ signal }: Move): boolean =>
      signal.type === 'done' &&
      (signal.invoke.step === invoke.step || (isGate && gateOf(signal.invoke.step) !== undefined));
    // A guard further on may be looking at the failure. Another failure gets a finding of its own.
    const ignores = (move: Move): boolean =>
      move.certainty === 'sure' && move.signal.type !== 'error' && isUnmarked(move) && !clears(move);

    const end = onward(scope, resultMoves(site, 'error').filter(isUnmarked), ignores).find(isGoodEnd);
    if (!end) return [];
    const message = `After "${invoke.name}" fails, the run goes on to ${quoted(end.scope, end.node.leaf)} as if it had not, and ends partial. Tag a state on the way 'failed' or 'incomplete', or 'recovered' if it makes up for the failure.`;
    const path = [...pathTo(scope, state), ...end.path()];
    return [warning('swallowed-failure', { scope, state, message, path })];
  });
}
