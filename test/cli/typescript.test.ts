import { mkdirSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { cachedFiles, forget } from '../../src/cli/load/cache.ts';
import { importDefault } from '../../src/cli/load/modules.ts';
import { keelson, project, write } from './cli.ts';

const tsconfig = (compilerOptions, rest = {}) => JSON.stringify({ compilerOptions, ...rest });
const ENTITY = `const seen: unknown[] = [];
  Object.assign(Reflect, { metadata: (key: string, type: Function) => () => void seen.push(key, type.name) });
  const Column = () => (_: unknown, name: any) => void seen.push(name.kind ?? name);
  class User { @Column() id!: number; }
  delete (Reflect as any).metadata;
  export default [...seen, Object.keys(new User())];`;

test.each([
  [{ experimentalDecorators: true }, ['id', ['id']]],
  [
    { experimentalDecorators: true, emitDecoratorMetadata: true, target: 'ES2020' },
    ['design:type', 'Number', 'id', []],
  ],
  [{ experimentalDecorators: true, useDefineForClassFields: false }, ['id', []]],
  [{}, ['field', ['id']]],
  [undefined, ['design:type', 'Number', 'id', ['id']]],
])('a decorated field under %j', async (options, expected) => {
  project({ 'a.ts': ENTITY, ...(options && { 'tsconfig.json': tsconfig(options) }) });
  expect(await importDefault('a.ts')).toEqual(expected);
});

test('follows extends and references, and sees a change of options', async () => {
  project({
    'a.ts': ENTITY,
    'tsconfig.json': JSON.stringify({ files: [], references: [{ path: './tsconfig.app.json' }] }),
    'tsconfig.app.json': JSON.stringify({ extends: './base.json', include: ['*.ts'] }),
    'base.json': tsconfig({ experimentalDecorators: true }),
  });
  expect(await importDefault('a.ts')).toEqual(['id', ['id']]);
  write({ 'base.json': tsconfig({}) });
  forget(cachedFiles());
  expect(await importDefault('a.ts')).toEqual(['field', ['id']]);
});

test.each([
  [{ jsx: 'react-jsx' }, './mail.tsx', 'react'],
  [{ jsx: 'preserve' }, './mail', 'react'],
  [{ jsx: 'react-jsx', jsxImportSource: 'other' }, './mail.js', 'other'],
  [{ jsx: 'react', jsxFactory: 'h' }, './mail.jsx', 'h'],
  [{}, './plain.jsx', 'react'],
])('a template under %j, imported as %s', async (options, name, factory) => {
  const runtime = (name) => `exports.jsx = (tag, { children }) => ['${name}', tag, children];`;
  const template =
    "const h = (tag, _, child) => ['h', tag, child];\nexport const mail = (name) => <p>{name}</p>;";
  project({
    'tsconfig.json': tsconfig(options),
    'node_modules/react/jsx-runtime.js': runtime('react'),
    'node_modules/other/jsx-runtime.js': runtime('other'),
    'mail.tsx': template.replace('(name)', '(name: string)'),
    'plain.jsx': template,
    'a.ts': `import { mail } from '${name}';\nexport default mail('Ann');`,
  });
  expect(await importDefault('a.ts')).toEqual([factory, 'p', 'Ann']);
});

test.each([
  [
    'CommonJS',
    "import path = require('node:path');\nclass A { a = path.basename('/x/y'); }\nexport = new A().a;",
  ],
  [
    'top-level await',
    "#!/usr/bin/env node\nclass A { constructor(readonly a: string) {} }\nexport default await new A('y').a;",
  ],
  ['import.meta', "class A {}\nenum B { y = 'y' }\nexport default import.meta.url.endsWith('a.ts') && B.y;"],
  ['import attributes', "import y from './y.json' with { type: 'json' };\nclass A {}\nexport default y[0];"],
  [
    'its own require',
    "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);\nclass A {}\nexport default require('./y.json')[0];",
  ],
])('a file with a class may use %s', async (_, source) => {
  project({ 'a.ts': source, 'y.json': '["y"]' });
  expect(await importDefault('a.ts')).toBe('y');
});

test.each([
  ['missing();', /^a\.ts:8: missing is not defined/],
  ['const b = ;', /^a\.ts:8: Expression expected\n {2}8 \| const b = ;$/],
])('after types and decorators, %s is still reported on its line', async (line, message) => {
  project({
    'a.ts': `type A = {\n  a: 1;\n};\nconst d = () => {};\nclass B {\n  @d b!: A;\n}\n${line}\nexport default 1;`,
  });
  await expect(importDefault('a.ts')).rejects.toThrow(message);
});

test.each([
  ['its own Zod', 'shared/node_modules/zod', {}, 'three'],
  ['a Zod that was hoisted for it', 'node_modules/zod', { zod: '^3' }, 'three'],
  ["only the project's Zod", 'node_modules/zod', {}, 'running'],
  ['no Zod installed', 'elsewhere', { zod: '^3' }, 'running'],
  ['its own Zod 4', 'shared/node_modules/zod', {}, 'running', '4.1.5'],
])('a workspace package with %s', async (_, folder, dependencies, expected, version = '3.25.0') => {
  project({
    [`${folder}/package.json`]: JSON.stringify({ name: 'zod', version }),
    [`${folder}/index.js`]: "exports.z = { string: 'three' };",
    'shared/package.json': JSON.stringify({ name: 'shared', main: 'index.ts', dependencies }),
    'shared/index.ts': "import { z } from 'zod';\nexport const theirs = [z.string, require('zod').z.string];",
    'app/package.json': '{ "dependencies": { "zod": "^4" } }',
    'app/a.ts':
      "import { theirs } from 'shared';\nimport { z } from 'zod';\nexport default [z.string, ...theirs];",
  });
  mkdirSync('app/node_modules');
  symlinkSync(resolve('shared'), 'app/node_modules/shared');
  const copies = (await importDefault('app/a.ts')).map((each) => (each === z.string ? 'running' : each));
  expect(copies).toEqual(['running', expected, expected]);
});

test('an app keeps its Zod 3 when the workflows are a package inside it', async () => {
  project({
    'package.json': '{ "dependencies": { "zod": "^3" } }',
    'node_modules/zod/package.json': '{ "name": "zod", "version": "3.25.0" }',
    'node_modules/zod/index.js': "exports.z = { string: 'three' };",
    'lib.ts': "import { z } from 'zod';\nexport const theirs = z.string;",
    'flows/package.json': '{}',
    'flows/a.ts':
      "import { theirs } from '../lib';\nimport { z } from 'zod';\nexport default [z.string, theirs];",
  });
  expect(await importDefault('flows/a.ts')).toEqual([z.string, 'three']);
});

test.each([
  ['z.object({ id: old })', 'z.void()', 'The input of the workflow'],
  ['z.object({})', 'z.object({ receipts: z.array(old) })', 'The output of step "pay"'],
])('Zod 3 inside %s or %s is refused before anything runs', async (input, output, what) => {
  project({
    'machines/pay.ts': `import { effect, workflow } from 'keelson';
      import { setup } from 'xstate';
      import { z } from 'zod';
      const old = require(${JSON.stringify(createRequire(import.meta.url).resolve('zod/v3'))}).z.string();
      const pay = effect({ input: z.unknown(), output: ${output}, run() {} });
      const states = { paying: { invoke: { src: 'pay', onDone: 'done' } }, done: { type: 'final' } };
      const machine = setup({ actors: { pay } }).createMachine({ initial: 'paying', states });
      export default workflow({ name: 'pay', input: ${input}, machine });`,
  });
  for (const command of ['check', 'run pay'])
    expect(JSON.stringify((await keelson(`${command} --json`)).json)).toContain(
      JSON.stringify(`${what} has a Zod 3 schema in it`).slice(1, -1),
    );
});

test.each(['@/mail.js', '#src/mail.js'])('%s finds mail.tsx, which may be server-only', async (name) => {
  project({
    'package.json': '{ "imports": { "#src/*": "./src/*" } }',
    'tsconfig.json': tsconfig({ paths: { '@/*': ['./src/*'] } }),
    'src/mail.tsx': "import 'server-only';\nexport const mail = 'Hello';",
    'a.ts': `import { mail } from '${name}';\nexport default mail;`,
  });
  expect(await importDefault('a.ts')).toBe('Hello');
});

test('names a base of the tsconfig that is not installed', async () => {
  project({ 'tsconfig.json': '{ "extends": "@shop/base/tsconfig.json" }', 'a.ts': 'export default 1;' });
  await expect(importDefault('a.ts')).rejects.toThrow(
    'extends "@shop/base/tsconfig.json", which is missing. Install it',
  );
});

test("a machine with no id takes its file's name, and one with an id keeps that", async () => {
  const machine = (id) => `import { createMachine } from 'xstate';
    export default createMachine({ ${id} initial: 'a', states: { a: { on: { GO: 'b' } }, b: { type: 'final' } } });`;
  project({ 'machines/toggle.machine.ts': machine(''), 'machines/other.ts': machine("id: 'named',") });
  for (const name of ['toggle', 'named']) {
    await keelson(`run ${name} --key k`);
    expect((await keelson(`send ${name}:k GO --json`)).json).toMatchObject({ workflow: name, state: 'b' });
  }
});

test.each([true, false])('under verbatimModuleSyntax: %s, an unused import runs or not', async (kept) => {
  project({
    'tsconfig.json': tsconfig({ verbatimModuleSyntax: kept }),
    'seen.ts': 'export const seen: boolean[] = [];',
    'b.ts': "import { seen } from './seen.ts';\nexport const b = seen.push(true);",
    'a.ts': "import { b } from './b.ts';\nimport { seen } from './seen.ts';\nexport default seen.length > 0;",
  });
  expect(await importDefault('a.ts')).toBe(kept);
});
