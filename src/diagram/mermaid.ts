import type { Chart } from '../core/chart.ts';
import { type GraphNode, type Open, toGraph } from './graph.ts';
import { type Caption, captionText } from './labels.ts';
import { COLOURS } from './looks.ts';
import { marksOf, type Overlay } from './marks.ts';
import { printable, shorten } from './text.ts';

type MermaidOptions = Pick<Overlay, 'taken'> & { readonly open?: Open };

const STYLES: Readonly<Record<string, string>> = {
  ...Object.fromEntries(
    Object.entries(COLOURS).map(([look, [line, tint]]) => [
      look,
      `fill:${tint},stroke:${line},color:#172033`,
    ]),
  ),
  endsFailed: 'fill:#fef1f1,stroke:#c22630,color:#172033',
  endsIncomplete: 'fill:#fffaeb,stroke:#8f6200,color:#172033',
  visited: 'stroke:#1560e8,stroke-width:2px',
  active: 'stroke:#1560e8,stroke-width:4px',
  failed: 'stroke:#c22630,stroke-width:4px',
};

/** A Mermaid state diagram. Mermaid cannot style a transition, so one that was taken gets a tick. */
export function toMermaid(chart: Chart, { taken, open }: MermaidOptions = {}): string {
  const { canvas, nodes, edges } = toGraph(chart, open);
  const marks = marksOf(
    {
      boxes: nodes.map((node) => ({ ...node, parent: node.parent?.id })),
      arrows: edges.map((edge) => ({ ...edge, from: edge.from.id, to: edge.to.id })),
    },
    { taken },
  );

  const declare = (node: GraphNode): string[] => {
    const { id, role, children } = node;
    if (role === 'initial')
      return edges.filter(({ from }) => from === node).map(({ to }) => `[*] --> ${to.id}`);
    const named = `state "${labelOf(node)}" as ${id}`;
    if (children.length === 0) return role === 'final' ? [named, `${id} --> [*]`] : [named];
    const inner = children.flatMap((child, index) => {
      const divided = node.parallel && index > 0 && child.role !== 'any' && child.role !== 'history';
      return [...(divided ? ['--'] : []), ...declare(child)];
    });
    return [`${named} {`, ...inner.map((line) => `  ${line}`), '}'];
  };

  // Transitions come last, outside all braces: Mermaid moves a state into the block that mentions it.
  const transitions = edges
    .filter(({ from }) => from.role !== 'initial')
    .map(({ id, from, to, caption }) => {
      const words = [marks.get(id)?.has('taken') && '✓', caption && captionLabel(caption)];
      const label = words.filter(Boolean).join(' ');
      return `${from.id} --> ${to.id}${label && ` : ${label}`}`;
    });

  const classesOf = ({ id, steps, ending }: GraphNode): (string | undefined)[] => [
    steps[0]?.look,
    ending && (ending === 'failed' ? 'endsFailed' : 'endsIncomplete'),
    (['failed', 'active', 'visited'] as const).find((mark) => marks.get(id)?.has(mark)),
  ];
  const leaves = nodes.filter(({ role, children }) => role !== 'initial' && children.length === 0);
  const styles = Object.entries(STYLES).flatMap(([name, style]) => {
    const ids = leaves.filter((node) => classesOf(node).includes(name)).map(({ id }) => id);
    return ids.length > 0 ? [`classDef ${name} ${style}`, `class ${ids.join(',')} ${name}`] : [];
  });

  const lines = [...canvas.children.flatMap(declare), ...transitions, ...styles];
  return `stateDiagram-v2\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

function captionLabel({ event, guard, actions }: Caption): string {
  return captionText({ event: escape(event), guard: escape(shorten(guard, 120)), actions: escape(actions) });
}

function labelOf({ name, steps, notes, children }: GraphNode): string {
  const kinds = steps.map(({ kind, many }) => (many && kind !== 'Fan-out' ? `${kind}, for each` : kind));
  const lines = [name.trim() ? name : JSON.stringify(name), ...kinds, ...notes.map(({ text }) => text)];
  // Mermaid leaves room for one line above a state's children.
  return lines.map(escape).join(children.length > 0 ? ' · ' : '<br>');
}

/** Writes as an entity whatever Mermaid, or the Markdown and HTML in its labels, could read as syntax. */
function escape(text: string): string {
  const syntax =
    /[^\p{L}\p{N}\p{M} _.,?=·…✓≠≤≥×/()]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<=direction)\s|(?<=^\d+)[.)]/giu;
  return printable(text)
    .trim()
    .replace(syntax, (each) => `#${each.codePointAt(0)};`);
}
