import { domainOf, enter } from '../check/graph/entry.ts';
import { linkStates } from '../check/graph/states.ts';
import { itemStep, type States, statesOf } from '../core/chart-states.ts';
import type { Chart, Trigger } from '../core/chart.ts';
import { roundUsd } from '../core/cost.ts';
import { memoize } from '../core/memoize.ts';
import { sameTransition, type ScopedTransition, transitionsIn } from '../core/same-transition.ts';
import type { ApprovalStats, StateStats, Stats, TransitionStats } from '../core/stats.ts';
import { type Counts, STEP, type Tally } from './tally.ts';

/** What the tallies of all charts say of one state. `steps` has the counters of each depth of fan-outs. */
type Totals = { visits: number; isApproval: boolean; steps: number[][]; fields: Map<string, number> };

/** Turns counts into figures for each state and transition. `charts` are by hash, and `current` gives the order. */
export function toStats(
  tally: Tally,
  charts: ReadonlyMap<string, Chart | undefined>,
  current: Chart | undefined,
): Pick<Stats, 'otherCharts' | 'usd' | 'states' | 'transitions' | 'approvals'> {
  const totals = new Map<string, Totals>();
  const totalsOf = (state: string): Totals =>
    memoize(totals, state, () => ({ visits: 0, isApproval: false, steps: [], fields: new Map() }));
  const today: States = current ? statesOf(current) : new Map();
  const known = transitionsIn(today);
  const transitions = new Map([...known].map(([id, each]) => [id, toTransition(id, each)]));
  for (const [path, { state }] of today)
    if (state.path !== '' && state.type !== 'history') totalsOf(path).isApproval = isApproval(today, path);

  for (const [hash, counts] of tally.charts) {
    const chart = charts.get(hash);
    const states: States = chart ? statesOf(chart) : new Map();
    const own = transitionsIn(states);
    for (const [state, visits] of visitsIn(counts, states, own)) totalsOf(state).visits += visits;
    for (const [key, row] of counts) {
      const [, kind, depth, name = ''] = /^(\w)(\d*) ([^]*)$/.exec(key) ?? [];
      const [count = 0] = row;
      if (kind === 's') {
        const state = totalsOf(name);
        const sums = (state.steps[Number(depth)] ??= []);
        const asks = isApproval(states, name);
        state.isApproval ||= asks;
        for (const [counter, amount] of row.entries())
          sums[counter] = (sums[counter] ?? 0) + (counter === STEP.automatic && !asks ? 0 : amount);
      } else if (kind === 'e') {
        const [state = '', field = ''] = name.split(/\n([^]*)/);
        totalsOf(state).fields.set(field, (totalsOf(state).fields.get(field) ?? 0) + count);
      } else if (kind === 't') {
        const taken = own.get(name);
        if (!taken) continue;
        const id = hash === current?.hash ? name : sameTransition(taken, known);
        const gone = toTransition(null, taken);
        const before = memoize(transitions, id ?? JSON.stringify(gone), () => gone);
        transitions.set(id ?? JSON.stringify(gone), { ...before, count: before.count + count });
      }
    }
  }
  const all = inOrder(totals, today);
  const others = [...tally.charts].filter(([hash, counts]) => hash !== current?.hash && counts.size > 0);
  return {
    ...(others.length > 0 && { otherCharts: others.length }),
    usd: roundUsd(all.reduce((usd, [, each]) => usd + sumOf(each, STEP.usd), 0)),
    states: all.map(([state, each]) => toState(state, each, all)),
    transitions: inOrder(transitions, known).map(([, each]) => each),
    approvals: all.flatMap(([state, each]) => (each.isApproval ? toApproval(state, each) : [])),
  };
}

/** Those of the current chart as they are, and then the rest by name, so that it does not matter which run was read first. */
function inOrder<Value>(all: Map<string, Value>, current: ReadonlyMap<string, unknown>): [string, Value][] {
  const gone = [...all].filter(([key]) => !current.has(key)).toSorted(([a], [b]) => (a < b ? -1 : 1));
  return [...[...all].filter(([key]) => current.has(key)), ...gone];
}

function isApproval(states: States, path: string): boolean {
  return states.get(path)?.state.invokes.some(({ step }) => itemStep(step).approval) ?? false;
}

/** A state with a step has as many visits as that started. Any other, as many as the transitions that enter it. */
function visitsIn(
  counts: Counts,
  states: States,
  transitions: ReadonlyMap<string, ScopedTransition>,
): Map<string, number> {
  const visits = new Map<string, number>();
  const linked = new Map<string, ReturnType<typeof linkStates>>();
  const outermost = new Map<string, number>();
  for (const [key, [count = 0]] of counts) {
    const name = key.slice(key.indexOf(' ') + 1);
    if (key.startsWith('s')) {
      const depth = Number.parseInt(key.slice(1));
      if (depth > (outermost.get(name) ?? Infinity)) continue;
      outermost.set(name, depth);
      visits.set(name, Math.ceil(count / (states.get(name)?.state.invokes.length || 1)));
      continue;
    }
    const taken = key.startsWith('t') ? transitions.get(name) : undefined;
    const scope = key.startsWith('i') ? name : taken?.scope;
    const chart = scope === undefined ? undefined : states.get(scope)?.chart;
    if (!chart || scope === undefined || taken?.transition.targets.length === 0) continue;
    const inChart = memoize(linked, scope, () => linkStates(chart));
    const domain = taken && domainOf(inChart, taken.transition);
    for (const { path } of enter(inChart, domain, taken?.transition.targets ?? [], new Map()).entered) {
      if (path !== '' && states.get(scope + path)?.state.invokes.length === 0)
        visits.set(scope + path, (visits.get(scope + path) ?? 0) + count);
    }
  }
  return visits;
}

function sumOf({ steps }: Totals, counter: number): number {
  return steps.reduce((sum, row) => sum + (row[counter] ?? 0), 0);
}

function toState(state: string, totals: Totals, all: readonly [string, Totals][]): StateStats {
  const [own = [], ...inner] = totals.steps.filter(Boolean);
  const items = inner.at(-1) ?? [];
  const isInside = (other: string): boolean =>
    other === state || (other.startsWith(state) && /^(\[\d+\])?\//.test(other.slice(state.length)));
  const withChild = (counter: number): number =>
    all.reduce((sum, [other, each]) => sum + (isInside(other) ? sumOf(each, counter) : 0), 0);
  const ended = own[STEP.ended] ?? 0;
  return {
    state,
    visits: totals.visits,
    failures: own[STEP.failed] ?? 0,
    items: items[STEP.started] ?? 0,
    itemFailures: items[STEP.failed] ?? 0,
    meanMs: ended > 0 ? Math.round((own[STEP.ms] ?? 0) / ended) : null,
    usd: roundUsd(withChild(STEP.usd)),
    repairs: withChild(STEP.repairs),
  };
}

function toApproval(state: string, totals: Totals): ApprovalStats {
  return {
    state,
    automatic: sumOf(totals, STEP.automatic),
    approved: sumOf(totals, STEP.approved),
    rejected: sumOf(totals, STEP.rejected),
    expired: sumOf(totals, STEP.expired),
    edited: sumOf(totals, STEP.edited),
    fields: Object.fromEntries([...totals.fields].sort(([, a], [, b]) => b - a)),
  };
}

function toTransition(id: string | null, { scope, transition }: ScopedTransition): TransitionStats {
  const { source, targets, trigger } = transition;
  return {
    id,
    source: scope + source,
    targets: targets.map((each) => scope + each),
    trigger: triggerName(trigger),
    count: 0,
  };
}

function triggerName(trigger: Trigger): string {
  if (trigger.type === 'event') return trigger.event;
  return trigger.type === 'after' ? `after ${trigger.delay}` : trigger.type;
}
