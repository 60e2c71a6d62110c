import { itemStep } from '../core/chart-states.ts';
import { type Chart, type ChartInvoke, type ChartState, isWithin } from '../core/chart.ts';
import { taggedOutcome } from '../core/tags.ts';
import type { ArrowKind, Box, Role } from './geometry.ts';
import { actionsLabel, type Caption, captionOf, captionText } from './labels.ts';
import { fanOutLabel, type StepCaption, stepCaption } from './step-caption.ts';

/** The children and fan-outs to draw opened: their invokes' keys, each after its own child's prefix. */
export type Open = 'all' | readonly string[];

/** Something to draw. The graph is a chart as people see it, which the SVG and Mermaid share. */
export type GraphNode = {
  readonly id: string;
  readonly parent?: GraphNode;
  readonly children: GraphNode[];
  role: Role;
  readonly name: string;
  readonly state?: string;
  readonly parallel?: boolean;
  readonly ending?: Box['ending'];
  readonly steps: StepCaption[];
  readonly notes: { readonly text: string; readonly transition?: string }[];
  readonly opens: string[];
  opened?: boolean;
  readonly description?: string;
};

export type GraphEdge = {
  readonly id: string;
  readonly from: GraphNode;
  readonly to: GraphNode;
  readonly kind: ArrowKind;
  readonly transition?: string;
  readonly caption?: Caption;
  readonly description?: string;
};

/** `canvas` holds the outermost nodes, and is not drawn. */
export type Graph = { readonly canvas: GraphNode; readonly nodes: GraphNode[]; readonly edges: GraphEdge[] };

type Builder = Graph & { readonly open: Open };

export function toGraph(chart: Chart, open: Open = []): Graph {
  const canvas: GraphNode = {
    id: 'canvas',
    role: 'frame',
    name: chart.name,
    children: [],
    steps: [],
    notes: [],
    opens: [],
  };
  const graph = { canvas, nodes: [], edges: [] };
  addChart({ ...graph, open }, chart, '', canvas, true);
  return graph;
}

function addNode(
  graph: Graph,
  parent: GraphNode,
  fields: Pick<GraphNode, 'role' | 'name'> & Partial<GraphNode>,
): GraphNode {
  const node = {
    id: `s${graph.nodes.length}`,
    parent,
    children: [],
    steps: [],
    notes: [],
    opens: [],
    ...fields,
  };
  graph.nodes.push(node);
  parent.children.push(node);
  return node;
}

function addEdge(graph: Graph, edge: Omit<GraphEdge, 'id'>): void {
  graph.edges.push({ id: `t${graph.edges.length}`, ...edge });
}

/** The root gets a box only when there is something to write on it or to point at. */
function needsFrame({ states: [root], transitions }: Chart): boolean {
  return (
    root?.type !== 'compound' ||
    root.invokes.length > 0 ||
    actionsLabel([...root.entry, ...root.exit]) !== '' ||
    transitions.some(({ source, targets }) => targets.includes('') || (source === '' && targets.length === 0))
  );
}

/** `alone` says that the chart has `host` to itself. */
function addChart(graph: Builder, chart: Chart, scope: string, host: GraphNode, alone: boolean): void {
  const nodes = new Map<string, GraphNode>();
  const states = new Map(chart.states.map((state) => [state.path, state]));
  for (const state of chart.states) {
    const parent = state.parent === undefined ? undefined : nodes.get(state.parent);
    const merged = !parent && alone && !needsFrame(chart);
    nodes.set(
      state.path,
      merged ? host : addState(graph, state, parent ? state.key : chart.name, scope, parent ?? host),
    );
  }
  const nodeAt = (path: string): GraphNode => nodes.get(path) ?? host;

  for (const { path, type, initial } of chart.states) {
    if (initial.length === 0) continue;
    const from =
      type === 'history' ? nodeAt(path) : addNode(graph, nodeAt(path), { role: 'initial', name: '' });
    for (const target of initial) addEdge(graph, { from, to: nodeAt(target), kind: 'initial' });
  }

  for (const [index, transition] of chart.transitions.entries()) {
    const { source, targets, trigger, description } = transition;
    const state = states.get(source);
    if (!state) continue;
    const caption = captionOf(transition, state, chart.transitions[index - 1]);
    const id = scope + transition.id;
    if (targets.length === 0)
      nodeAt(source).notes.push({ text: `on ${captionText(caption)}`, transition: id });
    const kind = trigger.type === 'error' ? 'error' : trigger.type === 'after' ? 'timer' : 'normal';
    for (const target of targets) {
      // An arrow from a frame's border to a state deep inside would cross all that lies between.
      const inward = target !== source && isWithin(target, source);
      const from = inward
        ? addNode(graph, nodeAt(source), { role: 'any', name: 'any state' })
        : nodeAt(source);
      addEdge(graph, { from, to: nodeAt(target), kind, transition: id, caption, description });
    }
  }
}

function addState(
  graph: Builder,
  state: ChartState,
  name: string,
  scope: string,
  parent: GraphNode,
): GraphNode {
  const { type, tags, invokes } = state;
  const actions = (['entry', 'exit'] as const).map((when) => [when, actionsLabel(state[when])]);
  const notes = [tags.join(' · '), ...actions.map(([when, label]) => label && `${when} / ${label}`)];
  const frame = parent.parallel ? 'region' : 'frame';
  const node = addNode(graph, parent, {
    role: type === 'atomic' ? 'state' : type === 'compound' || type === 'parallel' ? frame : type,
    name: type === 'history' ? (state.history === 'deep' ? 'H*' : 'H') : name,
    state: scope + state.path,
    parallel: type === 'parallel',
    ending: taggedOutcome(tags),
    notes: notes.flatMap((text) => (text ? [{ text }] : [])),
    description: [state.description, ...invokes.map(({ step }) => step.why)].filter(Boolean).join('\n'),
  });
  for (const invoke of invokes)
    addInvoke(graph, invoke, scope, node, type === 'atomic' && invokes.length === 1);
  return node;
}

function addInvoke(
  graph: Builder,
  { key, step }: ChartInvoke,
  scope: string,
  node: GraphNode,
  alone: boolean,
): void {
  const name = step.name === key || step.name === node.name ? undefined : step.name;
  const caption = stepCaption(step, name);
  const opened = graph.open === 'all' || graph.open.includes(scope + key);
  if (step.child || step.fanOut) node.opens.push(scope + key);
  if (!opened || !(step.child || step.fanOut)) {
    node.steps.push(caption);
    return;
  }
  node.opened = true;
  if (node.role !== 'region') node.role = 'frame';
  const item = itemStep(step);
  if (item.child) {
    node.steps.push(caption);
    addChart(graph, item.child, `${scope}${key}/`, node, alone);
  } else if (step.fanOut) {
    node.steps.push({ ...caption, kind: 'Fan-out', details: [fanOutLabel(step.fanOut)] });
    const { each } = step.fanOut;
    // The log names an item by its fan-out's state.
    addNode(graph, node, {
      role: 'state',
      name: name ?? 'each item',
      state: node.state,
      steps: [stepCaption(each, undefined)],
      description: each.why,
    });
  }
}
