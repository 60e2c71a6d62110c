import type { ChartTransition } from '../../core/chart.ts';
import { liesIn, type State, type States } from './states.ts';

/**
 * For each history state whose parent has been left, the leaf that it was left from. `null` is for a parent
 * that was left from another region, so that its leaf is not known.
 */
export type Memory = ReadonlyMap<State, State | null>;

/** Whether a transition leaves this state, if it is active. */
export type Exits = (state: State) => boolean;

export type Entry = {
  readonly entered: readonly State[];
  /** A history state's leaf was not known, so its default stands in. */
  readonly guessed: boolean;
};

/** XState's transition domain: the state whose inside is left and entered. Undefined is around the root. */
export function domainOf(states: States, transition: ChartTransition): State | undefined {
  const [source, ...targets] = lookUp(states, [transition.source, ...transition.targets]);
  if (!source) return undefined;
  if (!transition.reenter && targets.every((target) => liesIn(target, source))) return source;
  const around = source.chain
    .slice(1)
    .find((outer) => targets.every((target) => target !== outer && liesIn(target, outer)));
  return around ?? (transition.reenter ? undefined : states.get(''));
}

export function exitsOf(transition: ChartTransition, domain: State | undefined): Exits {
  if (transition.targets.length === 0) return () => false;
  return (state) => !domain || (state !== domain && liesIn(state, domain));
}

/** The memory after a transition has left `leaf`. */
export function remember(histories: readonly State[], memory: Memory, leaf: State, exits: Exits): Memory {
  let next: Map<State, State | null> | undefined;
  for (const history of histories) {
    const parent = history.chain[1];
    if (!parent || !exits(parent)) continue;
    const around = parent.chain.find((outer) => liesIn(leaf, outer));
    if (around === parent) (next ??= new Map(memory)).set(history, leaf);
    else if (around?.type === 'parallel') (next ??= new Map(memory)).set(history, null);
  }
  return next ?? memory;
}

/** The states entered inside `domain` on the way to `paths`, and below them by default or by history. */
export function enter(
  states: States,
  domain: State | undefined,
  paths: readonly string[],
  memory: Memory,
): Entry {
  const entered: State[] = [];
  let guessed = false;

  const descend = (state: State, wanted: readonly State[]): void => {
    if (state !== domain) entered.push(state);
    let targets = wanted.filter((target) => target !== state && liesIn(target, state));
    if (targets.length === 0) targets = lookUp(states, state.initial);
    const history = targets.find((target) => state.histories.includes(target));
    if (history) {
      const leaf = memory.get(history);
      guessed ||= leaf === null;
      const way = leaf?.chain.slice(0, -state.chain.length) ?? [];
      // Other regions are restored when the graph follows their own leaves here.
      if (leaf && history.history === 'deep') return void entered.push(...way.toReversed());
      targets = leaf
        ? way.slice(-1)
        : lookUp(states, history.initial.length ? history.initial : state.initial);
    }
    for (const child of state.children) {
      if (state.type === 'parallel' || targets.some((target) => liesIn(target, child)))
        descend(child, targets);
    }
  };

  const top = domain ?? states.get('');
  if (top) descend(top, lookUp(states, paths));
  return { entered, guessed };
}

function lookUp(states: States, paths: readonly string[]): State[] {
  return paths.flatMap((path) => states.get(path) ?? []);
}
