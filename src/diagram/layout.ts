import type { Chart } from '../core/chart.ts';
import { type Flow, flowOf, type Leg, legsAfter } from './flow.ts';
import { part, type Sized, sizeNode } from './frames.ts';
import type { Arrow, Box, Layout, Point } from './geometry.ts';
import { type GraphEdge, type GraphNode, type Open, toGraph } from './graph.ts';
import { captionText } from './labels.ts';
import { measureCaption } from './measure.ts';

export type { Layout } from './geometry.ts';

type LayoutOptions = { readonly open?: Open };

const CACHED = 64;
const cache = new Map<string, Promise<Layout>>();

/** Places a chart's states and transitions, top to bottom. The work is done on another thread, and remembered. */
export function layout(chart: Chart, { open = [] }: LayoutOptions = {}): Promise<Layout> {
  const key = JSON.stringify([chart.hash, open === 'all' ? open : [...new Set(open)].sort()]);
  const placed = cache.get(key) ?? place(chart, open);
  // A map keeps its order, so the first key is the one unused for longest.
  cache.delete(key);
  cache.set(key, placed);
  for (const stale of [...cache.keys()].slice(0, -CACHED)) cache.delete(stale);
  placed.catch(() => cache.delete(key));
  return placed;
}

type Placed = Sized & Point;
type PlacedByNode = ReadonlyMap<GraphNode | undefined, Placed>;

async function place(chart: Chart, open: Open): Promise<Layout> {
  const graph = toGraph(chart, open);
  const flow = flowOf(graph);
  const canvas = await sizeNode(graph.canvas, flow);
  const placed = descend({ ...canvas, x: 0, y: 0 });
  const byNode = new Map(placed.map((each) => [each.node, each]));
  const whole: Layout = {
    name: chart.name,
    width: canvas.width,
    height: canvas.height,
    boxes: placed.slice(1).map(boxOf),
    arrows: graph.edges.map((edge) => arrowOf(edge, flow, byNode)),
  };
  // The round trip drops undefined fields, so that a layout sent to a browser equals this one.
  return JSON.parse(JSON.stringify(whole));
}

function inFrame({ x, y, origin }: Placed, point: Point = { x: 0, y: 0 }): Point {
  return { x: Math.round(x + origin.x + point.x), y: Math.round(y + origin.y + point.y) };
}

function descend(frame: Placed): Placed[] {
  const placeOf = ({ node }: Sized): Point => inFrame(frame, frame.inside?.pieces.get(node.id));
  return [frame, ...frame.children.flatMap((child) => descend({ ...child, ...placeOf(child) }))];
}

function boxOf({ node, x, y, width, height, content }: Placed): Box {
  const { id, parent, role, state, ending, opens, opened, steps, description } = node;
  const shift = role === 'frame' || role === 'region' || steps.length > 0 ? 0 : (width - content.width) / 2;
  const shifted = <Item extends Point>(item: Item): Item => ({ ...item, x: item.x + shift });
  return {
    id,
    parent: parent?.parent && parent.id,
    role,
    state,
    look: steps[0]?.look,
    many: steps[0]?.many || undefined,
    ending,
    opens: opens.length > 0 ? opens : undefined,
    opened,
    x,
    y,
    width,
    height,
    header: content.height,
    lines: content.lines.map(shifted),
    icons: content.icons.map(shifted),
    tooltip: [state, description].filter(Boolean).join('\n'),
  };
}

function frameOf({ upper, lower }: Leg, byNode: PlacedByNode): Placed | undefined {
  return byNode.get((upper ?? lower)?.parent);
}

/** The line from the top of this leg to the bottom of its edge. */
function trace(leg: Leg, flow: Flow, byNode: PlacedByNode): Point[] {
  const frame = frameOf(leg, byNode);
  if (!frame) return [];
  const along = (link: string): Point[] =>
    frame.inside?.links.get(link)?.points.map((point) => inFrame(frame, point)) ?? [];
  const points = [...along(leg.edge.id), ...along(part.return(leg.edge.id)).toReversed()];
  let carrier = leg;
  for (let next: Leg | undefined = leg; next; next = flow.trunks.get(next)) {
    points.push(...along(part.trunk(next.edge.id)));
    carrier = next;
  }
  // An arrow to a frame from inside it ends on the frame's border.
  if (!leg.lower && frame.node === leg.edge.to)
    points.push({ x: points.at(-1)?.x ?? 0, y: frame.y + frame.height });
  const [onward] = legsAfter(carrier, flow);
  return onward ? [...points, ...trace(onward, flow, byNode)] : points;
}

function arrowOf(edge: GraphEdge, flow: Flow, byNode: PlacedByNode): Arrow {
  const { id, from, to, kind, transition, caption, description } = edge;
  const content = caption && measureCaption(caption);
  const [first] = flow.routes.get(edge) ?? [];
  const points = first ? trace(first, flow, byNode) : [];
  const [corner] = (flow.routes.get(edge) ?? []).flatMap((leg) => {
    const frame = frameOf(leg, byNode);
    const label = frame?.inside?.links.get(id)?.label ?? frame?.inside?.pieces.get(part.label(id));
    return frame && label ? inFrame(frame, label) : [];
  });
  return {
    id,
    transition,
    from: from.id,
    to: to.id,
    kind,
    main: flow.main.has(edge),
    points: corners(flow.back.has(edge) && from !== to ? points.toReversed() : points),
    label: content &&
      corner && { ...corner, width: content.width, height: content.height, lines: content.lines },
    tooltip: [caption && captionText(caption), description].filter(Boolean).join('\n'),
  };
}

/** Keeps the ends and the turns. A step aside of a pixel, which comes of rounding, is no turn. */
function corners(points: readonly Point[]): Point[] {
  const kept: Point[] = [];
  for (const point of points) {
    const [before, last] = [kept.at(-2), kept.at(-1)];
    const next = last && Math.abs(last.x - point.x) <= 1 ? { x: last.x, y: point.y } : point;
    if (last?.x === next.x && last.y === next.y) continue;
    if (
      before &&
      last &&
      ((before.x === last.x && last.x === next.x) || (before.y === last.y && last.y === next.y))
    )
      kept.pop();
    kept.push(next);
  }
  return kept;
}
