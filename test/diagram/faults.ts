import type { Box, Layout, Point, Rect } from '../../src/diagram/geometry.ts';

const overlap = (a: Rect, b: Rect) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const holds = (outer: Rect, inner: Rect) =>
  inner.x >= outer.x &&
  inner.y >= outer.y &&
  inner.x + inner.width <= outer.x + outer.width &&
  inner.y + inner.height <= outer.y + outer.height;
const grown = ({ x, y, width, height }: Rect, by: number) => ({
  x: x - by,
  y: y - by,
  width: width + 2 * by,
  height: height + 2 * by,
});
const at = (owner: Point, part: Rect) => ({ ...part, x: owner.x + part.x, y: owner.y + part.y });
const between = (a: Point, b: Point) => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});
const pairs = <Item>(items: readonly Item[]) =>
  items.flatMap((a, index) => items.slice(index + 1).map((b) => [a, b] as const));

/** All that overlaps, sticks out or fails to meet, in words. */
export function faultsOf({ boxes, arrows, width, height }: Layout) {
  const faults: string[] = [];
  const canvas = { x: 0, y: 0, width, height };
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const around = (box: Box | undefined): Box[] => (box ? [box, ...around(byId.get(box.parent!))] : []);
  const isFrame = ({ role }: Box) => role === 'frame' || role === 'region';
  const partsOf = (box: Box) =>
    [...box.lines, ...box.icons.map((icon) => ({ ...icon, width: 16, height: 16 }))].map((part) =>
      at(box, part),
    );
  const labels = arrows.flatMap(({ id, label }) => (label ? [{ id, ...label }] : []));

  for (const box of boxes) {
    const parent = byId.get(box.parent!);
    const room = parent
      ? { ...parent, y: parent.y + parent.header, height: parent.height - parent.header }
      : grown(canvas, 1);
    if (!holds(room, box)) faults.push(`${box.id} sticks out of its frame`);
    if (!partsOf(box).every((part) => holds({ ...box, height: box.header }, part)))
      faults.push(`${box.id} clips its text`);
    if (pairs(partsOf(box)).some(([a, b]) => overlap(a, b))) faults.push(`${box.id} writes over its text`);
  }
  for (const [a, b] of pairs(boxes))
    if (a.parent === b.parent && overlap(a, b)) faults.push(`${a.id} overlaps ${b.id}`);
  for (const [a, b] of pairs(labels))
    if (overlap(a, b)) faults.push(`the labels of ${a.id} and ${b.id} overlap`);
  for (const label of labels) {
    if (!holds(grown(canvas, 1), label)) faults.push(`the label of ${label.id} is off the page`);
    if (!label.lines.every((line) => holds(label, at(label, line))))
      faults.push(`the label of ${label.id} clips its text`);
    for (const box of boxes) {
      const within = isFrame(box) && holds(box, label) && label.y >= box.y + box.header;
      if (overlap(box, label) && !within) faults.push(`the label of ${label.id} overlaps ${box.id}`);
    }
  }
  for (const { id, from, to, points, label } of arrows) {
    const segments = points.slice(1).map((point, index) => between(points[index]!, point));
    const meets = (rect: Rect) => segments.some((segment) => overlap(segment, rect));
    const touches = (point: Point | undefined, box: Box) =>
      point &&
      Math.abs(point.x - box.x - box.width / 2) <= box.width / 2 &&
      [box.y, box.y + box.height].some((y) => Math.abs(point.y - y) <= 1);
    if (!touches(points[0], byId.get(from)!) || !touches(points.at(-1), byId.get(to)!))
      faults.push(`${id} misses an end`);
    if (segments.some((segment) => segment.width > 0 && segment.height > 0)) faults.push(`${id} runs aslant`);
    if (label && !meets(grown(label, 1))) faults.push(`${id} misses its label`);
    const passed = new Set([from, to].flatMap((end) => around(byId.get(byId.get(end)!.parent!))));
    for (const box of boxes) {
      if (passed.has(box) ? partsOf(box).some(meets) : meets(grown(box, -2)))
        faults.push(`${id} runs through ${box.id}`);
    }
    for (const other of labels)
      if (other.id !== id && meets(other)) faults.push(`${id} runs through the label of ${other.id}`);
  }
  return faults;
}
