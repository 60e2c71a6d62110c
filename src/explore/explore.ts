import type { AnyStateMachine } from 'xstate';
import { summarizeValues } from '../check/summary/values.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { toWorkflow } from '../workflow/define.ts';
import { transitionsIn } from './charts.ts';
import { hintFor, uncovered } from './findings/coverage.ts';
import { deadEnds, neverExitedLoop, unboundedLoops } from './findings/loops.ts';
import { lastRound, loopName, type Node } from './graph/node.ts';
import { pathsFor, simplePaths } from './graph/paths.ts';
import { DEFAULT_MOVES, type Results, type Search, searchUntilCovered } from './graph/search.ts';
import { Hang, interruptible } from './hangs.ts';
import { type Pausable, runSync } from './pausable.ts';
import type { Exploration, ExploreOptions, Path } from './types.ts';

/** An exploration without its paths. A check needs none, and they can cost as much as the search. */
export type Searched = Omit<Exploration, 'paths'> & {
  readonly findPaths: () => Pausable<Path[]>;
  /** The nodes at which fields left a run, if the graph does not prove how all of them do. */
  readonly departures: readonly Node[];
};

/** Searches a workflow's state space for findings and test paths. Samples stand in for its steps. */
export function explore(given: Workflow | AnyStateMachine, options: ExploreOptions = {}): Exploration {
  const { findPaths, departures: _departures, ...searched } = runSync(exploring(given, options));
  let paths: Path[] | undefined;
  return {
    get paths() {
      return (paths ??= runSync(findPaths()));
    },
    ...searched,
  };
}

/** `explore`, as a pausable computation. */
export function* exploring(given: Workflow | AnyStateMachine, options: ExploreOptions): Pausable<Searched> {
  validateOptions(options);
  const workflow = toWorkflow(given);
  yield;
  // The search needs this proof, which is remembered. On a large chart it takes long enough to pass for a hang.
  summarizeValues(workflow);
  yield;
  try {
    const scale = (options.limit ?? DEFAULT_MOVES) / DEFAULT_MOVES;
    const searched = yield* interruptible(() => searching(workflow, options), scale);
    return { ...searched, findPaths: () => interruptible(searched.findPaths, scale) };
  } catch (error) {
    if (error instanceof Hang) return interrupted(workflow, error);
    throw error;
  }
}

/** Each further try could take as long, so the first hang ends the search. */
function interrupted(workflow: Workflow, { state, message }: Hang): Searched {
  const hint = 'The search was interrupted.';
  const missed = transitionsIn(workflow).map(({ id }) => ({ id, hint }));
  return {
    *findPaths() {
      yield;
      return [];
    },
    transitions: { covered: 0, total: missed.length, missed },
    findings: [{ rule: 'chart-throws', severity: 'error', state, message, path: [], basis: 'samples' }],
    departures: [],
    cut: message,
    runaway: null,
  };
}

function* searching(workflow: Workflow, options: ExploreOptions): Pausable<Searched> {
  const results = yield* searchUntilCovered(workflow, options);
  const simple = options.mode === 'all' ? yield* simplePaths(results) : undefined;
  const total = transitionsIn(workflow).length;
  // Retries only look for missed transitions, so their bounds matter only if some are still missed.
  const counted = results.misses.length > 0 ? results.searches : results.searches.slice(0, 1);
  const looping = counted.findLast((each) => each.looping)?.looping;
  return {
    findPaths: () => pathsFor(results, simple?.ends),
    departures: results.nodes.filter(({ observed }) => observed.length > 0),
    transitions: {
      covered: total - results.misses.length,
      total,
      missed: results.misses.map((miss) => ({ id: miss.transition.id, hint: hintFor(workflow, miss) })),
    },
    findings: yield* findingsOf(workflow, results),
    cut: cutOf(counted, looping) ?? simple?.cut ?? null,
    runaway: looping ? lastRound(looping).flat() : null,
  };
}

function validateOptions({ mode, orders, limit = 1 }: ExploreOptions): void {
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

function* findingsOf(workflow: Workflow, { searches, nodes, faults, misses }: Results): Pausable<Finding[]> {
  yield;
  const stuck = yield* deadEnds(nodes, searches[0].unfinished);
  yield;
  const looping = searches.findLast((each) => each.looping)?.looping;
  const loops = [
    ...unboundedLoops(workflow, nodes),
    ...(stuck.length > 0 ? stuck : neverExitedLoop(looping, misses)),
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

function cutOf(searches: readonly Search[], looping: Node | undefined): string | undefined {
  if (searches.every(({ nodes }) => nodes.length === 0))
    return 'No sample passed the input schema. Add samples to the workflow.';
  if (looping) return `The loop ${loopName(looping)} was still going after ${looping.round} rounds.`;
  const stopped = searches.find(({ unfinished }) => unfinished.length > 0);
  if (!stopped) return undefined;
  return `The search stopped after ${stopped.moves} moves, with ${stopped.unfinished.length} states still to try. Raise limit to go further.`;
}
