import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { expect, test } from 'vitest';

/** What each part may import, besides core and itself. docs/architecture.md draws the same picture. */
const MAY_IMPORT = {
  core: [],
  patch: [],
  cost: [],
  workflow: [],
  steps: ['workflow'],
  kernel: ['workflow', 'cost'],
  model: [],
  store: ['patch'],
  check: ['workflow', 'cost'],
  diagram: [],
  explore: ['workflow', 'kernel', 'check'],
  history: ['workflow', 'kernel', 'cost', 'check'],
  engine: ['workflow', 'patch', 'kernel', 'check', 'history'],
  testing: ['workflow', 'kernel', 'explore', 'history', 'engine', 'store', 'entry'],
  evaluate: ['workflow', 'cost', 'explore', 'history', 'store', 'testing', 'entry'],
  testingEntry: ['explore', 'testing', 'evaluate', 'entry'],
  server: ['check', 'explore', 'diagram', 'history'],
  entry: ['workflow', 'steps', 'model', 'store', 'history', 'engine'],
  cli: [
    'entry',
    'workflow',
    'steps',
    'kernel',
    'model',
    'store',
    'check',
    'diagram',
    'explore',
    'history',
    'engine',
    'testing',
    'evaluate',
    'testingEntry',
    'server',
  ],
};

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => join(folder, name));

const importsOf = (file) =>
  [
    ...readFileSync(file, 'utf8').matchAll(
      /(?:^(?:import|export|\}) [^'\n]*?from |^import |\bimport\()'([^']+)'/gm,
    ),
  ].map(([, name]) => name);

// `keelson/temporal` fills in the default model and prices, as `createEngine` does at the top of src.
const TEMPORAL_ENTRY = ['src/engine/temporal/index.ts', 'src/engine/temporal/open.ts'];

function partOf(file) {
  if (TEMPORAL_ENTRY.includes(file)) return 'entry';
  if (file === 'src/testing/index.ts') return 'testingEntry';
  const [top, folder, inside] = file.split('/');
  if (top !== 'src') return top;
  return inside ? folder : 'entry';
}

test('imports run one way', () => {
  const wrong = [...sourcesIn('src'), ...sourcesIn('server')].flatMap((file) =>
    importsOf(file)
      .filter((name) => name.startsWith('.'))
      .map((name) => normalize(join(dirname(file), name)))
      .filter((target) => target !== 'package.json')
      .filter((target) => !['core', partOf(file), ...MAY_IMPORT[partOf(file)]].includes(partOf(target)))
      .map((target) => `${file} imports ${target}`),
  );
  expect(wrong).toEqual([]);
});

test.each(['core', 'workflow', 'kernel'])('the files of %s import each other in no circle', (part) => {
  // Two imports are of recursive types only: a step can be a workflow, and an error about data holds data.
  const types = ['src/core/step.ts src/core/workflow.ts', 'src/core/errors.ts src/core/data.ts'];
  const files = sourcesIn(`src/${part}`);
  const imported = (file) =>
    importsOf(file)
      .map((name) => join(dirname(file), name))
      .filter((target) => files.includes(target) && !types.includes(`${file} ${target}`));
  const circular = files.filter((file) => {
    const reached = new Set(imported(file));
    for (const each of reached) for (const next of imported(each)) reached.add(next);
    return reached.has(file);
  });
  expect(files.flatMap(imported)).not.toEqual([]);
  expect(circular).toEqual([]);
});

test('one file imports @xstate/graph', () => {
  const files = [...sourcesIn('src'), ...sourcesIn('server')];
  const importers = files.filter((file) => importsOf(file).some((name) => /^@?xstate\/graph$/.test(name)));
  expect(importers).toEqual(['src/explore/graph/graph.ts']);
});

test('the workflows use public imports only', () => {
  const reaching = sourcesIn('machines').flatMap(importsOf);
  expect(reaching).toContain('keelson');
  expect(reaching.filter((name) => /\b(src|server|dist)\//.test(name))).toEqual([]);
});

test('the kernel does no I/O and reads no clock', () => {
  for (const file of sourcesIn('src/kernel')) {
    expect(
      importsOf(file).filter((name) => !name.startsWith('.') && name !== 'xstate'),
      file,
    ).toEqual([]);
    const code = readFileSync(file, 'utf8').replace(/\/\/.*|\/\*[^]*?\*\//g, '');
    expect(code, file).not.toMatch(/Date\.now|new Date\(\)|Math\.random|setTimeout|\bawait\b|process\./);
  }
});
