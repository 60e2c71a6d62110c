import { memoize } from '../../core/memoize.ts';
import { isInside } from '../charts.ts';
import type { Candidate } from '../moves/choices.ts';
import type { Simulator } from '../moves/simulator.ts';
import type { TransitionSystem } from './graph.ts';
import { isLateItem, itemOf, type Node } from './node.ts';
import type { Kept } from './pruning.ts';

/** A candidate selected at a node. `next` memoizes its move, and is null if the kernel refused it. */
type Selected = { readonly candidate: Candidate; readonly switched: boolean; next?: Node | null };

/** The class of the injected errors that nothing catches. */
const UNCAUGHT = 'uncaught';

/**
 * Selects the choices to try at a node. A partial-order reduction bounds the interleavings of parallel regions,
 * and choices that take the same transitions form an equivalence class, of which most nodes try one member.
 */
export class Reduction implements TransitionSystem<Selected> {
  readonly #simulator: Simulator;
  readonly #kept: ReadonlyMap<Node, Kept>;
  /** How often a path may switch away from a region that could go on. */
  readonly #switches: number;
  /** By `Candidate.key`, the class that the choice fell in when it was first tried. */
  readonly #classes = new Map<string, string>();
  /** The choices that end the run badly whatever the context holds. One node tries each, and the others one of a class. */
  readonly #givingUp = new Set<string>();
  /** What was selected in the layer that is being expanded. */
  readonly #selections: { among: readonly Candidate[]; rank: number; selected: readonly Selected[] }[] = [];

  constructor(simulator: Simulator, kept: ReadonlyMap<Node, Kept>, switches: number) {
    this.#simulator = simulator;
    this.#kept = kept;
    this.#switches = switches;
  }

  choices(node: Node): Selected[] {
    const kept = this.#kept.get(node);
    if (!kept) return [];
    const candidates = this.#simulator.choices.at(this.#simulator.runAt(node));
    if (this.#switches === Infinity) return this.#select(node, kept, candidates, false);

    const byRegion = new Map<string, Candidate[]>();
    for (const each of earliestItems(candidates)) memoize(byRegion, each.region, () => []).push(each);
    const names = [...byRegion.keys()];
    const isOuter = (region: string): boolean =>
      region === '' || names.some((other) => other !== region && isInside(other, region));
    const regions = names
      .filter((region) => !isOuter(region))
      .sort((a, b) => commonDepth(b, node.region) - commonDepth(a, node.region));

    // The region that moved last goes on until it blocks, which takes a look-ahead. Any other costs a switch.
    const selected: Selected[] = [];
    for (const region of regions) {
      const switched = selected.some((each) => makesProgress(this.move(node, each)));
      const isInFanOut = selected.some(({ candidate }) => itemOf(candidate.choice) > 0);
      if (switched && (node.switches >= this.#switches || kept.rank > 0 || isInFanOut)) break;
      const thorough = kept.thorough && !switched;
      selected.push(...this.#select(node, { ...kept, thorough }, byRegion.get(region) ?? [], switched));
    }
    const outer = names.filter(isOuter).flatMap((region) => byRegion.get(region) ?? []);
    return [...selected, ...this.#select(node, kept, outer, false)];
  }

  move(node: Node, selected: Selected): Node | undefined {
    if (selected.next !== undefined) return selected.next ?? undefined;
    const next = this.#simulator.next(node, selected.candidate, selected.switched);
    if (next) memoize(this.#classes, selected.candidate.key, () => classOf(next));
    if (next && this.#givesUp(next)) this.#givingUp.add(selected.candidate.key);
    selected.next = next ?? null;
    return next;
  }

  /** Orders the newest layer for pruning, so that the nodes that are kept differ in many fields at once. */
  representativesFirst(layer: readonly Node[]): Node[] {
    const first = new Set(
      this.#selections.splice(0).flatMap(({ among, rank, selected }) => {
        const representatives = this.#representatives(among, rank);
        return selected.filter(({ candidate }) => representatives.has(candidate)).map(({ next }) => next);
      }),
    );
    return layer.toSorted((a, b) => Number(first.has(b)) - Number(first.has(a)));
  }

  #givesUp({ end, fault, move }: Node): boolean {
    const [only = '', other] = move?.taken ?? [];
    const isBad = end?.outcome === 'failed' || end?.outcome === 'incomplete';
    return isBad && !fault && !other && this.#simulator.ignoresContext.has(only);
  }

  #select(node: Node, { rank, thorough }: Kept, among: readonly Candidate[], switched: boolean): Selected[] {
    const representatives = this.#representatives(among, rank);
    // A late fan-out item succeeds, or fails if the move before was a failure too.
    const late = among.filter(({ choice }) => isLateItem(choice));
    const failure = node.move?.type === 'error' && late.find(({ choice }) => choice.type === 'error');
    const isSelected = (each: Candidate): boolean =>
      isLateItem(each.choice)
        ? each === late[0] || each === failure
        : (thorough && (rank === 0 || !this.#givingUp.has(each.key))) ||
          (representatives.has(each) && (rank === 0 || this.#classes.get(each.key) !== UNCAUGHT));
    const selected = among.filter(isSelected).map((candidate) => ({ candidate, switched }));
    this.#selections.push({ among, rank, selected });
    return selected;
  }

  /** One member of each class. It rotates with `rank`, so that a few nodes carry all samples between them. */
  #representatives(candidates: readonly Candidate[], rank: number): Set<Candidate | undefined> {
    const classes = new Map<string, Candidate[]>();
    for (const each of candidates) {
      memoize(classes, `${each.region} ${this.#classes.get(each.key) ?? each.key}`, () => []).push(each);
    }
    return new Set([...classes.values()].map((members) => members[rank % members.length]));
  }
}

function classOf({ move, end, fault, key }: Node): string {
  if (move?.type === 'error' && end?.error) return UNCAUGHT;
  return move?.type === 'auto' ? key : `${move?.type} ${move?.taken.join()} ${fault?.rule}`;
}

/** A region that can only loop or fail must not starve the others. */
function makesProgress(next: Node | undefined): boolean {
  return next?.round === 0 && !next.fault && !(next.end && next.move?.type === 'error');
}

/** Symmetry reduction: the items of a fan-out are alike, so only the earliest may move. */
function earliestItems(candidates: readonly Candidate[]): readonly Candidate[] {
  const first = new Map<string, readonly number[]>();
  const fanOutOf = (region: string): string => region.split('/', 1)[0] ?? region;
  const isAfter = (a: readonly number[], b: readonly number[]): boolean =>
    (a.map((index, depth) => index - (b[depth] ?? index)).find(Boolean) ?? 0) > 0;
  for (const { choice, region } of candidates) {
    const item = 'item' in choice && choice.item;
    if (!item) continue;
    const earliest = first.get(fanOutOf(region));
    if (!earliest || isAfter(earliest, item)) first.set(fanOutOf(region), item);
  }
  if (first.size === 0) return candidates;
  return candidates.filter(
    ({ choice, region }) =>
      !('item' in choice && isAfter(choice.item ?? [], first.get(fanOutOf(region)) ?? [])),
  );
}

/** The length of two state paths' common prefix, in keys. */
function commonDepth(a: string, b: string): number {
  const [left, right] = [a.split(/[./]/), b.split(/[./]/)];
  const index = left.findIndex((key, depth) => key !== right[depth]);
  return index < 0 ? left.length : index;
}
