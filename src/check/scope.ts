import type { Chart, ChartAction } from '../core/chart.ts';
import { memoize } from '../core/memoize.ts';
import type { Step } from '../core/step.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { stateNodes } from '../workflow/state-nodes.ts';
import { buildGraph, type Graph } from './graph/graph.ts';
import { type Events, eventsOf, joinEvents } from './graph/signals.ts';
import { readStates, type State } from './graph/states.ts';

/** One chart of a workflow: its own, or a child's at one place where it is invoked. */
export type Scope = {
  readonly workflow: Workflow;
  /** What a run puts in front of this chart's names. */
  readonly prefix: string;
  /** Where it is invoked. */
  readonly parent?: Site;
  readonly graph: Graph;
  readonly sites: readonly Site[];
};

/** One `invoke`, with the charts that it runs. */
export type Site = {
  readonly scope: Scope;
  readonly state: State;
  readonly invoke: Invoke;
  /** Its `input`: a function, a value or nothing. */
  readonly input: unknown;
  readonly children: readonly Scope[];
};

const known = new WeakMap<Workflow, Scope>();

export function rootScope(workflow: Workflow): Scope {
  return memoize(known, workflow, () => readScope(workflow, sentIn(workflow)));
}

/** The scope, and then those of all its children. */
export function scopesIn(scope: Scope): Scope[] {
  return [scope, ...scope.sites.flatMap((site) => site.children.flatMap(scopesIn))];
}

export function rootOf(scope: Scope): Scope {
  return scope.parent ? rootOf(scope.parent.scope) : scope;
}

/** The sites of all the charts of the workflow that this scope is in. */
export function allSites(scope: Scope): Site[] {
  return scopesIn(rootOf(scope)).flatMap(({ sites }) => sites);
}

/** The site, and then the sites that invoke its chart, up to the root's. */
export function sitesAround(site: Site): Site[] {
  return [site, ...(site.scope.parent ? sitesAround(site.scope.parent) : [])];
}

/** The steps that an invoke runs in its own chart: itself, its items and their fallbacks. */
export function partsOf(step: Step): Step[] {
  const inner = [step.traits.fanOut?.each, step.traits.fallback];
  return [step, ...inner.flatMap((part) => (part ? partsOf(part) : []))];
}

function childrenOf(step: Step): Workflow[] {
  return partsOf(step).flatMap(({ traits }) => traits.child ?? []);
}

function readScope(workflow: Workflow, sent: Events, parent?: Site): Scope {
  const states = readStates(workflow);
  const declared = workflow.events ? Object.keys(workflow.events) : 'any';
  const graph = buildGraph(states, {
    outside: parent ? [] : declared,
    raised: joinEvents([sent, eventsOf(actionsIn(workflow.chart), 'xstate.raise')]),
  });
  const sites: Site[] = [];
  const prefix = parent ? `${parent.scope.prefix}${parent.invoke.key}/` : '';
  const scope = { workflow, prefix, parent, graph, sites };
  for (const state of states.values()) {
    for (const [index, invoke] of state.invokes.entries()) {
      const children: Scope[] = [];
      const site = { scope, state, invoke, input: state.inputs[index], children };
      children.push(...childrenOf(invoke.step).map((child) => readScope(child, sent, site)));
      sites.push(site);
    }
  }
  return scope;
}

/** Whom a `sendTo` is for is not known before it runs, so any chart of the run may get it. */
function sentIn(workflow: Workflow): Events {
  // The chart does not list the actions of an `initial`, so they may send anything.
  if (
    stateNodes(workflow.machine).some((node) => node.type === 'compound' && node.initial.actions.length > 0)
  )
    return 'any';
  const children = [...workflow.invokes.values()].flatMap(({ step }) => childrenOf(step));
  return joinEvents([eventsOf(actionsIn(workflow.chart), 'xstate.sendTo'), ...children.map(sentIn)]);
}

function actionsIn({ states, transitions }: Chart): ChartAction[] {
  return [
    ...states.flatMap(({ entry, exit }) => [...entry, ...exit]),
    ...transitions.flatMap(({ actions }) => actions),
  ];
}
