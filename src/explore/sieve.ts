import type { RunState } from '../kernel/state.ts';
import { type Fact, factsOf } from './facts.ts';
import { AUTOMATIC, isLateItem, itemOf, listLengths, type Node } from './node.ts';
import { once } from './once.ts';
import type { Stepper } from './stepper.ts';

export type SieveLimits = {
  /** How many combinations of the values that guards read go on from one place. */
  readonly width: number;
  /** How many values of one field go on from one place. */
  readonly values: number;
  /** How often a loop goes round while a value that a guard reads keeps changing. */
  readonly rounds: number;
  /** Whether two routes to one state are two places. */
  readonly routes: boolean;
};

/** `rank` counts the nodes kept at its place before it. Only a `thorough` one tries every sample. */
export type Kept = { readonly rank: number; readonly thorough: boolean };

type Place = {
  /** How many nodes it has kept, by the kind of way that they came. */
  readonly kept: number[];
  readonly values: Map<string, Set<unknown>>;
  readonly combinations: Set<string>;
  /** The facts that every node kept so far has had. */
  common: readonly string[];
};

// Up to here each round of a loop is a place of its own, so that all data gets through a short loop.
const UNROLLED = 3;
const KINDS = 64;
const FAR_ITEM = 6;
const LONG_LIST = 20;

/**
 * Decides which nodes are worth going on from. Among nodes that stand at one place it keeps each that
 * brings a new value of some field, lacks a field, or has a new combination of the values that guards
 * read. So the work grows with the sum of the samples, where their product would explode.
 */
export class Sieve {
  /** A combination was turned away, or did not get through a long loop, for want of width. */
  narrow = false;
  /** A node whose loop was still changing when it ran out of rounds. */
  looping: Node | undefined;
  readonly #places = new Map<string, Place>();
  readonly #far = new Set<string>();
  readonly #stepper: Stepper;
  readonly #limits: SieveLimits;

  constructor(stepper: Stepper, limits: SieveLimits) {
    this.#stepper = stepper;
    this.#limits = limits;
  }

  keep(node: Node): Kept | undefined {
    const { width, routes } = this.#limits;
    if (!node.run || node.end || node.fault || node.repeats || (routes && node.round > UNROLLED))
      return undefined;
    if (isFar(node, node.run)) return this.#keepFar(node, node.run);
    const facts = factsOf(node.run, this.#stepper.clues, this.#stepper.isFinal);
    // A plain way to each state makes better paths, and one without guesses makes firm findings.
    const way = Number(node.detours > 0) + Number(node.detours >= AUTOMATIC);
    facts.push({ name: 'way', value: way }, { name: 'guessed', value: node.guessed });
    const key = `${node.control} ${Math.min(node.round, UNROLLED)} ${node.switches} ${routes && node.route}`;
    const place = once(this.#places, key, () => ({
      kept: [],
      values: new Map(),
      combinations: new Set<string>(),
      common: facts.map(({ name }) => name),
    }));

    const combination = facts
      .map(({ name, kind }) => (kind === undefined ? '' : `${name}=${kind} `))
      .join('');
    const late = isLateItem(node.move);
    const unseen = !place.combinations.has(combination);
    const combines = unseen && place.combinations.size < (late || node.switches > 0 ? 2 : width);
    // With no limit on width, each combination goes round a long loop by itself.
    if (width === Infinity && node.round >= UNROLLED) {
      const counters = facts.filter(({ kind }) => kind !== undefined);
      facts.push(...counters.map((fact) => ({ ...fact, name: `${fact.name} with ${combination}` })));
    }
    const names = new Set(facts.map(({ name }) => name));
    const lacks = node.round <= UNROLLED && place.common.some((name) => !names.has(name));
    // Another order is tried for what it does to control, and the usual order carries the data.
    if (!combines && !lacks && (node.switches > 0 || !facts.some((fact) => this.#isNew(place, fact, node)))) {
      this.narrow ||= (unseen && !late) || node.round > UNROLLED;
      if (node.round >= this.#limits.rounds) this.looping ??= node;
      return undefined;
    }

    if (combines) place.combinations.add(combination);
    if (lacks) place.common = place.common.filter((name) => names.has(name));
    for (const { name, value, kind } of facts) {
      once(place.values, name, () => new Set()).add(value);
      if (kind !== undefined) once(place.values, `${name} kind`, () => new Set()).add(kind);
    }
    const rank = place.kept[way] ?? 0;
    place.kept[way] = rank + 1;
    return { rank, thorough: combines && node.switches === 0 && !isPastFirstItem(node.run) };
  }

  /** All that matters here is to get a list of each length to its end, whole and failing. */
  #keepFar({ control, move }: Node, run: RunState): Kept | undefined {
    const key = `${control} ${listLengths(run).join()} ${move?.type === 'error'}`;
    if (this.#far.has(key)) return undefined;
    this.#far.add(key);
    return { rank: 0, thorough: false };
  }

  #isNew({ values }: Place, { name, value, kind }: Fact, { round }: Node): boolean {
    const seen = values.get(name);
    if (!seen) return round <= UNROLLED;
    if (seen.has(value)) return false;
    const { values: most, rounds } = this.#limits;
    if (seen.size < most) return true;
    if (kind === undefined) return false;

    if (round >= rounds) return false;
    const kinds = values.get(`${name} kind`);
    return (round > 0 && seen.size < rounds + most) || (kinds?.has(kind) === false && kinds.size < KINDS);
  }
}

/** A fan-out's first item has tried every sample. */
function isPastFirstItem({ invocations }: RunState): boolean {
  const items = Object.values(invocations).flatMap(({ item, tasks }) =>
    item && tasks.length > 0 ? [item] : [],
  );
  return items.length > 0 && items.every((item) => item.some((index) => index > 0));
}

/** Far into a fan-out, or anywhere in a long one. */
function isFar({ move }: Node, run: RunState): boolean {
  if (!move || !('item' in move)) return false;
  return itemOf(move) >= FAR_ITEM || listLengths(run).some((length) => length > LONG_LIST);
}
