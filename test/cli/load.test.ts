import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ZodType } from 'zod';
import { loadConfig } from '../../src/cli/load/config.ts';
import { loadNamed, loadOne, loadWorkflows } from '../../src/cli/load/workflows.ts';
import { oneStep, project } from './cli.ts';

const names = async (path: string) => (await loadWorkflows(path)).map(({ workflow }) => workflow.name);

test('a folder may hold helpers, tests, scripts and data', async () => {
  project({
    'flows/経費.ts': `import './lib/help.js';\n${oneStep('経費')}`,
    'flows/plain.mjs': oneStep('plain'),
    'flows/windows.ts': `\ufeff${oneStep('windows').replaceAll('\n', '\r\n')}`,
    'flows/bare.js': `const { createMachine } = require('xstate');
      module.exports = createMachine({ id: 'bare', initial: 'a', states: { a: { type: 'final' } } });`,
    'flows/again.ts': "export { default } from './windows.ts';",
    'flows/settings.ts': 'export default { retries: 3 };',
    'flows/seed.ts': "import { writeFileSync } from 'node:fs'; writeFileSync('seeded', '');",
    'flows/plain.eval.ts': "import 'keelson/testing'; throw new Error('an evaluation'); export default 1;",
    'flows/plain.test.ts': "throw new Error('a test'); export default 1;",
    'flows/_draft.ts': 'export default {{{',
    'flows/lib/help.ts': 'export const help: number = await Promise.resolve(1);',
    'flows/notes.md': 'export default',
  });
  expect((await names('flows')).sort()).toEqual(['bare', 'plain', 'windows', '経費']);
  expect(existsSync('seeded')).toBe(false);
});

test('a workflow whose file is named like an evaluation loads, as in the first release', async () => {
  project({ 'flows/supplier.eval.ts': oneStep('supplier') });
  expect(await names('flows')).toEqual(['supplier']);
});

test.each([
  ['CommonJS', { 'package.json': '{}' }],
  ['ESM', { 'package.json': '{"type":"module"}' }],
])('in a project that is %s, a workflow gets the running copy of zod', async (_, files) => {
  project({
    ...files,
    'node_modules/zod/index.js': "throw new Error('the second copy');",
    'a.ts': oneStep('a', undefined, 'input: z.string(),'),
  });
  expect((await loadOne('a.ts', 'machines')).workflow.input).toBeInstanceOf(ZodType);
});

test("follows a tsconfig's paths", async () => {
  project({
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } }, /* ours */ }',
    'lib/name.ts': "export const name = 'aliased';",
    'machines/a.ts': `import { name } from '@/name';\n${oneStep('a').replace("name: 'a'", 'name')}`,
  });
  expect(await names('machines')).toEqual(['aliased']);
});

test.each([
  [
    'a syntax error',
    'const a = 1;\nconst b = ;\nexport default a;',
    /^machines.a\.ts:2: Unexpected token\n {2}2 \| const b = ;$/,
  ],
  [
    'a throw',
    "type A = 1;\n\nthrow new Error('no settings');\nexport default 1;",
    /^machines.a\.ts:3: no settings\n/,
  ],
  [
    'a broken helper',
    "import './lib/b.ts';\nexport default 1;",
    /^machines.lib.b\.ts:2: missing is not defined/,
  ],
  [
    'a missing package',
    "\nimport x from 'left-out';\nexport default x;",
    /^machines.a\.ts:2: Cannot find "left-out". Is the package installed/,
  ],
  [
    'a mistyped import',
    "import { workflw } from 'keelson';\nexport default workflw({});",
    /^machines.a\.ts:2: workflw is not a function/,
  ],
  [
    'a bad step',
    oneStep('a', 'code({ input: z.any(), run() {} })'),
    /^machines.a\.ts:4: code\(\): output must be/,
  ],
  ['UTF-16', Buffer.from(`\ufeff${oneStep('a')}`, 'utf16le'), /^machines.a\.ts is not UTF-8/],
  ['UTF-16 with no mark', Buffer.from(oneStep('a'), 'utf16le'), /^machines.a\.ts is not UTF-8/],
  ['a script in Latin-1', Buffer.from('throw 1;\n// café', 'latin1'), /^machines holds no workflow/],
  ['no workflow', 'export const a = 1;', /^machines holds no workflow/],
])('%s is reported with its place and cause', async (_, source, message) => {
  project({ 'machines/a.ts': source, 'machines/lib/b.ts': '// A helper.\nmissing();\nexport {};' });
  await expect(loadWorkflows('machines')).rejects.toThrow(message);
});

test.each(['a.ts', 'a.mjs', 'lib/words.ts', 'lib/words.json', 'keelson.config.ts'])(
  '%s in Windows-1252 is refused, every time, and never loaded with mangled accents',
  async (file) => {
    const files = {
      'a.ts': `import './lib/words.ts';\n${oneStep('a')}// café`,
      'a.mjs': `${oneStep('b')}// café`,
      'lib/words.ts': "import words from './words.json';\nexport const word = `café ${words}`;",
      'lib/words.json': '["café"]',
      'keelson.config.ts': "export default { deps: { word: 'café' } };",
    };
    project({ ...files, [file]: Buffer.from(files[file], 'latin1') });
    const load = () => loadConfig().then(() => loadWorkflows('.'));
    const message = new RegExp(
      `^${file} is not UTF-8.* line ${files[file].split('\n').length}, and save it as UTF-8`,
    );
    await expect(load()).rejects.toThrow(message);
    await expect(load()).rejects.toThrow(message);
  },
);

test('names are unique, are suggested, and are found beside a broken file', async () => {
  project({
    'twice/a.ts': oneStep('same'),
    'twice/b.ts': oneStep('same'),
    'machines/refund.ts': oneStep('refund'),
    'machines/order.ts': oneStep('order'),
    'mixed/good.ts': oneStep('good'),
    'mixed/bad.ts': 'export default {{{',
  });
  await expect(names('twice')).rejects.toThrow(/a\.ts and .*b\.ts both define the workflow "same"/);
  await expect(loadOne('refnud', 'machines')).rejects.toThrow('Did you mean refund?');
  await expect(loadOne('machines/refnud.ts', 'machines')).rejects.toThrow('Did you mean refund.ts?');
  await expect(loadOne('machines', 'machines')).rejects.toThrow('holds 2 workflows');
  expect((await loadNamed('mixed', 'good')).workflow.name).toBe('good');
  await expect(loadNamed('mixed', 'bad')).rejects.toThrow('bad.ts:1');
});

test.each([
  ['export default { dpes: {} };', '"dpes" is not an option. Did you mean deps?'],
  ['export default { store: {} };', 'Choose the database with --db'],
  ["export default { worker: 'none' };", 'The command decides it'],
  ['export default 5;', 'must end in `export default defineConfig'],
])('the configuration %j is refused', async (source, message) => {
  project({ 'keelson.config.ts': source });
  await expect(loadConfig()).rejects.toThrow(message);
});
