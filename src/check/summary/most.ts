import { priceOf, type Prices, roundUsd } from '../../core/cost.ts';
import { unpricedOption } from '../../core/provider-options.ts';
import { MAX_PROBES, type Step, type Traits } from '../../core/step.ts';
import { worstCaseOf } from '../../cost/worst-case.ts';
import type { Graph, Move, Node } from '../graph/graph.ts';
import { allMoves, components } from '../graph/search.ts';
import { isInRegion, isLeaf } from '../graph/states.ts';
import type { Scope, Site } from '../scope.ts';

/** The most that one run can take. `null` is no limit at all. */
export type Ceiling = {
  readonly most: number | null;
  /** The chart's own bounds give it, or the budget cuts in first. */
  readonly limitedBy: 'chart' | 'budget' | null;
};

/** What the bounds depend on in the engine that will run the workflow. */
export type EngineTerms = { readonly prices: Prices; readonly patience?: number };

type ModelTraits = NonNullable<Traits['model']>;

/** What one visit to a model step can take at most. */
type Measure = (model: ModelTraits) => number;

function mostCalls({ maxCalls, maxAnswers = 1, patience }: ModelTraits, engine: EngineTerms): number {
  return maxCalls + ((patience ?? engine.patience) ? maxAnswers * MAX_PROBES : 0);
}

export function mostModelCalls(scope: Scope, engine: EngineTerms): Ceiling {
  return capped(
    ofChart(scope, (model) => mostCalls(model, engine)),
    scope.workflow.limits.modelCalls,
  );
}

/** A prompt's size is not known before a run, so each call counts as the largest that a model takes. */
export function mostUsd(scope: Scope, engine: EngineTerms): Ceiling {
  const { prices } = engine;
  const usd = ofChart(scope, (model) => {
    const price = priceOf(prices, model.name);
    if (!price || unpricedOption(model, price)) return Infinity;
    return (
      mostCalls(model, engine) * (worstCaseOf({ ...model, model: model.name }, Infinity, prices).usd ?? 0)
    );
  });
  return capped(roundUsd(usd), scope.workflow.limits.usd);
}

function capped(byChart: number, limit: number | null): Ceiling {
  if (limit !== null && limit < byChart) return { most: limit, limitedBy: 'budget' };
  return byChart === Infinity ? { most: null, limitedBy: null } : { most: byChart, limitedBy: 'chart' };
}

/** The dearest route, plus all steps that can run beside it: those in regions, or on states with others inside. */
function ofChart(scope: Scope, measure: Measure): number {
  const { graph, sites } = scope;
  const ofSite = (site: Site): number => times(ofStep(site, site.invoke.step, measure), () => visits(site));
  const isOnRoute = ({ state }: Site): boolean => graph.complete && isLeaf(state) && !isInRegion(state);

  const dearest = new Map<Node, number>();
  let most = 0;
  for (const { nodes } of components(graph, () => true).toReversed()) {
    const leaves = new Set([...nodes].map(({ leaf }) => leaf));
    const next = [...nodes].flatMap(({ moves }) => moves.flatMap(({ to }) => to));
    const rest = next.reduce((best, node) => Math.max(best, dearest.get(node) ?? 0), 0);
    const total = rest + sum(sites.filter((site) => isOnRoute(site) && leaves.has(site.state)).map(ofSite));
    for (const node of nodes) dearest.set(node, total);
    most = Math.max(most, total);
  }
  return most + sum(sites.filter((site) => !isOnRoute(site)).map(ofSite));
}

/** One visit. After `step_failed` the kernel may begin a step again, `retries` times. */
function ofStep(site: Site, { traits }: Step, measure: Measure): number {
  const { model, fanOut, fallback, retries } = traits;
  const child = site.children.find(({ workflow }) => workflow === traits.child);
  const attempt =
    (model ? measure(model) : 0) +
    (fanOut ? fanOut.max * ofStep(site, fanOut.each, measure) : 0) +
    (child ? ofChart(child, measure) : 0);
  return attempt * (1 + retries) + (fallback ? ofStep(site, fallback, measure) : 0);
}

/** How often one run of its chart can start the site's step. */
function visits({ scope, state, invoke }: Site): number {
  const own = invoke.step.traits.maxVisits ?? Infinity;
  const { graph } = scope;
  if (!graph.complete) return own;
  const enters = (move: Move): boolean => move.entered.includes(state) && !move.carried;
  const loops = components(graph, () => true).filter(({ moves }) => moves.some(enters));
  if (loops.length === 0) return Math.min(own, entries(graph, enters));

  // Each further round uses up a visit of some step with maxVisits, unless a round can avoid them all.
  const counted = new Map<string, number>();
  const isFree = ({ signal }: Move): boolean => {
    if (!('invoke' in signal) || signal.invoke.step.traits.maxVisits === undefined) return true;
    return signal.type === 'error' && (signal.code === 'visit_limit' || signal.code === 'invalid_input');
  };
  if (components(graph, isFree).some(({ moves }) => moves.some(enters))) return own;
  for (const { signal } of loops.flatMap(({ moves }) => moves)) {
    if ('invoke' in signal) counted.set(signal.invoke.name, signal.invoke.step.traits.maxVisits ?? 0);
  }
  return Math.min(own, entries(graph, enters) + sum([...counted.values()]));
}

/** Outside loops a state is entered once, unless a history state brings a run back to it. */
function entries(graph: Graph, enters: (move: Move) => boolean): number {
  const arrivals = new Set([
    ...graph.start.to,
    ...allMoves(graph)
      .filter(enters)
      .flatMap(({ to }) => to),
  ]);
  const leaves = [...arrivals].map(({ leaf }) => leaf);
  return 1 + leaves.length - new Set(leaves).size;
}

/** Nothing, however often, is nothing. */
function times(amount: number, count: () => number): number {
  return amount === 0 ? 0 : amount * count();
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}
