import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { gallery } from '../../scripts/gallery.ts';
import { workflowFiles } from '../../src/cli/load/files.ts';
import { isMachine, isWorkflow, toWorkflow } from '../../src/workflow/define.ts';
import { layout } from '../../src/diagram/layout.ts';
import { faultsOf } from '../diagram/faults.ts';

// The script loads these with jiti, and this test with vitest, so it also shows that the loader makes no difference.
const modules = await Promise.all(
  workflowFiles('machines').map(async (file) => ({ file, exported: (await import(resolve(file))).default })),
);
const sources = modules
  .filter(({ exported }) => isWorkflow(exported) || isMachine(exported))
  .map(({ file, exported }) => ({ file, workflow: toWorkflow(exported) }));

test('visualizations/ shows machines/ as it is now', async () => {
  const fix = 'Out of date. Run `npm run visualize`';
  const files = await gallery(sources);
  expect(sources).not.toEqual([]);
  expect(
    readdirSync('visualizations')
      .filter((name) => !name.startsWith('.'))
      .sort(),
    fix,
  ).toEqual([...files.keys()].sort());
  for (const [name, text] of files) {
    expect(readFileSync(`visualizations/${name}`, 'utf8').replaceAll('\r\n', '\n'), `${name}: ${fix}`).toBe(
      text,
    );
  }
});

test.each(sources)('nothing overlaps in $file', async ({ workflow }) => {
  expect(faultsOf(await layout(workflow.chart, { open: 'all' }))).toEqual([]);
});
