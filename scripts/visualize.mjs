// Draws every workflow in machines/ into visualizations/. `npm run visualize` builds first.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createJiti } from 'jiti';
import { loadWorkflows } from '../dist/src/cli/load/workflows.js';

const { gallery } = await createJiti(import.meta.url).import('./gallery.ts');
const files = await gallery(await loadWorkflows('machines'));

mkdirSync('visualizations', { recursive: true });
const stale = readdirSync('visualizations').filter((name) => /\.(svg|mmd)$/.test(name) && !files.has(name));
for (const name of stale) rmSync(`visualizations/${name}`);
for (const [name, text] of files) writeFileSync(`visualizations/${name}`, text);
console.log(`Wrote ${[...files.keys()].join(', ')} to visualizations/.`);
