import { basename } from 'node:path';
import type { Workflow } from '../src/core/workflow.ts';
import { layout } from '../src/diagram/layout.ts';
import { toMermaid } from '../src/diagram/mermaid.ts';
import { toSvg } from '../src/diagram/svg.ts';
import { printable } from '../src/diagram/text.ts';

type Source = { readonly workflow: Pick<Workflow, 'name' | 'description' | 'chart'>; readonly file: string };

const INTRODUCTION = `# Workflow diagrams

Each workflow in [machines/](../machines), with its children and fan-outs opened. \`npm run visualize\` writes this
folder, and a test fails when it is out of date.

Read from the top: the heavy line is the main path, and an arrow without a label means that the step is done.`;

/** The files of visualizations/, by name: an SVG and a Mermaid file for each workflow, and an index. */
export async function gallery(sources: readonly Source[]): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for (const { name, chart } of sources.map(({ workflow }) => workflow)) {
    files.set(`${name}.svg`, toSvg(await layout(chart, { open: 'all' })));
    files.set(`${name}.mmd`, toMermaid(chart, { open: 'all' }));
  }
  return files.set('README.md', `${[INTRODUCTION, ...sources.flatMap(section)].join('\n\n')}\n`);
}

function section({ workflow: { name, description = '' }, file }: Source): string[] {
  return [
    `## ${name}`,
    printable(description).replace(/[\\`*_[\]<>#&]/g, '\\$&'),
    `[Source](../machines/${encodeURIComponent(basename(file))}) · [SVG](${name}.svg) · [Mermaid](${name}.mmd)`,
    `![Statechart of ${name}](${name}.svg)`,
  ].filter(Boolean);
}
