import { type Choice, select, type Selection } from './choices.ts';
import { domainOf, type Exits, exitsOf } from './entry.ts';
import { ALWAYS, type Inbox, type Signal, signalsAt } from './signals.ts';
import { areConcurrent, isInRegion, isLeaf, liesIn, type State, type States } from './states.ts';

/** A move, before history says where it leads. */
export type Option = Choice & {
  readonly domain: State | undefined;
  readonly exits: Exits;
  readonly carried: boolean;
};

export type Options = { readonly options: readonly Option[]; readonly transient: boolean };

/** For each leaf, its own options, and those of other regions that take it along. */
export function readOptions(states: States, inbox: Inbox): Map<State, Options> {
  const inRegions = [...states.values()].filter(isInRegion);
  const leaves = [...states.values()].filter(isLeaf);
  const byLeaf = new Map(leaves.map((leaf) => [leaf, ownOptions(states, leaf, inbox, inRegions)]));

  // One option stands for all the error codes that take the same transition.
  const origins = new Map<string, [State, Option]>();
  for (const option of inRegions.flatMap((leaf) => byLeaf.get(leaf)?.options ?? [])) {
    const { signal, transition } = option;
    const origin = 'owner' in signal ? signal.owner : states.get(transition.source);
    if (origin) origins.set(`${transition.id} ${signal.type} ${signal.event}`, [origin, option]);
  }
  for (const [leaf, own] of byLeaf) {
    const carried = [...origins.values()]
      .filter(([origin, option]) => option.exits(leaf) && areConcurrent(leaf, origin))
      .map(([, option]) => ({ ...doubted(option), carried: true }));
    byLeaf.set(leaf, { ...own, options: [...own.options, ...carried] });
  }
  return byLeaf;
}

function ownOptions(states: States, leaf: State, inbox: Inbox, inRegions: readonly State[]): Options {
  if (leaf.type === 'final' && leaf.chain.length <= 2 && leaf.chain[1]?.type !== 'parallel') {
    return { options: [], transient: false };
  }
  const optionsOf = ({ choices }: Selection): Option[] =>
    choices.map((choice) => {
      const domain = domainOf(states, choice.transition);
      return { ...choice, domain, exits: exitsOf(choice.transition, domain), carried: false };
    });
  const leavesAtOnce = (selection: Selection): boolean =>
    selection.taken && selection.choices.length > 0 && optionsOf(selection).every(({ exits }) => exits(leaf));
  // An `always` that comes back to the same states settles there.
  const mayReturn = (target: State | undefined): boolean =>
    !target || liesIn(leaf, target.type === 'history' ? (target.chain[1] ?? target) : target);

  const always = select(leaf, ALWAYS, inRegions);
  const options = optionsOf(always);
  const targets = options.flatMap(({ transition }) => transition.targets.map((path) => states.get(path)));
  if (leavesAtOnce(always) && !targets.some(mayReturn)) return { options, transient: true };

  let isLeft = leavesAtOnce(always);
  for (const signal of signalsAt(leaf, inbox)) {
    const selection = select(leaf, signal, inRegions);
    const isDoubtful = isLeft || isOddJoin(signal, states);
    options.push(...optionsOf(selection).map((option) => (isDoubtful ? doubted(option) : option)));
    // These come first among the signals, as they do in a run.
    isLeft ||= signal.type === 'final' && signal.owner.type !== 'parallel' && leavesAtOnce(selection);
  }
  return { options, transient: false };
}

/** A region that only a jump from outside can finish is seldom done while the others are. */
function isOddJoin(signal: Signal, states: States): boolean {
  const finishes = (region: State): boolean => {
    if (region.type !== 'compound') return region.children.every(finishes);
    const targets = [...states.values()]
      .filter((state) => liesIn(state, region))
      .flatMap(({ handlers }) => [...handlers.values()].flat())
      .flatMap(({ transition }) => transition?.targets ?? []);
    return region.children.some(
      ({ type, path }) => type === 'final' && [...region.initial, ...targets].includes(path),
    );
  };
  return signal.type === 'final' && signal.owner.type === 'parallel' && !finishes(signal.owner);
}

function doubted(option: Option): Option {
  return { ...option, certainty: 'doubtful' };
}
