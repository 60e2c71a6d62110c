// Removes the declarations that no entry point reaches. They name packages that users need not have.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { ENTRY_POINTS } from './entry-points.mjs';

const reached = new Set(ENTRY_POINTS.map(({ types }) => types).filter(existsSync));
for (const file of reached) {
  const imports = readFileSync(file, 'utf8').matchAll(/\b(?:from |import |import\()['"](\..*?)\.[jt]s['"]/g);
  for (const [, path] of imports) reached.add(resolve(dirname(file), `${path}.d.ts`));
}

for (const name of readdirSync('dist', { recursive: true })) {
  const file = resolve('dist', name);
  if (file.endsWith('.d.ts') && !reached.has(file)) rmSync(file, { force: true });
}
