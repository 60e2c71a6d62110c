import type { AnyStateMachine } from 'xstate';
import { KeelsonError } from '../core/errors.ts';
import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { toWorkflow } from '../workflow/define.ts';
import { transitionsIn } from './charts.ts';
import { hintFor, uncovered } from './coverage.ts';
import { distancesToEnd } from './distances.ts';
import { endless, traps, unboundedLoops } from './loops.ts';
import { AUTOMATIC, isPlainer, loopName, loopRound, type Node } from './node.ts';
import type { End, Exploration, ExploreOptions, Path } from './path.ts';
import { type Goal, pathsThrough } from './paths.ts';
import { readClues } from './samples/clues.ts';
import { type Search, search, type SearchLimits } from './search.ts';
import { Stepper } from './stepper.ts';
import { limitsFor, survey, type Survey } from './survey.ts';
import { atOnce, type Work } from './work.ts';

const MOST_SIMPLE_PATHS = 1000;

/** An exploration without its paths. A check needs none, and they can cost as much as the search. */
export type Searched = Omit<Exploration, 'paths'> & { readonly findPaths: () => Work<Path[]> };

/** Tries a workflow's samples, errors, decisions, timers and events on the kernel. It runs no step. */
export function explore(given: Workflow | AnyStateMachine, options: ExploreOptions = {}): Exploration {
  const { findPaths, ...searched } = atOnce(exploring(given, options));
  let paths: Path[] | undefined;
  return {
    get paths() {
      return (paths ??= atOnce(findPaths()));
    },
    ...searched,
  };
}

/** The search of `explore`, as work that can be paused. */
export function* exploring(given: Workflow | AnyStateMachine, options: ExploreOptions): Work<Searched> {
  checkValues(options);
  const workflow = toWorkflow(given);
  yield;
  const stepper = new Stepper(workflow, readClues(workflow));
  const limits = limitsFor(workflow, stepper, options);
  const seen = yield* survey(workflow, stepper, limits);
  const simple = options.mode === 'all' ? yield* simplePaths(stepper, limits) : undefined;
  const total = transitionsIn(workflow).length;
  const looping = countedSearches(seen).findLast((each) => each.looping)?.looping;
  return {
    *findPaths() {
      const goals = goalsOf(seen, simple?.ends);
      return yield* pathsThrough(goals, stepper, yield* distancesToEnd(seen.nodes));
    },
    transitions: {
      covered: total - seen.misses.length,
      total,
      missed: seen.misses.map((miss) => ({ id: miss.transition.id, hint: hintFor(workflow, miss) })),
    },
    findings: yield* findingsOf(workflow, seen),
    cut: cutOf(seen, looping) ?? simple?.cut ?? null,
    runaway: looping ? loopRound(looping).flat() : null,
  };
}

function checkValues({ mode, orders, limit = 1 }: ExploreOptions): void {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_request', problem);
  };
  if (mode !== undefined && mode !== 'transitions' && mode !== 'all')
    refuse(`mode is 'transitions' or 'all', not ${JSON.stringify(mode)}.`);
  if (orders !== undefined && orders !== 'reduced' && orders !== 'all')
    refuse(`orders is 'reduced' or 'all', not ${JSON.stringify(orders)}.`);
  if (typeof limit !== 'number' || !(limit >= 1))
    refuse(`limit is a number of moves, 1 or more, not ${JSON.stringify(limit)}.`);
}

/** The end of each route that comes to no point twice. */
function* simplePaths(stepper: Stepper, limits: SearchLimits): Work<{ ends: Node[]; cut?: string }> {
  const switches = limits.switches === Infinity ? Infinity : 0;
  const { nodes, unfinished } = yield* search(stepper, { ...limits, routes: true, switches });
  const all = plainestEnds(nodes, ({ state }, { route }) => `${route} ${state}`);
  const ends = all.slice(0, MOST_SIMPLE_PATHS);
  const whole = unfinished.length === 0 && ends.length === all.length;
  return whole ? { ends } : { ends, cut: `There are more simple paths than the ${ends.length} listed.` };
}

function goalsOf({ nodes, failing, witnesses }: Survey, simple: readonly Node[] | undefined): Goal[] {
  const ends =
    simple ?? plainestEnds(nodes, ({ state, error, outcome }) => `${state} ${error ? 'stopped' : outcome}`);
  const goals = [
    ...[...ends, ...failing].map((node) => ({ node })),
    ...[...witnesses].map(([purpose, node]) => ({ node, purpose })),
  ];
  return goals.length > 0 ? goals : nodes.slice(0, 1).flatMap((node) => (node.fault ? [] : { node }));
}

/** Of the nodes where a run ended without a fault, the plainest for each key. */
function plainestEnds(nodes: readonly Node[], keyOf: (end: End, node: Node) => string): Node[] {
  const found = new Map<string, Node>();
  for (const node of nodes) {
    if (!node.end || node.fault || node.detours >= AUTOMATIC) continue;
    const key = keyOf(node.end, node);
    const known = found.get(key);
    if (!known || isPlainer(node, known)) found.set(key, node);
  }
  return [...found.values()];
}

function* findingsOf(workflow: Workflow, { searches, nodes, faults, misses }: Survey): Work<Finding[]> {
  yield;
  const trapped = yield* traps(nodes, searches[0].unfinished);
  yield;
  const looping = searches.findLast((each) => each.looping)?.looping;
  const loops = [
    ...unboundedLoops(workflow, nodes),
    ...(trapped.length > 0 ? trapped : endless(looping, misses)),
  ];
  // A transition whose code throws is never taken, and has its finding already.
  const threw = new Set(
    faults.flatMap(({ node, finding }) => (node.end?.error === 'chart_error' ? finding.state : [])),
  );
  return [
    ...[...faults, ...loops].map(({ finding }) => finding),
    ...misses.flatMap((miss) => (threw.has(miss.transition.source) ? [] : uncovered(workflow, miss))),
  ];
}

/** The further searches were only for missing transitions, so their bounds matter only if some still are. */
function countedSearches({ searches, misses }: Survey): readonly Search[] {
  return misses.length > 0 ? searches : searches.slice(0, 1);
}

function cutOf(seen: Survey, looping: Node | undefined): string | undefined {
  if (seen.nodes.length === 0) return 'No sample passed the input schema. Add samples to the workflow.';
  if (looping) return `The loop ${loopName(looping)} was still going after ${looping.round} rounds.`;
  const stopped = countedSearches(seen).find(({ unfinished }) => unfinished.length > 0);
  if (!stopped) return undefined;
  return `The search stopped after ${stopped.nodes.length} moves, with ${stopped.unfinished.length} states still to try. Raise limit to go further.`;
}
