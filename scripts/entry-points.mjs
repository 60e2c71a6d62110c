import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

const { name, exports } = JSON.parse(readFileSync('package.json', 'utf8'));

/** The name that users import each entry point by, and its built declarations. */
export const ENTRY_POINTS = Object.entries(exports)
  .filter(([, file]) => file.endsWith('.js'))
  .map(([path, file]) => ({ name: name + path.slice(1), types: resolve(file.replace(/\.js$/, '.d.ts')) }));
