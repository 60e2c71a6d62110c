import { draw, type DrawOptions } from './draw.ts';
import { element, type SvgElement } from './element.ts';
import type { Layout } from './geometry.ts';
import { STYLESHEET } from './stylesheet.ts';
import { printable } from './text.ts';

/** A file that needs nothing else, and follows the reader's choice of light or dark. */
export function toSvg(layout: Layout, options: DrawOptions = {}): string {
  const svg = draw(layout, options);
  return `${serialize({ ...svg, children: [element('style', {}, STYLESHEET), ...svg.children] })}\n`;
}

function escape(text: string, special: RegExp): string {
  return text
    .split('\n')
    .map(printable)
    .join('\n')
    .replace(special, (each) => `&#${each.charCodeAt(0)};`);
}

function serialize(node: SvgElement | string): string {
  if (typeof node === 'string') return escape(node, /[&<]|(?<=\]\])>/g);
  const { tag, attributes, children } = node;
  const written = Object.entries(attributes).map(
    ([name, value]) => ` ${name}="${escape(`${value}`, /[&<>"\n]/g)}"`,
  );
  // A line for each group keeps the changes to a stored diagram readable.
  const start = `${tag === 'g' ? '\n' : ''}<${tag}${written.join('')}`;
  return children.length > 0 ? `${start}>${children.map(serialize).join('')}</${tag}>` : `${start}/>`;
}
