import type { AnyStateMachine } from 'xstate';
import { stepsIn } from '../core/chart.ts';
import { KeelsonError } from '../core/errors.ts';
import { toWorkflow, type Workflow } from '../core/workflow.ts';
import { chartsOf, transitionsIn } from './charts.ts';
import { hintFor, type Miss, missesIn, uncovered, witnessesIn } from './coverage.ts';
import { distancesToEnd } from './distances.ts';
import { faultsIn } from './findings.ts';
import { endless, traps, unboundedLoops } from './loops.ts';
import { AUTOMATIC, isPlainer, loopName, type Node } from './node.ts';
import { once } from './once.ts';
import type { Exploration, ExploreOptions, Path } from './path.ts';
import { pathsThrough } from './paths.ts';
import { readClues } from './samples/clues.ts';
import { type Search, search, type SearchLimits } from './search.ts';
import { Stepper } from './stepper.ts';

export type { Choice, Coverage, End, Exploration, ExploreOptions, Move, Path } from './path.ts';

const MOST_SIMPLE_PATHS = 1000;

/** Tries a workflow's samples, errors, decisions, timers and events on the kernel. It runs no step. */
export function explore(given: Workflow | AnyStateMachine, options: ExploreOptions = {}): Exploration {
  const workflow = toWorkflow(given);
  const stepper = new Stepper(workflow, readClues(workflow));
  const limits = limitsFor(workflow, stepper, options);
  const first = search(stepper, limits);
  const searches = [first];

  let seen = survey(workflow, searches);
  for (const further of furtherSearches(workflow, stepper, limits, first)) {
    if (!seen.misses.some(({ nearest }) => nearest)) break;
    searches.push(further());
    seen = survey(workflow, searches);
  }

  const { nodes, faults, witnesses, misses } = seen;
  const simple =
    options.mode === 'all'
      ? search(stepper, { ...limits, routes: true, switches: options.orders === 'all' ? Infinity : 0 })
      : undefined;
  const routes = firstOfEach(
    simple?.nodes ?? [],
    ({ end, fault, route, detours }) => end && !fault && detours < AUTOMATIC && `${route} ${end.state}`,
  );
  // A transition whose code throws is never taken, and has its finding already.
  const threw = new Set(
    faults.flatMap(({ node, finding }) => (node.end?.error === 'chart_error' ? finding.state : [])),
  );
  const stuck = traps(nodes, first.unfinished);
  const total = transitionsIn(workflow).length;
  let paths: Path[] | undefined;
  return {
    // A check needs no paths, and bringing each to its end can cost as much as the search.
    get paths() {
      const endings = firstOfEach(
        nodes,
        ({ end, fault, detours }) =>
          end && !fault && detours < AUTOMATIC && `${end.state} ${end.error ? 'stopped' : end.outcome}`,
      );
      const failing = faults.flatMap(({ node, finding }) => (finding.severity === 'error' ? node : []));
      const goals = [
        ...[...(simple ? routes.slice(0, MOST_SIMPLE_PATHS) : endings), ...failing].map((node) => ({ node })),
        ...[...witnesses].map(([purpose, node]) => ({ node, purpose })),
      ];
      const start = nodes.slice(0, goals.length === 0 ? 1 : 0).filter(({ fault }) => !fault);
      return (paths ??= pathsThrough(
        [...goals, ...start.map((node) => ({ node }))],
        stepper,
        distancesToEnd(nodes),
      ));
    },
    transitions: {
      covered: total - misses.length,
      total,
      missed: misses.map((miss) => ({ id: miss.transition.id, hint: hintFor(workflow, miss) })),
    },
    findings: [
      ...[
        ...faults,
        ...unboundedLoops(workflow, nodes),
        ...(stuck.length > 0 ? stuck : endless(searches.findLast(({ looping }) => looping)?.looping, misses)),
      ].map(({ finding }) => finding),
      ...misses.flatMap((miss) => (threw.has(miss.transition.source) ? [] : uncovered(workflow, miss))),
    ],
    cut:
      nodes.length === 0
        ? 'No sample passed the input schema. Add samples to the workflow.'
        : (cutOf(misses.length > 0 ? searches : [first]) ??
          (simple && (simple.unfinished.length > 0 || routes.length > MOST_SIMPLE_PATHS)
            ? `There are more simple paths than the ${Math.min(routes.length, MOST_SIMPLE_PATHS)} listed.`
            : null)),
  };
}

/** Searches that may find what the first one missed, the cheapest first. */
function furtherSearches(
  workflow: Workflow,
  stepper: Stepper,
  limits: SearchLimits,
  first: Search,
): (() => Search)[] {
  // One that ran out of moves never got to the far states. A lean one does.
  if (first.unfinished.length > 0)
    return [() => search(stepper, { ...limits, width: 1, values: 1, switches: 0 })];
  const further = { ...limits, moves: limits.moves / 3, rounds: limits.rounds * 10 };
  const everyCombination = (): Search => search(stepper, { ...further, width: Infinity });
  const moreSamples = (): Search =>
    search(new Stepper(workflow, readClues(workflow, true), stepper), {
      ...further,
      switches: limits.switches + 1,
    });
  return first.narrow ? [everyCombination, moreSamples] : [moreSamples];
}

function limitsFor(
  workflow: Workflow,
  { clues }: Stepper,
  { mode, orders, limit = 30_000 }: ExploreOptions,
): SearchLimits {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_request', problem);
  };
  if (mode !== undefined && mode !== 'transitions' && mode !== 'all')
    refuse(`mode is 'transitions' or 'all', not ${JSON.stringify(mode)}.`);
  if (orders !== undefined && orders !== 'reduced' && orders !== 'all')
    refuse(`orders is 'reduced' or 'all', not ${JSON.stringify(orders)}.`);
  if (!(limit >= 1)) refuse(`limit is a number of moves, 1 or more, not ${JSON.stringify(limit)}.`);

  const states = chartsOf(workflow).reduce((sum, { workflow: { chart } }) => sum + chart.states.length, 0);
  const visits = [...workflow.invokes.values()]
    .flatMap(({ step }) => stepsIn(step))
    .map(({ traits }) => traits.maxVisits ?? 0);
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

type Survey = {
  readonly nodes: readonly Node[];
  readonly faults: ReturnType<typeof faultsIn>;
  readonly witnesses: ReadonlyMap<string, Node>;
  readonly misses: readonly Miss[];
};

/** A transition counts as covered only if a path will take it, and no path goes through a doubtful fault. */
function survey(workflow: Workflow, searches: readonly Search[]): Survey {
  const nodes = searches.flatMap((each) => each.nodes);
  const faults = faultsIn(nodes);
  const failing = faults.flatMap(({ node, finding }) => (finding.severity === 'error' ? node : []));
  const witnesses = witnessesIn([...nodes.filter(({ fault }) => !fault), ...failing]);
  return { nodes, faults, witnesses, misses: missesIn(workflow, nodes, witnesses) };
}

/** For each key, the first of the plainest nodes. */
function firstOfEach(nodes: readonly Node[], keyOf: (node: Node) => string | false | undefined): Node[] {
  const found = new Map<string, Node>();
  for (const node of nodes) {
    const key = keyOf(node);
    if (
      key &&
      isPlainer(
        node,
        once(found, key, () => node),
      )
    )
      found.set(key, node);
  }
  return [...found.values()];
}

function cutOf(searches: readonly Search[]): string | undefined {
  const looping = searches.findLast((each) => each.looping)?.looping;
  if (looping) return `The loop ${loopName(looping)} was still going after ${looping.round} rounds.`;
  const stopped = searches.find(({ unfinished }) => unfinished.length > 0);
  if (!stopped) return undefined;
  return `The search stopped after ${stopped.nodes.length} moves, with ${stopped.unfinished.length} states still to try. Raise limit to go further.`;
}
