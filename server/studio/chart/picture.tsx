import { h, type VNode } from 'preact';
import type { SvgElement } from '../../../src/diagram/draw.ts';
import type { Box } from '../../../src/diagram/geometry.ts';

/** A small mark on a state's corner. */
export type Pin = { readonly text: string; readonly tone: 'bad' | 'warn' | 'info'; readonly label: string };

type Extras = (element: SvgElement) => Readonly<Record<string, unknown>> | undefined;

/** A drawing as Preact's nodes, in which a string can only ever be text. `extras` adds attributes. */
export function toNode(element: SvgElement, extras?: Extras): VNode {
  const children = element.children.map((child) =>
    typeof child === 'string' ? child : toNode(child, extras),
  );
  return h(element.tag, { ...element.attributes, ...extras?.(element) }, ...children);
}

export function PinMark({ box, pin }: { box: Box; pin: Pin }): VNode {
  const width = Math.max(20, 10 + pin.text.length * 7);
  return (
    <g
      class={`pin ${pin.tone}`}
      transform={`translate(${box.x + box.width + 4 - width / 2} ${box.y - 2})`}
      data-state={box.state}
      data-pin
    >
      <title>{pin.label}</title>
      <rect x={-width / 2} y={-10} width={width} height={20} rx={10} />
      <text y={4}>{pin.text}</text>
    </g>
  );
}

/** The arrow that opens a child is too thin to hit, so this lies over it. */
export function OpenTarget({ box }: { box: Box }): VNode | null {
  const icon = box.icons.find((each) => each.icon === 'opened' || each.icon === 'closed');
  if (!icon) return null;
  return (
    <rect
      class="open-target"
      data-toggles={box.id}
      x={box.x + icon.x - 5}
      y={box.y + icon.y - 5}
      width={26}
      height={26}
      rx={6}
    >
      <title>{box.opened ? 'Close' : 'Open'}</title>
    </rect>
  );
}
