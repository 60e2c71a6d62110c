import type { ElkExtendedEdge, ElkNode, ElkPort } from 'elkjs';
import { runElk } from './elk.ts';
import type { Point, Rect, Size } from './geometry.ts';

/** A box to place. `fixed` says, by a link's id, where along its top or bottom that link must meet it. */
export type Piece = Size & {
  readonly id: string;
  readonly fixed?: ReadonlyMap<string, number>;
  /** How much of each end of its top and bottom is no place for a link. */
  readonly inset: number;
  readonly row?: 'first' | 'last';
  /** The piece that all its links come from. They stay as far apart as they were there. */
  readonly under?: string;
};

/** A line from the bottom of one piece to the top of another. */
export type Link = {
  readonly id: string;
  readonly upper: string;
  readonly lower: string;
  /** Heavier links are kept straighter and shorter. */
  readonly weight: number;
  readonly label?: Size & { readonly near: 'upper' | 'lower' };
};

export type Arrangement = Size & {
  readonly pieces: ReadonlyMap<string, Point>;
  readonly links: ReadonlyMap<string, { readonly points: readonly Point[]; readonly label?: Rect }>;
};

/** The same as between pieces, so that lines run straight from one to another. */
const PORT_GAP = 28;
/** Keeping the order in which states were written takes quadratic time, so a crowded frame goes without. */
const FEW_LINKS = 30;

const OPTIONS = {
  'elk.algorithm': 'layered',
  'elk.direction': 'DOWN',
  'elk.padding': '[top=0,left=0,bottom=0,right=0]',
  'elk.separateConnectedComponents': 'false',
  'elk.spacing.nodeNode': `${PORT_GAP}`,
  'elk.spacing.edgeNode': '18',
  'elk.spacing.edgeEdge': '12',
  'elk.spacing.edgeLabel': '0',
  'elk.layered.spacing.nodeNodeBetweenLayers': '22',
  'elk.layered.spacing.edgeNodeBetweenLayers': '16',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '10',
};

/** Places the pieces of one frame in rows. The links must form no cycle. A `small` chart gets more care. */
export async function arrange(
  pieces: readonly Piece[],
  links: readonly Link[],
  small: boolean,
): Promise<Arrangement> {
  const place = async (each: readonly Piece[]): Promise<Arrangement> =>
    read(await runElk(toElk(each, links, small)));
  const first = await place(pieces);
  // The first pass finds the order of each piece's links; the second puts the heaviest in the middle.
  const branches = (['upper', 'lower'] as const).some(
    (end) => new Set(links.map((link) => link[end])).size < links.length,
  );
  if (!small || !branches) return first;
  const second = pieces.map((piece) => pinned(piece, links, first));
  return place(second.map((piece) => aligned(piece, second)));
}

function aligned(piece: Piece, pieces: readonly Piece[]): Piece {
  const above = pieces.find(({ id }) => id === piece.under)?.fixed;
  if (!above || !piece.fixed) return piece;
  const places = [...piece.fixed.keys()].map((id) => [id, above.get(id) ?? 0] as const);
  const [left, right] = [Math.min(...places.map(([, x]) => x)), Math.max(...places.map(([, x]) => x))];
  if (right - left > piece.width - 2 * piece.inset) return piece;
  const shift = Math.round((piece.width - left - right) / 2);
  return { ...piece, fixed: new Map(places.map(([id, x]) => [id, x + shift])) };
}

function pinned(piece: Piece, links: readonly Link[], { links: drawn }: Arrangement): Piece {
  if (piece.fixed?.size) return piece;
  const fixed = new Map<string, number>();
  for (const [end, at] of [
    ['upper', 0],
    ['lower', -1],
  ] as const) {
    const xOf = (link: Link): number => drawn.get(link.id)?.points.at(at)?.x ?? 0;
    const own = links.filter((link) => link[end] === piece.id).sort((a, b) => xOf(a) - xOf(b));
    const weights = own.map(({ weight }) => weight);
    const heaviest = Math.max(...weights);
    const middle = Math.floor((weights.indexOf(heaviest) + weights.lastIndexOf(heaviest)) / 2);
    const reach = Math.max(1, middle, own.length - 1 - middle);
    const gap = Math.min(PORT_GAP, Math.floor((piece.width / 2 - piece.inset) / reach));
    for (const [index, { id }] of own.entries()) fixed.set(id, piece.width / 2 + (index - middle) * gap);
  }
  return { ...piece, fixed };
}

function toElk(pieces: readonly Piece[], links: readonly Link[], small: boolean): ElkNode {
  const children = pieces.map(({ id, width, height, fixed, row, inset }): ElkNode => {
    const own = links.filter(({ upper, lower }) => upper === id || lower === id);
    const ports = own.map((link): ElkPort => ({
      id: `${link.id}@${id}`,
      x: fixed?.get(link.id) ?? 0,
      y: link.upper === id ? height : 0,
      width: 0,
      height: 0,
      layoutOptions: { 'elk.port.side': link.upper === id ? 'SOUTH' : 'NORTH' },
    }));
    const layoutOptions = {
      'elk.portConstraints': fixed?.size ? 'FIXED_POS' : 'FIXED_SIDE',
      'elk.portAlignment.default': 'CENTER',
      'elk.spacing.individual': `elk.spacing.portPort:${Math.min(PORT_GAP, Math.floor((width - 2 * inset) / Math.max(1, own.length - 1)))}`,
      ...(row && {
        'elk.layered.layering.layerConstraint': row === 'first' ? 'FIRST_SEPARATE' : 'LAST_SEPARATE',
      }),
    };
    return { id, width, height, ports, layoutOptions };
  });
  const edges = links.map(({ id, upper, lower, weight, label }): ElkExtendedEdge => ({
    id,
    sources: [`${id}@${upper}`],
    targets: [`${id}@${lower}`],
    layoutOptions: {
      'elk.layered.priority.straightness': `${weight}`,
      'elk.layered.priority.shortness': `${weight}`,
    },
    labels: label && [
      {
        // A label without text is ignored.
        text: id,
        width: label.width,
        height: label.height,
        layoutOptions: {
          'elk.edgeLabels.inline': 'true',
          'elk.layered.edgeLabels.centerLabelPlacementStrategy':
            label.near === 'upper' ? 'TAIL_LAYER' : 'HEAD_LAYER',
        },
      },
    ],
  }));
  const layoutOptions = {
    ...OPTIONS,
    'elk.layered.nodePlacement.strategy': small ? 'NETWORK_SIMPLEX' : 'BRANDES_KOEPF',
    'elk.layered.thoroughness': small ? '7' : '1',
    'elk.layered.crossingMinimization.greedySwitch.type': small ? 'TWO_SIDED' : 'OFF',
    'elk.layered.considerModelOrder.strategy':
      small || links.length <= FEW_LINKS ? 'NODES_AND_EDGES' : 'NONE',
  };
  return { id: 'frame', layoutOptions, children, edges };
}

function read({ width = 0, height = 0, children = [], edges = [] }: ElkNode): Arrangement {
  const links = edges.map(({ id, sections = [], labels = [] }) => {
    const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
      startPoint,
      ...bendPoints,
      endPoint,
    ]);
    const [label] = labels.map(({ x = 0, y = 0, width = 0, height = 0 }) => ({ x, y, width, height }));
    return [id, { points, label }] as const;
  });
  return {
    width,
    height,
    pieces: new Map(children.map(({ id, x = 0, y = 0 }) => [id, { x, y }])),
    links: new Map(links),
  };
}
