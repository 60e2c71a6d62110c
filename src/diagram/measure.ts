import type { Line, PlacedIcon, Size } from './geometry.ts';
import type { GraphNode } from './graph.ts';
import type { Caption } from './labels.ts';
import { type Font, FONTS, shorten, textWidth, wrap } from './text.ts';

/** The text and icons of a box or a label, and the least room that they need. */
export type Content = Size & { readonly lines: readonly Line[]; readonly icons: readonly PlacedIcon[] };

const TEXT_WIDTH = 230;
const LABEL_WIDTH = 170;
/** A longer guard is cut short, and is whole in the tooltip. */
const GUARD_LENGTH = 90;
const ICON_COLUMN = 26;

type Paragraph = Pick<Line, 'text' | 'font' | 'look' | 'transition'>;

function stack(paragraphs: readonly Paragraph[], x: number, top: number, most: number): Line[] {
  let y = top;
  return paragraphs.flatMap((paragraph) =>
    wrap(paragraph.text, paragraph.font, most).map((text) => {
      const height = FONTS[paragraph.font].line;
      y += height;
      return { ...paragraph, text, x, y: y - height, width: textWidth(text, paragraph.font), height };
    }),
  );
}

const right = (lines: readonly Line[]): number => Math.max(0, ...lines.map(({ x, width }) => x + width));
const bottom = (lines: readonly Line[], least: number): number =>
  Math.max(least, ...lines.map(({ y, height }) => y + height));
/** An even width has its centre on a whole pixel. */
const even = (length: number): number => Math.ceil(length / 2) * 2;

function centred(text: string, font: Font, { width, height }: Size): Content {
  const lines = stack(
    [{ text, font }],
    (width - textWidth(text, font)) / 2,
    (height - FONTS[font].line) / 2,
    width,
  );
  return { width, height, lines, icons: [] };
}

export function measureNode(node: GraphNode): Content {
  const { role, name, steps, notes } = node;
  if (role === 'initial') return { width: 12, height: 12, lines: [], icons: [] };
  if (role === 'history') return centred(name, 'event', { width: 30, height: 30 });
  if (role === 'any') return centred(name, 'detail', { width: 76, height: 24 });

  const [first] = steps;
  const framed = node.children.length > 0;
  const plain = role === 'final' ? (node.ending ?? 'final') : node.parallel ? 'parallel' : undefined;
  const icon = first ? (framed && first.many ? 'many' : first.look) : plain;
  const side = first && !framed ? 20 : 14;
  const top = 10;
  const x = side + (icon ? ICON_COLUMN : 0);

  const lines = stack(
    [{ text: name.trim() ? name : JSON.stringify(name), font: 'name' }],
    x,
    top,
    TEXT_WIDTH,
  );
  const icons: PlacedIcon[] = icon ? [{ icon, look: first?.look, x: side, y: top + 1 }] : [];
  for (const step of steps) {
    const { look, kind, details } = step;
    const y = bottom(lines, top) + (step === first ? 1 : 5);
    if (step !== first) icons.push({ icon: look, look, x: side, y });
    const paragraphs = details.map((text): Paragraph => ({ text, font: 'detail' }));
    lines.push(...stack([{ text: kind, font: 'kind', look }, ...paragraphs], x, y, TEXT_WIDTH));
  }
  const written = notes.map((note): Paragraph => ({
    ...note,
    text: shorten(note.text, 2 * GUARD_LENGTH),
    font: 'detail',
  }));
  lines.push(...stack(written, x, bottom(lines, top), TEXT_WIDTH));

  let width = right(lines);
  if (node.opens.length > 0) {
    const after = right(lines.filter(({ font }) => font === 'name')) + 2;
    icons.push({ icon: node.opened ? 'opened' : 'closed', x: after, y: top + 1 });
    width = Math.max(width, after + 16);
  }
  const least = first && !framed ? 184 : 0;
  return { width: even(Math.max(least, width + side + 2)), height: bottom(lines, top) + top, lines, icons };
}

export function measureCaption({ event, guard, actions }: Caption): Content | undefined {
  const paragraphs: Paragraph[] = [
    { text: event, font: 'event' },
    { text: shorten(guard, GUARD_LENGTH), font: 'guard' },
    { text: actions && shorten(`/ ${actions}`, GUARD_LENGTH), font: 'detail' },
  ];
  const lines = stack(paragraphs, 0, 3, LABEL_WIDTH);
  if (lines.length === 0) return undefined;
  const width = even(right(lines) + 16);
  return {
    width,
    height: bottom(lines, 0) + 3,
    lines: lines.map((line) => ({ ...line, x: (width - line.width) / 2 })),
    icons: [],
  };
}
