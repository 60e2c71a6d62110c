import { stepsIn } from '../../core/chart.ts';
import type { Workflow } from '../../core/workflow.ts';
import { chartsOf } from '../charts.ts';
import { type Miss, missesIn, type Witnesses, witnessesIn } from '../findings/coverage.ts';
import { type Counterexample, counterexamplesIn } from '../findings/faults.ts';
import { Simulator } from '../moves/simulator.ts';
import type { Pausable } from '../pausable.ts';
import { type Clues, readClues } from '../samples/clues.ts';
import type { ExploreOptions } from '../types.ts';
import { StateGraph } from './graph.ts';
import type { Node } from './node.ts';
import { type Kept, Pruner, type PruningLimits, type PruningReport } from './pruning.ts';
import { Reduction } from './reduction.ts';

type Limits = PruningLimits & { readonly switches: number; readonly moves: number };

export type Search = Readonly<PruningReport> & {
  /** Every node that was reached, in breadth-first order. */
  readonly nodes: readonly Node[];
  /** The frontier that was left when the search ran out of moves. */
  readonly unfinished: readonly Node[];
  readonly moves: number;
};

/** The combined results of a workflow's searches. */
export type Results = {
  readonly graph: StateGraph;
  readonly simulator: Simulator;
  readonly limits: Limits;
  readonly searches: readonly [Search, ...Search[]];
  readonly nodes: readonly Node[];
  readonly faults: readonly Counterexample[];
  /** The nodes whose fault is an error, not a warning. */
  readonly failing: readonly Node[];
  readonly witnesses: Witnesses;
  readonly misses: readonly Miss[];
};

export const DEFAULT_MOVES = 30_000;
const TIME_SLICE_MS = 10;
const BATCH_SIZE = 64;

/** Searches, and again with other limits while a state that was reached has an uncovered transition. */
export function* searchUntilCovered(workflow: Workflow, options: ExploreOptions): Pausable<Results> {
  const graph = new StateGraph();
  const simulator = new Simulator(workflow, readClues(workflow));
  const limits = limitsFor(workflow, simulator.clues, options);
  const searches: [Search, ...Search[]] = [yield* search(graph, simulator, limits)];
  const followUps = followUpsAfter(searches[0], limits);
  for (;;) {
    yield;
    const nodes = searches.flatMap((each) => each.nodes);
    const faults = counterexamplesIn(nodes);
    const failing = faults.flatMap(({ node, finding }) => (finding.severity === 'error' ? node : []));
    yield;
    const witnesses = witnessesIn(nodes, failing);
    yield;
    const misses = missesIn(workflow, nodes, witnesses);
    const followUp = misses.some(({ nearest }) => nearest) && followUps.shift();
    if (!followUp) return { graph, simulator, limits, searches, nodes, faults, failing, witnesses, misses };
    const using = followUp.extraSamples
      ? new Simulator(workflow, readClues(workflow, true), simulator)
      : simulator;
    searches.push(yield* search(graph, using, { ...limits, ...followUp }));
  }
}

/** Breadth-first search: prunes each layer, then expands what is left. Where it pauses changes no result. */
export function* search(graph: StateGraph, simulator: Simulator, limits: Limits): Pausable<Search> {
  const pruner = new Pruner(simulator, limits);
  const kept = new Map<Node, Kept>();
  const reduction = new Reduction(simulator, kept, limits.switches);
  const firstMove = simulator.moves;
  let deadline = 0;
  const isOutOfTime = (): boolean => performance.now() > deadline;
  const isOutOfMoves = (): boolean => simulator.moves - firstMove >= limits.moves;
  function* pauseIfDue(): Pausable<void> {
    if (!isOutOfTime()) return;
    yield;
    deadline = performance.now() + TIME_SLICE_MS;
  }

  let layer = simulator.starts();
  graph.starts.push(...layer);
  const layers: Node[][] = [];
  const unfinished: Node[][] = [];
  while (layer.length > 0) {
    layers.push(layer);
    for (const node of reduction.representativesFirst(layer)) {
      yield* pauseIfDue();
      const verdict = pruner.keep(node);
      if (verdict) kept.set(node, verdict);
      else node.run = undefined;
    }
    const frontier = layer.filter((node) => kept.has(node));
    let done = 0;
    while (done < frontier.length && !isOutOfMoves()) {
      yield* pauseIfDue();
      const batch = frontier.slice(done, done + BATCH_SIZE);
      done += graph.expand(batch, reduction, () => isOutOfMoves() || isOutOfTime());
    }
    unfinished.push(frontier.slice(done));
    layer = frontier.flatMap((node) => graph.successors(node));
  }
  const moves = simulator.moves - firstMove;
  return { nodes: layers.flat(), unfinished: unfinished.flat(), moves, ...pruner.report };
}

/** Changes to the limits that may find what the first search missed, cheapest first. `extraSamples` adds samples. */
function followUpsAfter(first: Search, limits: Limits): (Partial<Limits> & { extraSamples?: true })[] {
  // A search that ran out of moves never got to the deep states. A narrow one does.
  if (first.unfinished.length > 0) return [{ width: 1, values: 1, switches: 0 }];
  const longer = { moves: limits.moves / 3, rounds: limits.rounds * 10 };
  const wider = first.tooNarrow ? [{ ...longer, width: Infinity }] : [];
  return [...wider, { ...longer, switches: limits.switches + 1, extraSamples: true }];
}

/** A large chart gets less width, so that the work stays about the same. */
function limitsFor(
  workflow: Workflow,
  clues: Clues,
  { orders, limit = DEFAULT_MOVES }: ExploreOptions,
): Limits {
  const states = chartsOf(workflow).reduce((sum, { workflow: { chart } }) => sum + chart.states.length, 0);
  const visits = [...workflow.invokes.values()]
    .flatMap(({ step }) => stepsIn(step))
    .map(({ traits }) => traits.maxVisits ?? 0);
  // A counter's bound is a literal beside `context`.
  const bounds = (clues.about('context')?.numbers ?? []).filter((bound) => bound <= 1000);
  return {
    width: Math.max(3, Math.min(24, Math.floor(200 / states))),
    rounds: Math.ceil(Math.max(100, ...visits, ...bounds)) + 2,
    values: 16,
    routes: false,
    switches: orders === 'all' ? Infinity : 1,
    moves: limit,
  };
}
