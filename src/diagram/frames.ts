import { arrange, type Arrangement, type Link, type Piece } from './arrange.ts';
import type { Flow, Leg } from './flow.ts';
import type { Point, Size } from './geometry.ts';
import type { GraphNode } from './graph.ts';
import { type Content, measureCaption, measureNode } from './measure.ts';

/** A node with its size, and with all that is inside it placed. */
export type Sized = Size & {
  readonly node: GraphNode;
  readonly content: Content;
  readonly children: readonly Sized[];
  readonly inside?: Arrangement;
  /** Where `inside` starts. */
  readonly origin: Point;
  /** Where the edges that pass through its top or bottom do so, by their ids. */
  readonly crossings: ReadonlyMap<string, number>;
};

const PADDING = 18;
const LEAST_GAP = 12;
/** The depth of the sheets drawn behind a fan-out. */
const SHEETS = 8;

/** The ids of the pieces and links that stand for parts of an edge. */
export const part = {
  border: (id: string): string => `${id}.border`,
  label: (id: string): string => `${id}.label`,
  return: (id: string): string => `${id}.return`,
  junction: (id: string): string => `${id}.junction`,
  trunk: (id: string): string => `${id}.trunk`,
};

/** Lays out a frame's frames, then the frame. */
export async function sizeNode(node: GraphNode, flow: Flow): Promise<Sized> {
  const content = node.parent ? measureNode(node) : { width: 0, height: 0, lines: [], icons: [] };
  if (node.children.length === 0) {
    const height = content.height + (node.steps[0]?.many ? SHEETS : 0);
    const width = Math.max(content.width, widthForLinks(node, flow));
    return { node, content, width, height, children: [], origin: { x: 0, y: 0 }, crossings: new Map() };
  }
  const sized = await Promise.all(node.children.map((child) => sizeNode(child, flow)));
  const tallest = Math.max(0, ...sized.filter(isRegion).map(({ height }) => height));
  const children = sized.map((child) => (isRegion(child) ? { ...child, height: tallest } : child));

  const legs = flow.legs.get(node) ?? [];
  const parts = legs.map((leg) => partsOf(leg, flow));
  const links = parts.flatMap((each) => each.links);
  const pieces = [...children.map((child) => pieceOf(child, links)), ...parts.flatMap((each) => each.pieces)];
  const inside = await arrange(pieces, links, flow.small);

  const borderX = ({ edge }: Leg): number => inside.pieces.get(part.border(edge.id))?.x ?? 0;
  const padding = node.parent ? PADDING : 0;
  const least = Math.max(content.width, widthForLinks(node, flow));
  // What comes in through the top must pass to the right of the frame's own text.
  const clear = legs.filter(({ upper }) => !upper).map((leg) => content.width - borderX(leg));
  const x = Math.ceil(Math.max(padding, (least - inside.width) / 2, ...clear));
  const y = content.height + (node.role === 'region' ? 0 : padding);
  const crossing = legs.filter(
    (leg) => !leg.upper || (!leg.lower && leg.edge.to !== node && !flow.trunks.get(leg)),
  );
  return {
    node,
    content,
    children,
    inside,
    origin: { x, y },
    width: Math.ceil(Math.max(least, x + inside.width + padding) / 2) * 2,
    height: Math.ceil(y + inside.height + padding),
    crossings: new Map(crossing.map((leg) => [leg.edge.id, x + borderX(leg)])),
  };
}

function isRegion({ node }: Sized): boolean {
  return node.role === 'region';
}

function insetOf({ role }: GraphNode, width: number): number {
  return role === 'initial' ? width / 2 : role === 'history' ? 9 : 20;
}

/** A state that many arrows meet grows, so that their heads stay apart. */
function widthForLinks(node: GraphNode, flow: Flow): number {
  if (!node.parent || node.role === 'initial' || node.role === 'history') return 0;
  const legs = flow.legs.get(node.parent) ?? [];
  const loops = legs.filter(({ upper, lower }) => upper === node && lower === node).length;
  const above = legs.filter((leg) => leg.lower === node && !flow.trunks.get(leg)).length - loops;
  const below = legs.filter(({ upper }) => upper === node).length + loops;
  return (Math.max(above, below) - 1) * LEAST_GAP * 1.5 + 2 * insetOf(node, 0);
}

function pieceOf({ node, width, height, crossings }: Sized, links: readonly Link[]): Piece {
  const piece = { id: node.id, width, height, inset: insetOf(node, width) };
  if (crossings.size === 0) return piece;
  // elkjs fixes all of a piece's links or none, so the frame's own take the free places nearest its middle.
  const fixed = new Map(crossings);
  for (const end of ['upper', 'lower'] as const) {
    const own = links.filter((link) => link[end] === node.id).sort((a, b) => b.weight - a.weight);
    for (const { id } of own.filter((link) => !crossings.has(link.id))) {
      const used = own.flatMap((link) => fixed.get(link.id) ?? []);
      const places = Array.from({ length: width / 2 - piece.inset }, (_, step) => [
        width / 2 + step,
        width / 2 - step,
      ]).flat();
      const free = (gap: number): number | undefined =>
        places.find((x) => used.every((other) => Math.abs(other - x) >= gap));
      fixed.set(id, free(2 * LEAST_GAP) ?? free(LEAST_GAP / 2) ?? width / 2);
    }
  }
  return { ...piece, fixed };
}

function partsOf(leg: Leg, flow: Flow): { pieces: Piece[]; links: Link[] } {
  const { edge, upper, lower } = leg;
  const { id } = edge;
  const back = flow.back.has(edge);
  const weight = flow.main.has(edge) ? 40 : edge.kind === 'error' || back ? 1 : 3;
  // The label goes beside the state that the transition leaves.
  const labelled = flow.routes.get(edge)?.at(back ? -1 : 0) === leg;
  const caption = labelled && edge.caption ? measureCaption(edge.caption) : undefined;

  if (upper && upper === lower) {
    // A state's arrow to itself goes down to its label and comes back.
    const { width = 0, height = 0 } = caption ?? {};
    const label = { id: part.label(id), width: Math.max(width, 36), height, inset: 4, under: upper.id };
    const link = { upper: upper.id, lower: label.id, weight: 2 };
    return {
      pieces: [label],
      links: [
        { ...link, id },
        { ...link, id: part.return(id) },
      ],
    };
  }
  const border: Piece = { id: part.border(id), width: 0, height: 0, inset: 0, row: upper ? 'last' : 'first' };
  const label: Link['label'] = caption && {
    width: caption.width,
    height: caption.height,
    near: back ? 'lower' : 'upper',
  };
  const next = flow.trunks.get(leg);
  const end = next ? part.junction(next.edge.id) : (lower?.id ?? border.id);
  const pieces = next || (upper && lower) ? [] : [border];
  const link = { id, upper: upper?.id ?? border.id, lower: end, weight, label };
  if (!flow.trunks.has(leg)) return { pieces, links: [link] };
  const junction = { id: part.junction(id), width: 0, height: 0, inset: 0 };
  const trunk = { id: part.trunk(id), upper: junction.id, lower: end, weight: 10 };
  return { pieces: [...pieces, junction], links: [{ ...link, lower: junction.id }, trunk] };
}
