import { type Data, isList, isRecord } from '../../core/data.ts';
import { memoize } from '../../core/memoize.ts';
import { scopeOf } from '../../kernel/lookup.ts';
import type { RunState } from '../../kernel/state.ts';
import type { Simulator } from '../moves/simulator.ts';
import { writersIn } from '../moves/sources.ts';
import type { Clues, Literals } from '../samples/clues.ts';
import { AUTO_APPROVAL_PENALTY, isLateItem, itemOf, listLengths, type Node } from './node.ts';

export type PruningLimits = {
  /** How many combinations of the values that guards read are kept in one bucket. */
  readonly width: number;
  /** How many values of one field are kept in one bucket. */
  readonly values: number;
  /** How often a loop goes round while a value that a guard reads keeps changing. */
  readonly rounds: number;
  /** Whether each sequence of transitions gets buckets of its own. */
  readonly routes: boolean;
};

export type PruningReport = {
  /** Whether `width` pruned a combination, so that a wider search may find more. */
  tooNarrow: boolean;
  /** A node whose loop was still changing when it ran out of rounds. */
  looping?: Node;
};

/** `rank` counts the nodes kept in its bucket before it. Only a `thorough` node tries every sample. */
export type Kept = { readonly rank: number; readonly thorough: boolean };

/** The data seen so far in the kept nodes that share a control state, a loop round and a number of switches. */
type Bucket = {
  /** How many nodes were kept, by penalty tier. */
  readonly kept: number[];
  readonly values: Map<string, Set<unknown>>;
  readonly combinations: Set<string>;
  /** Each field of a context with who wrote it, and how far it was seen. */
  readonly writers: Set<string>;
  /** The features that every node kept so far has had. */
  common: readonly string[];
};

// Loops are unrolled this far: each round has its own bucket, so that all data gets through a short loop.
const UNROLLED = 3;
const MOST_PARTITIONS = 64;
const DEEP_ITEM = 6;
const LONG_LIST = 20;
const ELEMENTS_READ = 3;
const DEEPEST = 8;

/**
 * Decides which nodes to expand. Of those in one control state, it keeps each that has a new value of some
 * field or a new writer of one, lacks a field, or has a new combination of the values that guards read. So the work grows
 * with the sum of the samples, not their product.
 */
export class Pruner {
  readonly report: PruningReport = { tooNarrow: false };
  readonly #buckets = new Map<string, Bucket>();
  readonly #fanOutKeys = new Set<string>();
  readonly #simulator: Simulator;
  readonly #limits: PruningLimits;

  constructor(simulator: Simulator, limits: PruningLimits) {
    this.#simulator = simulator;
    this.#limits = limits;
  }

  keep(node: Node): Kept | undefined {
    const { width, routes } = this.#limits;
    if (!node.run || node.end || node.fault || node.repeats || (routes && node.round > UNROLLED))
      return undefined;
    if (isDeepInFanOut(node, node.run)) return this.#keepDeepInFanOut(node, node.run);
    const features = featuresOf(node.run, this.#simulator.clues, this.#simulator.isFinal);
    // These count as features: a low penalty makes better paths, and only a path without guesses shows an error.
    const penaltyTier = Number(node.penalty > 0) + Number(node.penalty >= AUTO_APPROVAL_PENALTY);
    features.push({ name: 'penaltyTier', value: penaltyTier }, { name: 'guessed', value: node.guessed });
    const key = `${node.control} ${Math.min(node.round, UNROLLED)} ${node.switches} ${routes && node.sequenceId}`;
    const bucket = memoize(this.#buckets, key, () => ({
      kept: [],
      values: new Map(),
      combinations: new Set<string>(),
      writers: new Set<string>(),
      common: features.map(({ name }) => name),
    }));

    const combination = features
      .map(({ name, partition }) => (partition === undefined ? '' : `${name}=${partition} `))
      .join('');
    const late = isLateItem(node.move);
    const isFirstOfItsKind = !bucket.combinations.has(combination);
    const isNewCombination =
      isFirstOfItsKind && bucket.combinations.size < (late || node.switches > 0 ? 2 : width);
    // With no limit on width, each combination is followed through a long loop separately.
    if (width === Infinity && node.round >= UNROLLED) {
      const read = features.filter(({ partition }) => partition !== undefined);
      features.push(...read.map((each) => ({ ...each, name: `${each.name} with ${combination}` })));
    }
    const names = new Set(features.map(({ name }) => name));
    const lacksField = node.round <= UNROLLED && bucket.common.some((name) => !names.has(name));
    // After a region switch only control flow is of interest. The default interleaving covers the data values.
    const hasNewValue = node.switches === 0 && features.some((each) => this.#isNew(bucket, each, node));
    const writersBefore = bucket.writers.size;
    if (this.#simulator.tracksSources && node.round <= UNROLLED)
      for (const each of writersIn(node.run)) bucket.writers.add(each);
    if (!isNewCombination && !lacksField && !hasNewValue && bucket.writers.size === writersBefore) {
      this.report.tooNarrow ||= (isFirstOfItsKind && !late) || node.round > UNROLLED;
      if (node.round >= this.#limits.rounds) this.report.looping ??= node;
      return undefined;
    }

    if (isNewCombination) bucket.combinations.add(combination);
    if (lacksField) bucket.common = bucket.common.filter((name) => names.has(name));
    for (const { name, value, partition } of features) {
      memoize(bucket.values, name, () => new Set()).add(value);
      if (partition !== undefined)
        memoize(bucket.values, `${name} partition`, () => new Set()).add(partition);
    }
    const rank = bucket.kept[penaltyTier] ?? 0;
    bucket.kept[penaltyTier] = rank + 1;
    return { rank, thorough: isNewCombination && node.switches === 0 && !isPastFirstItem(node.run) };
  }

  /** Keeps just enough to bring a list of each length to its end, with and without failures. */
  #keepDeepInFanOut({ control, move }: Node, run: RunState): Kept | undefined {
    const key = `${control} ${listLengths(run).join()} ${move?.type === 'error'}`;
    if (this.#fanOutKeys.has(key)) return undefined;
    this.#fanOutKeys.add(key);
    return { rank: 0, thorough: false };
  }

  #isNew({ values }: Bucket, { name, value, partition }: Feature, { round }: Node): boolean {
    const seen = values.get(name);
    if (!seen) return round <= UNROLLED;
    if (seen.has(value)) return false;
    const { values: most, rounds } = this.#limits;
    if (seen.size < most) return true;
    if (partition === undefined || round >= rounds) return false;
    if (round > 0 && seen.size < rounds + most) return true;
    const partitions = values.get(`${name} partition`);
    return partitions?.has(partition) === false && partitions.size < MOST_PARTITIONS;
  }
}

/** Whether only later items of a fan-out are running. They need not try every sample, as the first did. */
function isPastFirstItem({ invocations }: RunState): boolean {
  const working = Object.values(invocations).filter(({ item, tasks }) => item && tasks.length > 0);
  return working.length > 0 && working.every(({ item }) => item?.some((index) => index > 0));
}

/** Past the first few items of a fan-out, or anywhere in a long one. */
function isDeepInFanOut({ move }: Node, run: RunState): boolean {
  if (!move || !('item' in move)) return false;
  return itemOf(move) >= DEEP_ITEM || listLengths(run).some((length) => length > LONG_LIST);
}

/** One leaf of a run's data. `partition` is its equivalence class under the guards, if any may read it. */
type Feature = { readonly name: string; readonly value: unknown; readonly partition?: string };

/** A run's control state: the active states and what they wait for, without the data. */
export function controlStateOf(run: RunState, isFinal: (state: string) => boolean): string {
  if (run.ended) return 'done';
  const parts = Object.values(run.frames).map(({ route, item = [], position }) => {
    const scope = scopeOf(route);
    // Final states count as data, or seven regions with three ends each would make 2,187 control states.
    const working = position.active.filter((path) => !isFinal(scope + path));
    return `${item.join()}${scope}${working.sort().join()}`;
  });
  let next: { readonly at: number; readonly name: string } | undefined;
  for (const { command, owner, slot, status } of Object.values(run.tasks)) {
    if (command.type !== 'delay') {
      const { route = [], item = [], abandoned = '' } = run.invocations[owner] ?? {};
      parts.push(`${route.join()} ${item.join()} ${slot} ${status} ${abandoned}`);
    } else if (!next || command.at < next.at) next = { at: command.at, name: command.name ?? slot };
  }
  // A loop may abandon an effect in each round. Counted once, they let it come back to the same state.
  return `${[...new Set(parts)].sort().join('|')} ${next?.name} ${run.cancelled?.code} ${run.stopped?.error?.code}`;
}

/** A run's data, flattened. */
function featuresOf(run: RunState, clues: Clues, isFinal: (state: string) => boolean): Feature[] {
  const features: Feature[] = [];
  const add = (name: string, field: string, value: Data, isContext = false, depth = 0): void => {
    if (isRecord(value)) {
      if (depth < DEEPEST)
        for (const key of Object.keys(value)) add(`${name}.${key}`, key, value[key], isContext, depth + 1);
      return;
    }
    const scalar = isList(value) ? value.length : value instanceof Date ? value.getTime() : value;
    const literals = isContext ? clues.aboutContext(field) : clues.about(field);
    features.push({
      name,
      value: scalar,
      partition: literals && partitionOf(scalar, literals, clues.extraSamples),
    });
    if (!isList(value)) return;
    for (const item of value.slice(-ELEMENTS_READ)) add(`${name}[]`, field, item, isContext, depth + 1);
  };
  const flag = (name: string, value: string): void => void features.push({ name, value, partition: value });

  for (const { route, item = [], position, visits, tagged } of Object.values(run.frames)) {
    const scope = scopeOf(route);
    const frame = `${scope}${item.join()}`;
    add(`${frame} context`, 'context', position.context, true);
    for (const [step, value] of Object.entries(visits))
      features.push({ name: `${frame} visits ${step}`, value, partition: '' });
    for (const [state, paths] of Object.entries(position.history))
      flag(`${frame} history ${state}`, paths.join());
    for (const path of position.active) if (isFinal(scope + path)) flag(`${frame} in ${path}`, 'final');
    features.push({ name: `${frame} tagged`, value: tagged?.tag });
  }
  for (const { route, item = [], input, memory } of Object.values(run.invocations)) {
    // An approval hands its input on, and a fan-out its items' results.
    add(`${route.join()} ${item.join()} input`, '', input);
    add(`${route.join()} ${item.join()} memory`, '', memory);
  }
  for (const { command, slot } of Object.values(run.tasks)) {
    if (command.type === 'delay')
      features.push({ name: `timer ${command.name ?? slot}`, value: command.at - run.updatedAt });
  }
  for (const { covers, value } of run.grants) add(`grant ${covers}`, '', { value, given: true });
  return features;
}

function partitionOf(value: Data, { numbers, strings }: Literals, exact: boolean): string {
  if (typeof value === 'number') {
    if (exact || numbers.length === 0) return exact ? String(value) : String(Math.sign(value));
    const above = numbers.filter((point) => point < value).length;
    return `${above}${numbers.includes(value) ? '=' : ''}`;
  }
  if (typeof value !== 'string') return JSON.stringify(value) ?? '';
  if (exact || value === '' || strings.includes(value)) return `"${value}`;
  // With no literal in sight, the guard compares it with a constant or with another field.
  if (strings.length === 0 && numbers.length === 0) return `"${value.slice(0, 40)}`;
  return `${strings.findIndex((text) => value.includes(text))} ${numbers.filter((n) => n < value.length).length}`;
}
