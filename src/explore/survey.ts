import { stepsIn } from '../core/chart.ts';
import type { Workflow } from '../core/workflow.ts';
import { chartsOf } from './charts.ts';
import { type Miss, missesIn, witnessesIn } from './coverage.ts';
import { faultsIn, type Sighting } from './findings.ts';
import type { Node } from './node.ts';
import type { ExploreOptions } from './path.ts';
import { readClues } from './samples/clues.ts';
import { type Search, search, type SearchLimits } from './search.ts';
import { Stepper } from './stepper.ts';
import type { Work } from './work.ts';

/** What the searches of one workflow saw between them. */
export type Survey = {
  readonly searches: readonly [Search, ...Search[]];
  readonly nodes: readonly Node[];
  readonly faults: readonly Sighting[];
  /** The nodes that show a fault for certain. */
  readonly failing: readonly Node[];
  readonly witnesses: ReadonlyMap<string, Node>;
  readonly misses: readonly Miss[];
};

/** Searches once, and then in other ways for as long as a state that was reached has a transition missing. */
export function* survey(workflow: Workflow, stepper: Stepper, limits: SearchLimits): Work<Survey> {
  const first = yield* search(stepper, limits);
  let seen = yield* combine(workflow, [first]);
  for (const further of furtherSearches(workflow, stepper, limits, first)) {
    if (!seen.misses.some(({ nearest }) => nearest)) break;
    seen = yield* combine(workflow, [...seen.searches, yield* further()]);
  }
  return seen;
}

/** A transition counts as covered only if a path will take it, and no path goes through a doubtful fault. */
function* combine(workflow: Workflow, searches: Survey['searches']): Work<Survey> {
  yield;
  const nodes = searches.flatMap((each) => each.nodes);
  const faults = faultsIn(nodes);
  const failing = faults.flatMap(({ node, finding }) => (finding.severity === 'error' ? node : []));
  yield;
  const witnesses = witnessesIn([...nodes.filter(({ fault }) => !fault), ...failing]);
  yield;
  return { searches, nodes, faults, failing, witnesses, misses: missesIn(workflow, nodes, witnesses) };
}

/** Searches that may find what the first one missed, the cheapest first. */
function furtherSearches(
  workflow: Workflow,
  stepper: Stepper,
  limits: SearchLimits,
  first: Search,
): (() => Work<Search>)[] {
  // One that ran out of moves never got to the far states. A lean one does.
  if (first.unfinished.length > 0)
    return [() => search(stepper, { ...limits, width: 1, values: 1, switches: 0 })];
  const further = { ...limits, moves: limits.moves / 3, rounds: limits.rounds * 10 };
  const everyCombination = (): Work<Search> => search(stepper, { ...further, width: Infinity });
  const moreSamples = (): Work<Search> =>
    search(new Stepper(workflow, readClues(workflow, true), stepper), {
      ...further,
      switches: limits.switches + 1,
    });
  return first.narrow ? [everyCombination, moreSamples] : [moreSamples];
}

/** A large chart gets less width, so that the work stays about the same. */
export function limitsFor(
  workflow: Workflow,
  { clues }: Stepper,
  { orders, limit = 30_000 }: ExploreOptions,
): SearchLimits {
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
