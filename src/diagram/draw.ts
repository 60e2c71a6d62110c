// With stylesheet.ts and taken.ts, this is what a browser may import: nothing here needs Node or elkjs.
import { classes, element, type SvgElement } from './element.ts';
import type { Arrow, Box, Layout, Line } from './geometry.ts';
import { drawLegend } from './legend.ts';
import { ICONS, LOOKS } from './looks.ts';
import { type Mark, marksOf, type Overlay } from './marks.ts';
import { arrowShape, outline } from './shapes.ts';
import { FONTS, printable } from './text.ts';

export type { SvgElement } from './element.ts';

export type DrawOptions = Overlay & {
  /** Default true. */
  readonly legend?: boolean;
  /** By default it follows the reader's setting. */
  readonly theme?: 'light' | 'dark';
};

/** The room around the layout, whose own coordinates are those of the picture. */
const MARGIN = 24;
const LEGEND_WIDTH = 380;

/**
 * The picture, to be styled by `STYLESHEET`. A state has `data-state`, a transition `data-transition`, and
 * what can be opened `data-opens`, a JSON list of names for `open`.
 */
export function draw(layout: Layout, options: DrawOptions = {}): SvgElement {
  const { boxes, arrows } = layout;
  const marks = marksOf(layout, options);
  const marked = ({ id }: Box | Arrow): Mark[] => [...(marks.get(id) ?? [])].sort();
  const room = Math.max(layout.width, LEGEND_WIDTH);
  const legend = options.legend === false ? undefined : drawLegend(layout, options, room);
  const inner = legend?.height ? room : layout.width;
  const left = Math.round((layout.width - inner) / 2);
  const [x, y, width] = [left - MARGIN, -MARGIN, inner + 2 * MARGIN];
  const height = layout.height + (legend?.height ? legend.height + 2 * MARGIN : 0) + 2 * MARGIN;
  // What matters more is drawn later, and so lies on top where lines cross.
  const rank = (arrow: Arrow): number =>
    4 * marked(arrow).length + (arrow.main ? 2 : arrow.kind === 'error' ? 0 : 1);

  return element(
    'svg',
    {
      xmlns: 'http://www.w3.org/2000/svg',
      class: classes('k-diagram', options.taken && 'k-run', options.theme && `k-${options.theme}`),
      viewBox: `${x} ${y} ${width} ${height}`,
      width,
      height,
      role: 'graphics-document',
      'aria-label': `Statechart of ${printable(layout.name)}`,
    },
    element('rect', { class: 'k-paper', x, y, width, height, rx: 10 }),
    element(
      'g',
      {},
      boxes.map((box) => drawBox(box, marked(box), options)),
    ),
    element(
      'g',
      {},
      arrows.toSorted((a, b) => rank(a) - rank(b)).map((arrow) => drawArrow(arrow, marked(arrow))),
    ),
    !!legend?.height &&
      element(
        'g',
        { transform: `translate(${left} ${layout.height + MARGIN})` },
        element('path', { class: 'k-rule', d: `M0 6H${inner}` }),
        element('g', { transform: `translate(0 ${MARGIN})` }, legend.element),
      ),
  );
}

function tooltip(text: string): SvgElement | undefined {
  return text ? element('title', {}, text.split('\n').map(printable).join('\n')) : undefined;
}

function drawLine(line: Line, centred: boolean, { taken, uncovered }: Overlay = {}): SvgElement {
  const { text, font, look, transition, x, y, width, height } = line;
  const listed = (ids: readonly string[] = []): boolean =>
    transition !== undefined && ids.includes(transition);
  return element(
    'text',
    {
      class: classes(
        `k-${font}`,
        look && `k-${look}`,
        listed(taken?.transitions) && 'taken',
        listed(uncovered) && 'uncovered',
      ),
      x: centred ? x + width / 2 : x,
      y: Math.round(y + height / 2 + FONTS[font].size * 0.35),
      'text-anchor': centred ? 'middle' : undefined,
      'data-transition': transition,
    },
    text,
  );
}

function drawBox(box: Box, marks: readonly Mark[], overlay: Overlay): SvgElement {
  const { role, look, ending, state, opens, opened, x, y, lines, icons } = box;
  return element(
    'g',
    {
      class: classes('k-box', `k-${role}`, look && `k-${look}`, ending && `k-ends-${ending}`, ...marks),
      transform: `translate(${x} ${y})`,
      'data-state': state,
      'data-opens': opens && JSON.stringify(opens),
      'data-opened': opened ? '' : undefined,
    },
    tooltip(box.tooltip),
    shapeOf(box),
    icons.map((each) =>
      element('path', {
        class: classes(
          'k-icon',
          each.look && `k-${each.look}`,
          (each.icon === 'opened' || each.icon === 'closed') && 'k-toggle',
        ),
        d: ICONS[each.icon],
        transform: `translate(${each.x} ${each.y})`,
      }),
    ),
    lines.map((line) => drawLine(line, role === 'history' || role === 'any', overlay)),
  );
}

function shapeOf({ role, look, many, width, height, header }: Box): SvgElement[] {
  const rect = (rx: number): SvgElement => element('rect', { class: 'k-shape', width, height, rx });
  if (role === 'region') return [rect(8)];
  if (role === 'frame') {
    const band = `M1 ${header}V10a9 9 0 0 1 9-9H${width - 10}a9 9 0 0 1 9 9V${header}Z`;
    return [rect(10), element('path', { class: 'k-band', d: band })];
  }
  if (role === 'final') return outline('ringed', { width, height });
  if (role !== 'state') return [rect(height / 2)];
  if (!look) return [rect(8)];
  const { shape } = LOOKS[look];
  // The sheets behind a fan-out fill the room below its text.
  const depths = many ? [height - header, (height - header) / 2] : [];
  const sheets = depths.map((depth) =>
    element(
      'g',
      { class: 'k-sheet', transform: `translate(${depth} ${depth})` },
      outline(shape, { width: width - 2 * depth, height: header }).slice(0, 1),
    ),
  );
  return [...sheets, ...outline(shape, { width, height: header })];
}

function drawArrow(
  { kind, main, points, label, transition, tooltip: text }: Arrow,
  marks: readonly Mark[],
): SvgElement {
  return element(
    'g',
    { class: classes('k-arrow', `k-${kind}`, main && 'k-main', ...marks), 'data-transition': transition },
    tooltip(text),
    arrowShape(points),
    label &&
      element(
        'g',
        { class: 'k-label', transform: `translate(${label.x} ${label.y})` },
        element('rect', { width: label.width, height: label.height, rx: 10 }),
        label.lines.map((line) => drawLine(line, true)),
      ),
  );
}
