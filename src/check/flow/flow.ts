import { itemStep } from '../../core/chart.ts';
import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import { copyOf } from '../../workflow/copy.ts';
import type { Node } from '../graph/graph.ts';
import { liesIn } from '../graph/states.ts';
import { endsWell } from '../onward.ts';
import { rootOf, rootScope, type Scope, type Site } from '../scope.ts';
import { type Edge, whereRead } from './edges.ts';
import { OPAQUE, type Question, type Route, type Routed, WHAT_IS_OPAQUE, writtenBy } from './facts.ts';
import { Propagation } from './propagate.ts';
import { type Settings, transferIn } from './transfer.ts';
import { declaredBy, fieldNames, parsedFacts, type Result } from './values.ts';
import { droppedFacts, initialFacts, writtenFacts } from './written.ts';

/* Follows the fields of each chart's context, by what `chart()`'s defaults say that each step reads and writes. */

/** What one `input`, or the `output` at one end, gets. */
export type Reading = {
  /** The facts of the fields that it takes from the context, if it is a default. */
  readonly context: readonly Routed[];
  /** The facts of the value that its schema makes of them. */
  readonly value: readonly Routed[];
};

export type Flow = {
  readonly scope: Scope;
  /** Only the steps that can start. For a fan-out, the value is one item. */
  readonly inputs: ReadonlyMap<Site, Reading>;
  readonly outputs: ReadonlyMap<Node, Reading>;
  readonly children: ReadonlyMap<Site, readonly Flow[]>;
};

const known = new WeakMap<Workflow, Map<Question, Flow[]>>();

/** The flow of the workflow's own chart, and then those of its children. */
export function flowsOf(workflow: Workflow, question: Question): readonly Flow[] {
  const byQuestion = memoize(known, workflow, () => new Map<Question, Flow[]>());
  return memoize(byQuestion, question, () => {
    const scope = rootScope(workflow);
    const route = { scope, trail: undefined };
    const input = fieldNames(workflow.input).flatMap((field) =>
      [writtenBy('input'), ...declaredBy(workflow.input, field)].map((claim) => ({ field, claim, route })),
    );
    const isGivenOpaque = (site: Site): boolean =>
      !!flowOf(site.scope, WHAT_IS_OPAQUE)
        ?.inputs.get(site)
        ?.value.some(({ claim }) => claim === OPAQUE);
    return withChildren(follow(scope, input, { ...question, isGivenOpaque }));
  });
}

/** Undefined for a child that is never started. */
export function flowOf(scope: Scope, question: Question): Flow | undefined {
  return flowsOf(rootOf(scope).workflow, question).find((flow) => flow.scope === scope);
}

function withChildren(flow: Flow): Flow[] {
  return [flow, ...[...flow.children.values()].flat().flatMap(withChildren)];
}

function follow(scope: Scope, input: readonly Routed[], settings: Settings, outer?: Route): Flow {
  const { mode } = settings;
  const { graph, sites, workflow } = scope;
  const { output } = workflow.machine.config;
  const readers = [output, ...sites.map((site) => site.input)];
  const fields = new Set(readers.flatMap((code) => copyOf(code)?.fields ?? []));
  const facts = new Propagation(scope, settings, transferIn(scope, settings), whereRead(scope));
  const routeTo = (node?: Node): Route => ({ scope, outer, trail: node && facts.reached.get(node) });
  const routeBy = ({ move }: Edge): Route =>
    move ? { scope, outer, trail: { move, before: facts.reached.get(move.from) } } : routeTo();

  const write = (edge: Edge, result?: Result): void => {
    for (const [index, operation] of edge.operations.entries()) {
      if (operation.type === 'succeed' && result)
        for (const fact of droppedFacts(edge, result, fields)) facts.write(fact, edge, operation.site.state);
      if (operation.type !== 'write' || (mode === 'certain' && operation.isUnsure)) continue;
      for (const fact of writtenFacts(operation.write, fields, edge, routeBy(edge), result))
        facts.write(fact, edge, operation.state, index);
    }
  };

  const started = new Map<Site, Route>();
  const succeeding = new Map<Site, Edge[]>();
  for (const field of fields)
    for (const fact of initialFacts(scope, field, input, routeTo())) facts.begin(fact);
  for (const edge of facts.edges()) {
    const [first] = edge.operations;
    if (first?.type === 'succeed') memoize(succeeding, first.site, () => []).push(edge);
    else write(edge);
    for (const each of edge.operations)
      if (each.type === 'start') memoize(started, each.site, () => routeBy(edge));
  }
  // A stored run may bring anything to a state that is kept for it.
  for (const node of mode === 'possible' ? graph.origins.slice(graph.start.to.length) : []) {
    const running = sites.filter(({ state }) => liesIn(node.leaf, state));
    for (const site of running) memoize(started, site, () => routeTo());
    for (const field of fields) facts.assume({ field, claim: OPAQUE, route: routeTo() }, node, running);
  }

  // A step's results depend on its input, so it is taken up again whenever that has grown. The nearest goes first.
  const inputs = new Map<Site, Reading>();
  const children = new Map<Site, Flow[]>();
  const isDue = ([site]: readonly [Site, Route]): boolean =>
    facts.at(site).length !== inputs.get(site)?.context.length;
  for (;;) {
    facts.run();
    const due = [...started].find(isDue);
    if (!due) break;
    const [site, route] = due;
    const context = [...facts.at(site)];
    const value = parsedFacts(itemStep(site.invoke.step).traits.input, site.input, context, route);
    const inner = site.children.map((child) => follow(child, value, settings, route));
    inputs.set(site, { context, value });
    children.set(site, inner);
    const returned = inner.flatMap(({ outputs }) =>
      [...outputs].flatMap(([node, end]) => (endsWell(node) ? end.value : [])),
    );
    for (const edge of succeeding.get(site) ?? [])
      write(edge, { site, input: value, returned, route: routeBy(edge), mode });
  }

  const outputs = new Map<Node, Reading>();
  for (const node of [...facts.reached.keys()].filter(({ ends }) => ends)) {
    const context = facts.at(node).filter(({ field }) => copyOf(output)?.fields.includes(field));
    outputs.set(node, { context, value: parsedFacts(workflow.output, output, context, routeTo(node)) });
  }
  return { scope, inputs, outputs, children };
}
