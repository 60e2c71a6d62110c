import type { AnyStateNode } from 'xstate';
import type { Chart, ChartState, ChartTransition } from '../../core/chart.ts';
import type { Rule } from '../../core/finding.ts';
import { taggedOutcome } from '../../core/tags.ts';
import type { Invoke, Workflow } from '../../core/workflow.ts';
import { pathOf, stateNodes, transitionsOf } from '../../workflow/state-nodes.ts';

/** One of the choices for an event. Without a transition it is forbidden: it stops the event and does nothing. */
export type Branch = { readonly transition?: ChartTransition; readonly guarded: boolean };

/** A chart's state, linked to the states around it. */
export type State = Omit<ChartState, 'invokes'> & {
  /** Itself, and then the states that it lies in, up to the root. */
  readonly chain: readonly State[];
  readonly children: readonly State[];
  readonly histories: readonly State[];
  readonly invokes: readonly Invoke[];
  /** The `input` of each invoke: a function, a value or nothing. */
  readonly inputs: readonly unknown[];
  /** By event descriptor, XState's own events included. `always` is under the empty string. */
  readonly handlers: ReadonlyMap<string, readonly Branch[]>;
  readonly doneEvent: string;
};

/** By path, in document order. */
export type States = ReadonlyMap<string, State>;

export function readStates({ chart, machine, invokes }: Workflow): States {
  const nodes = new Map(stateNodes(machine).map((node) => [pathOf(node), node]));
  const transitions = new Map(chart.transitions.map((transition) => [transition.id, transition]));
  return linkStates(chart, (plain) => {
    const node = nodes.get(plain.path);
    return (
      node && {
        invokes: plain.invokes.flatMap(({ key }) => invokes.get(key) ?? []),
        inputs: node.invoke.map(({ input }) => input),
        handlers: readHandlers(node, transitions),
        doneEvent: `xstate.done.state.${node.id}`,
      }
    );
  });
}

type FromMachine = Pick<State, 'invokes' | 'inputs' | 'handlers' | 'doneEvent'>;

const NO_MACHINE: FromMachine = { invokes: [], inputs: [], handlers: new Map(), doneEvent: '' };

/** A stored chart has no machine to `read`, and its states then have only their structure. */
export function linkStates(chart: Chart, read?: (plain: ChartState) => FromMachine | undefined): States {
  const states = new Map<string, State & { children: State[]; histories: State[] }>();
  for (const plain of chart.states) {
    const parent = plain.parent === undefined ? undefined : states.get(plain.parent);
    const chain: State[] = [];
    const state = { ...plain, chain, children: [], histories: [], ...(read?.(plain) ?? NO_MACHINE) };
    chain.push(state, ...(parent?.chain ?? []));
    parent?.[plain.type === 'history' ? 'histories' : 'children'].push(state);
    states.set(plain.path, state);
  }
  return states;
}

/** The chart leaves out forbidden transitions and event names, and a proof needs both. */
function readHandlers(
  node: AnyStateNode,
  transitions: ReadonlyMap<string, ChartTransition>,
): State['handlers'] {
  const ids = new Map(transitionsOf(node).map(({ definition, id }) => [definition, id]));
  const groups = [...node.transitions, ['', node.always ?? []] as const];
  return new Map(
    groups.map(([descriptor, definitions]) => [
      descriptor,
      definitions.map((definition) => ({
        transition: transitions.get(ids.get(definition) ?? ''),
        guarded: Boolean(definition.guard),
      })),
    ]),
  );
}

export function isLeaf(state: State): boolean {
  return state.type !== 'history' && state.children.length === 0;
}

export function liesIn(inner: State, outer: State): boolean {
  return inner.chain[inner.chain.length - outer.chain.length] === outer;
}

/** They lie in different regions of one parallel state. */
export function areConcurrent(a: State, b: State): boolean {
  if (liesIn(a, b) || liesIn(b, a)) return false;
  return a.chain.find((outer) => liesIn(b, outer))?.type === 'parallel';
}

export function isInRegion(state: State): boolean {
  return state.chain.some((outer) => outer !== state && outer.type === 'parallel');
}

/** Entering it makes the run `failed` or `incomplete`. */
export function isBad(state: State): boolean {
  return taggedOutcome(state.tags) !== undefined;
}

/** Its own `meta.allow` gives a reason for this rule. */
export function allows(state: State, rule: Rule): boolean {
  return Boolean(state.allow[rule]?.trim());
}

/** The states that are done once this final state, and a final state of each region beside it, is entered. */
export function completedBy(leaf: State): State[] {
  if (leaf.type !== 'final') return [];
  const completed: State[] = [];
  for (const outer of leaf.chain.slice(1)) {
    const done = outer.type === 'parallel' ? canComplete(outer) : outer === leaf.chain[1];
    if (!done) break;
    completed.push(outer);
  }
  return completed;
}

function canComplete(state: State): boolean {
  if (state.type === 'parallel') return state.children.every(canComplete);
  return state.type === 'final' || state.children.some((child) => child.type === 'final');
}
