import { element, type SvgElement } from './element.ts';
import type { Point, Size } from './geometry.ts';
import type { Shape } from './looks.ts';

/** Every shape has a flat top and bottom, where arrows meet it. `cut` is the size of its corners. */
export function outline(shape: Shape, { width: w, height: h }: Size, cut = 12): SvgElement[] {
  const path = (d: string, name = 'k-shape'): SvgElement => element('path', { class: name, d });
  const rect = (rx: number, inset = 0, name = 'k-shape'): SvgElement =>
    element('rect', { class: name, x: inset, y: inset, width: w - 2 * inset, height: h - 2 * inset, rx });
  const [big, small] = [cut * 1.5, cut / 4];
  switch (shape) {
    case 'box':
      return [rect(small)];
    case 'round':
      return [rect(big)];
    case 'ringed':
      return [rect(big), rect(big - small, small, 'k-trim')];
    case 'barred':
      return [rect(small), path(`M${cut / 2} 0V${h}M${w - cut / 2} 0V${h}`, 'k-trim')];
    case 'hexagon':
      return [path(`M${cut} 0H${w - cut}L${w} ${h / 2} ${w - cut} ${h}H${cut}L0 ${h / 2}Z`)];
    case 'notched':
      return [path(`M0 0H${w}L${w - cut * 0.75} ${h / 2} ${w} ${h}H0L${cut * 0.75} ${h / 2}Z`)];
    case 'bowl':
      return [path(`M0 0H${w}L${w - cut} ${h}H${cut}Z`)];
    case 'slanted':
      return [path(`M${cut} 0H${w}L${w - cut} ${h}H0Z`)];
    case 'octagon':
      return [
        path(`M${cut} 0H${w - cut}L${w} ${cut}V${h - cut}L${w - cut} ${h}H${cut}L0 ${h - cut}V${cut}Z`),
      ];
  }
}

const HEAD = 7;
const BEND = 8;

const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);
const tenth = (value: number): number => Math.round(value * 10) / 10;

/** The point `ahead` of `from` on the way to `to`, and `aside` of that line. */
function towards(from: Point, to: Point, ahead: number, aside = 0): string {
  const length = distance(from, to) || 1;
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  return `${tenth(from.x + dx * ahead - dy * aside)} ${tenth(from.y + dy * ahead + dx * aside)}`;
}

/** A line with round bends, and its head. A path serves as the head, as a marker could not take the line's class. */
export function arrowShape(points: readonly Point[]): SvgElement[] {
  const [last, tip] = points.slice(-2);
  if (!last || !tip) return [];
  // Drawn from the head backwards, so that the dashes of arrows that share a line fall on each other.
  const line = points.toReversed().map((point, index, all) => {
    const [before, after] = [all[index - 1], all[index + 1]];
    if (!before) return `M${towards(tip, last, HEAD)}`;
    if (!after) return `L${point.x} ${point.y}`;
    const radius = Math.min(BEND, distance(before, point) / 2, distance(point, after) / 2);
    return `L${towards(point, before, radius)}Q${point.x} ${point.y} ${towards(point, after, radius)}`;
  });
  const head = `M${towards(tip, last, 1)}L${towards(tip, last, HEAD + 1, 4)} ${towards(tip, last, HEAD + 1, -4)}Z`;
  return [
    element('path', { class: 'k-line', d: line.join('') }),
    element('path', { class: 'k-head', d: head }),
  ];
}
