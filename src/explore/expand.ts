import { isInside } from './charts.ts';
import type { Option } from './choices.ts';
import { isLateItem, itemOf, type Node } from './node.ts';
import { once } from './once.ts';
import type { Kept } from './sieve.ts';
import type { Stepper } from './stepper.ts';

/** A `lead` is its parent's pick among the choices that go the same way. */
export type Successor = { readonly node: Node; readonly lead: boolean };

const STOPS = 'stops';

/** Picks which of a node's choices to try, and in which regions. */
export class Expander {
  readonly #stepper: Stepper;
  /** How often a path may leave a region that could go on. */
  readonly #switches: number;
  /** By `Option.key`, what the choice did when it was first tried. */
  readonly #effects = new Map<string, string>();

  constructor(stepper: Stepper, switches: number) {
    this.#stepper = stepper;
    this.#switches = switches;
  }

  successors(node: Node, kept: Kept): Successor[] {
    const options = this.#stepper.choices.at(this.#stepper.runAt(node));
    if (this.#switches === Infinity) return this.#tried(node, kept, options, false);

    const lanes = new Map<string, Option[]>();
    for (const option of firstItems(options)) once(lanes, option.lane, () => []).push(option);
    const names = [...lanes.keys()];
    const isOuter = (lane: string): boolean =>
      lane === '' || names.some((other) => other !== lane && isInside(other, lane));
    const regions = names
      .filter((lane) => !isOuter(lane))
      .sort((a, b) => shared(b, node.lane) - shared(a, node.lane));

    // One region goes on until it has to wait. Any other costs a switch.
    const found: Successor[] = [];
    let advanced = false;
    for (const region of regions) {
      const isInFanOut = found.some((each) => itemOf(each.node.move) > 0);
      if (advanced && (node.switches >= this.#switches || kept.rank > 0 || isInFanOut)) break;
      const next = this.#tried(
        node,
        advanced ? { ...kept, thorough: false } : kept,
        lanes.get(region) ?? [],
        advanced,
      );
      advanced ||= next.some(
        ({ node: { round, end, fault, move } }) => round === 0 && !fault && !(end && move?.type === 'error'),
      );
      found.push(...next);
    }
    const outer = names.filter(isOuter).flatMap((lane) => lanes.get(lane) ?? []);
    return [...found, ...this.#tried(node, kept, outer, false)];
  }

  #tried(node: Node, { rank, thorough }: Kept, options: readonly Option[], switched: boolean): Successor[] {
    const known = this.#leads(options, rank);
    const worthwhile = (option: Option): boolean =>
      thorough || (known.has(option) && (rank === 0 || this.#effects.get(option.key) !== STOPS));
    const tried = fewerForLateItems(node, options, worthwhile).flatMap((option) => {
      const next = this.#stepper.next(node, option, switched);
      if (next) once(this.#effects, option.key, () => effectOf(next));
      return next ? { next, option } : [];
    });
    const leads = this.#leads(options, rank);
    return tried.map(({ next, option }) => ({ node: next, lead: leads.has(option) }));
  }

  /** Each node at a place leads with another sample, so that a few nodes carry all values between them. */
  #leads(options: readonly Option[], rank: number): Set<Option | undefined> {
    const ways = new Map<string, Option[]>();
    for (const option of options) {
      once(ways, `${option.lane} ${this.#effects.get(option.key) ?? option.key}`, () => []).push(option);
    }
    return new Set([...ways.values()].map((way) => way[rank % way.length]));
  }
}

function effectOf({ move, end, fault, key }: Node): string {
  if (move?.type === 'error' && end?.error) return STOPS;
  return move?.type === 'auto' ? key : `${move?.type} ${move?.taken.join()} ${fault?.rule}`;
}

/** A late item succeeds, or fails if the move before was a failure too. */
function fewerForLateItems(
  node: Node,
  options: readonly Option[],
  worthwhile: (option: Option) => boolean,
): Option[] {
  const late = options.filter(({ choice }) => isLateItem(choice));
  const failure =
    node.move?.type === 'error' ? late.find(({ choice }) => choice.type === 'error') : undefined;
  return options.filter((option) =>
    isLateItem(option.choice) ? option === late[0] || option === failure : worthwhile(option),
  );
}

/** The items of a fan-out are alike, so they go in order. */
function firstItems(options: readonly Option[]): readonly Option[] {
  const first = new Map<string, readonly number[]>();
  const fanOutOf = (lane: string): string => (lane.includes('/') ? lane.slice(0, lane.indexOf('/')) : lane);
  const isAfter = (a: readonly number[], b: readonly number[]): boolean =>
    (a.map((index, depth) => index - (b[depth] ?? index)).find(Boolean) ?? 0) > 0;
  for (const { choice, lane } of options) {
    const item = 'item' in choice && choice.item;
    if (!item) continue;
    const earliest = first.get(fanOutOf(lane));
    if (!earliest || isAfter(earliest, item)) first.set(fanOutOf(lane), item);
  }
  if (first.size === 0) return options;
  return options.filter(
    ({ choice, lane }) => !('item' in choice && isAfter(choice.item ?? [], first.get(fanOutOf(lane)) ?? [])),
  );
}

/** How many keys two state paths have in common. */
function shared(a: string, b: string): number {
  const [left, right] = [a.split(/[./]/), b.split(/[./]/)];
  const index = left.findIndex((key, place) => key !== right[place]);
  return index < 0 ? left.length : index;
}
