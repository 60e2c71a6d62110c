import type { Finding } from '../../core/finding.ts';
import { liesIn, type State } from '../graph/states.ts';
import { error, quoted } from '../report.ts';
import type { Scope } from '../scope.ts';

/** States that no move enters, even if every guard may go either way. Of nested ones, the outermost. */
export function unreachableStates(scope: Scope): Finding[] {
  const { states, nodes, complete } = scope.graph;
  if (!complete) return [];
  const reached = new Set(nodes.flatMap((node) => node.leaf.chain));
  return [...states.values()]
    .filter((state) => state.type !== 'history' && !reached.has(state))
    .filter(({ chain }) => chain[1] && reached.has(chain[1]))
    .map((state) => {
      const message = `No run can enter ${quoted(scope, state)}: ${cause(scope, state, reached)}`;
      return error('unreachable-state', { scope, state, message, path: [] });
    });
}

function cause(scope: Scope, state: State, reached: ReadonlySet<State>): string {
  const { states } = scope.graph;
  const inward = scope.workflow.chart.transitions.flatMap((transition) => {
    const source = states.get(transition.source);
    const enters = transition.targets.some((path) => states.get(path)?.chain.includes(state));
    return source && enters && !liesIn(source, state) ? [{ source, transition }] : [];
  });
  if (inward.length === 0) {
    return "no transition leads to it. Add one, or remove the state. If it is for stored runs, give it meta: { allow: { 'unreachable-state': '<reason>' } }.";
  }
  const blocked = inward.find(({ source }) => reached.has(source))?.transition;
  if (!blocked) return 'only states that are unreachable too lead to it. Connect those first.';
  const start = `the transition "${scope.prefix}${blocked.id}" is never taken.`;
  if (blocked.trigger.type !== 'event') {
    return `${start} Look for a branch without a guard before it, an \`always\` that leaves first, or a state that is never done.`;
  }
  const fix = scope.parent
    ? 'Outside events go to the root chart only, so pass it on with sendTo'
    : 'Declare it in `events`';
  return `${start} Nothing sends ${blocked.trigger.event}, or another branch takes it first. ${fix}, or reorder the branches.`;
}
