import { classes, element, type SvgElement } from './element.ts';
import type { Layout } from './geometry.ts';
import { type Icon, ICONS, LOOKS } from './looks.ts';
import type { Overlay } from './marks.ts';
import { arrowShape, outline } from './shapes.ts';
import { textWidth } from './text.ts';

type Item = { readonly label: string; readonly class: string; readonly sample: readonly SvgElement[] };

const SAMPLE = { width: 34, height: 20 };
const ROW = 28;

/** Explains what this diagram uses, in rows no wider than `width`. */
export function drawLegend(
  layout: Layout,
  overlay: Overlay,
  width: number,
): { element: SvgElement; height: number } {
  let [x, y] = [0, 0];
  const items = itemsOf(layout, overlay).map(({ label, class: name, sample }) => {
    const own = SAMPLE.width + 7 + textWidth(label, 'detail');
    if (x > 0 && x + own > width) [x, y] = [0, y + ROW];
    const transform = `translate(${x} ${y})`;
    x += own + 18;
    return element(
      'g',
      { transform },
      element('g', { class: name }, sample),
      element('text', { class: 'k-detail', x: SAMPLE.width + 7, y: 14 }, label),
    );
  });
  return {
    element: element('g', { class: 'k-legend' }, items),
    height: items.length > 0 ? y + SAMPLE.height : 0,
  };
}

function itemsOf({ boxes, arrows }: Layout, { taken, uncovered }: Overlay): Item[] {
  const icon = (name: Icon): SvgElement =>
    element('path', { class: 'k-icon', d: ICONS[name], transform: 'translate(11 4) scale(.75)' });
  const arrow = (label: string, name: string): Item => ({
    label,
    class: classes('k-arrow', name),
    sample: arrowShape([
      { x: 0, y: 10 },
      { x: SAMPLE.width, y: 10 },
    ]),
  });
  const state = (label: string, name: string): Item => ({
    label,
    class: classes('k-box', name),
    sample: outline('round', SAMPLE, 4),
  });
  const used = new Set<string | undefined>(boxes.flatMap(({ icons }) => icons.map(({ look }) => look)));
  const steps = Object.entries(LOOKS)
    .filter(([look]) => used.has(look))
    // These are the keys of LOOKS, each of which has an icon.
    .map(([look, { label, shape }]) => ({
      label,
      class: `k-box k-${look}`,
      sample: [...outline(shape, SAMPLE, 5), icon(look as Icon)],
    }));
  return [
    ...steps,
    boxes.some(({ many }) => many) && { label: 'Fan-out', class: 'k-box', sample: [icon('many')] },
    arrows.some(({ kind }) => kind === 'error') && arrow('Error', 'k-error'),
    arrows.some(({ kind }) => kind === 'timer') && arrow('Delay', 'k-timer'),
    taken && arrow('Taken', 'k-sample-taken'),
    taken?.active?.length && state('Current or last', 'k-sample-active'),
    taken?.failed?.length && state('Step failed', 'k-sample-failed'),
    uncovered?.length && arrow('Not tested', 'k-sample-uncovered'),
  ].flatMap((item) => item || []);
}
