import type { StateValue } from 'xstate';
import { own } from '../core/data.ts';
import type { Workflow } from '../core/workflow.ts';
import { findStep } from './lookup.ts';
import type { Frame, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/** Why a stored frame cannot continue under `workflow` without a migration, if it cannot. */
export function incompatibility(tx: Transaction, frame: Frame, workflow: Workflow): string | undefined {
  if (workflow.version > frame.version)
    return `its version rose from ${frame.version} to ${workflow.version}`;
  return statesIncompatibility(workflow, frame.position.active) ?? stepsIncompatibility(tx, frame, workflow);
}

export function statesIncompatibility({ chart }: Workflow, active: readonly string[]): string | undefined {
  const gone = active.find((path) => !chart.states.some((state) => state.path === path));
  if (gone) return `state "${gone}" is gone`;
  for (const state of chart.states.filter(({ path }) => path === '' || active.includes(path))) {
    const { path } = state;
    const inside = chart.states.filter((each) => each.parent === path && each.type !== 'history');
    const missing = inside.filter((each) => !active.includes(each.path));
    if (state.type === 'parallel' && missing[0]) return `region "${missing[0].path}" is new`;
    if (state.type === 'compound' && inside.length - missing.length !== 1)
      return `the states inside "${path}" have changed`;
    if (
      state.type === 'history' ||
      (state.type === 'final' && state.parent === '' && chart.states[0]?.type !== 'parallel')
    ) {
      return `state "${path}" is a ${state.type} state, where a run cannot wait`;
    }
  }
  return undefined;
}

function stepsIncompatibility(tx: Transaction, frame: Frame, workflow: Workflow): string | undefined {
  for (const [key, id] of Object.entries(frame.invoked)) {
    const invocation = tx.invocations.find(id);
    if (!invocation || invocation.abandoned) continue;
    if (workflow.invokes.get(key)?.name !== invocation.step)
      return `state "${key}" no longer invokes "${invocation.step}"`;
    if (!sameKind(tx, invocation, [...frame.route, key]))
      return `step "${invocation.step}" is of another kind`;
  }
  return undefined;
}

/** Whether today's step at `route` can read what this invocation, and each of its items, has stored. */
export function sameKind(tx: Transaction, invocation: Invocation, route: readonly string[]): boolean {
  return (
    findStep(tx.workflow, { route, within: invocation.within })?.traits.kind === invocation.kind &&
    itemsOf(tx, invocation).every((item) => sameKind(tx, item, route))
  );
}

export function itemsOf(tx: Transaction, { id }: Invocation): Invocation[] {
  return tx.invocations.all().filter((each) => each.parent?.id === id);
}

/** The state value of stored paths, whose states may no longer exist. */
export function storedValue(active: readonly string[]): StateValue {
  type Tree = Record<string, Record<string, unknown>>;
  const root: Tree = {};
  for (const path of active) {
    let tree = root;
    for (const part of path.match(/(?:\\.|[^.])+/gs) ?? []) {
      const key = part.replace(/\\(.)/gs, '$1');
      // Each level is made just above.
      tree = (own(tree, key) ?? (tree[key] = {})) as Tree;
    }
  }
  const collapse = (tree: Tree): StateValue => {
    const entries = Object.entries(tree);
    const [only] = entries;
    if (only && entries.length === 1 && Object.keys(only[1]).length === 0) return only[0];
    return Object.fromEntries(entries.map(([key, inner]) => [key, collapse(inner as Tree)]));
  };
  return collapse(root);
}
