import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/** The packages that the built files with this ending import, load or resolve. */
function packagesIn(ending) {
  const names = ['dist/src', 'dist/server']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith(ending))
    .flatMap((file) => [
      ...readFileSync(file, 'utf8').matchAll(
        /(?:^(?:import|export) .* from |^import |\bimport\(|url\)(?:\.resolve)?\()['"]((?:@[\w-]+\/)?\w[\w.-]*)[/'"]/gm,
      ),
    ])
    .map(([, name]) => name);
  return [...new Set(names)].filter((name) => name !== manifest.name).sort();
}

test('the code loads every dependency and peer, and no other package', () => {
  const declared = Object.keys({
    ...manifest.dependencies,
    ...manifest.optionalDependencies,
    ...manifest.peerDependencies,
  });
  expect(packagesIn('.js')).toEqual(declared.sort());
});

test('the declarations need no optional package', () => {
  const needed = packagesIn('.d.ts').filter((name) => !(name in manifest.dependencies));
  expect(needed).toEqual(['xstate', 'zod']);
});
