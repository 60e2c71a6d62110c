/* The build replaces this module with one that holds the text, so that a bundler takes it along: scripts/embed.mjs. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

export const ELK_SOURCE = readFileSync(
  createRequire(import.meta.url).resolve('elkjs/lib/elk.bundled.js'),
  'utf8',
);
