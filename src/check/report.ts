import type { Finding, Rule } from '../core/finding.ts';
import type { Move } from './graph/graph.ts';
import { wayTo } from './graph/search.ts';
import type { Signal } from './graph/signals.ts';
import { liesIn, type State } from './graph/states.ts';
import type { Scope } from './scope.ts';

/** What a rule found, in one scope. Without a `path` it gets the shortest way to the state. */
export type Problem = {
  readonly scope: Scope;
  readonly state: State;
  readonly message: string;
  readonly path?: readonly string[];
};

/** A finding. `loop` has the names of a loop's states, and `route` the ids of the transitions that its `path` tells of. */
export type Proof = Finding & { readonly loop?: readonly string[]; readonly route?: readonly string[] };

export function toFinding({ loop: _loop, route: _route, ...finding }: Proof): Finding {
  return finding;
}

export function error(rule: Rule, problem: Problem): Finding {
  return { ...warning(rule, problem), severity: 'error' };
}

export function warning(rule: Rule, { scope, state, message, path }: Problem): Finding {
  return {
    rule,
    severity: 'warning',
    state: nameOf(scope, state),
    message,
    path: path ?? pathTo(scope, state),
    basis: 'graph',
  };
}

/** A state's path with its scope. A child's root goes by the invoke that runs it. */
export function nameOf({ prefix }: Scope, state: State): string {
  return state.path === '' ? prefix.slice(0, -1) : prefix + state.path;
}

/** For a sentence. */
export function quoted(scope: Scope, state: State): string {
  const name = nameOf(scope, state);
  return name === '' ? 'the root state' : `"${name}"`;
}

function movesTo({ graph }: Scope, state: State): readonly Move[] {
  return wayTo(graph, (node) => liesIn(node.leaf, state));
}

export function pathTo(scope: Scope, state: State): string[] {
  return pathThrough(scope, movesTo(scope, state));
}

/** `pathTo`, as the ids of transitions. */
export function routeTo(scope: Scope, state: State): string[] {
  const before = scope.parent ? routeTo(scope.parent.scope, scope.parent.state) : [];
  return [...before, ...idsOf(scope, movesTo(scope, state))];
}

export function idsOf({ prefix }: Scope, moves: readonly Move[]): string[] {
  return moves.map(({ transition }) => prefix + transition.id);
}

/** These moves from the start of their chart, after the way to that chart. */
export function pathThrough(scope: Scope, moves: readonly Move[]): string[] {
  return [...(scope.parent ? pathTo(scope.parent.scope, scope.parent.state) : []), ...describe(scope, moves)];
}

export function describe(scope: Scope, moves: readonly Move[]): string[] {
  return moves.map(({ from, signal, transition }) => {
    const origin = 'owner' in signal ? signal.owner : from.leaf;
    const targets = transition.targets.map((path) => scope.prefix + path).join(', ');
    return `${nameOf(scope, origin) || '(root)'}: ${describeSignal(signal)}${targets && ` → ${targets}`}`;
  });
}

export function describeSignal(signal: Signal): string {
  if (signal.type === 'done') return `${signal.invoke.name} succeeds`;
  if (signal.type === 'error') return `${signal.invoke.name} fails with ${signal.code}`;
  if (signal.type === 'after') return `after ${signal.delay}`;
  if (signal.type === 'final') return 'done';
  return signal.type === 'always' ? 'always' : `event ${signal.event}`;
}

/** `a`, `a and b`, `a, b and c`. */
export function list(items: readonly string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}
