import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { runPaths } from '../src/testing/run-paths.ts';
import { review } from '../src/explore/review.ts';
import { PRICES } from '../src/model/prices.ts';
import { keelson, project } from './cli/cli.ts';
import { tsc } from './support/tsc.ts';

const PAGES = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (path) => readFileSync(path, 'utf8');

// Inside the project, so that the examples find its packages.
mkdirSync('.keelson', { recursive: true });
const scratch = mkdtempSync(resolve('.keelson/docs-'));
afterAll(() => rmSync(scratch, { recursive: true }));

/** Each block marked `ts`, as a file. One that starts with a path in a comment is saved there, for others to import. */
const examples = PAGES.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n([^]*?)^```$/gm)].map(([, code], index) => {
    const named = /^\/\/ ([\w./-]+\.ts)\n/.exec(code)?.[1];
    const file = join(scratch, basename(page, '.md'), named ?? `example-${index + 1}.ts`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${code}\nexport {};\n`);
    return { page, file, code };
  }),
);

const compiles = (files) => {
  const config = { extends: resolve('tsconfig.json'), compilerOptions: { paths: {} }, include: [], files };
  writeFileSync(join(scratch, 'tsconfig.json'), JSON.stringify(config));
  expect(tsc(scratch)).toEqual({ stdout: '', status: 0 });
};

test('the examples compile against the built package', () => {
  // A page that declares its deps does so for a whole program, so it is compiled by itself.
  const alone = new Set(
    examples.filter(({ code }) => code.includes('interface Register')).map(({ page }) => page),
  );
  const programs = [
    examples.filter(({ page }) => !alone.has(page)),
    ...[...alone].map((page) => examples.filter((each) => each.page === page)),
  ];
  for (const program of programs) compiles(program.map(({ file }) => file));
});

test('each @example in the source is a fenced module, and compiles against the built package', () => {
  const files = ['src', 'server'].flatMap((folder) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => name.endsWith('.ts'))
      .flatMap((name) =>
        [...read(join(folder, name)).matchAll(/\s@example\b([^]*?)\*\//g)].map(([, comment], index) => {
          const code = /^```ts\n([^]*?)^```$/m.exec(comment.replace(/^ *\* ?/gm, ''))?.[1];
          expect(code, name).toBeDefined();
          const file = join(scratch, `${name.replace(/\W/g, '-')}-${index + 1}.ts`);
          writeFileSync(file, `${code}\nexport {};\n`);
          return file;
        }),
      ),
  );
  expect(files.length).toBeGreaterThan(35);
  compiles(files);
});

test('`keelson check` prints what the README says of its workflow', async () => {
  const [code, printed] = ['ts', 'text'].map(
    (language) => read('README.md').split(`\`\`\`${language}\n`)[1].split('```')[0],
  );
  project({ 'machines/refund.ts': code });
  const { status, stdout } = await keelson(['check']);
  expect(status).toBe(0);
  for (const line of printed.trim().split('\n')) expect(stdout).toContain(line);
});

const workflows = examples.filter(
  ({ page, code }) => page !== 'docs/rules.md' && code.includes('export default workflow('),
);

test('the pages hold workflows to try', () => expect(workflows).not.toEqual([]));

test.each(workflows)('the workflow in $page has no findings, and its paths pass', async ({ file }) => {
  const { default: workflow } = await import(file);
  expect(review(workflow, { prices: PRICES }).findings).toEqual([]);
  const { results } = await runPaths(workflow);
  expect(results.length).toBeGreaterThan(0);
  expect(results.filter(({ failure }) => failure)).toEqual([]);
});

function linksIn(page) {
  const prose = read(page).replace(/^```[^]*?^```$/gm, '');
  return [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)];
}

test('the pages hold links to follow', () =>
  expect(PAGES.flatMap(linksIn).length).toBeGreaterThan(PAGES.length));

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = linksIn(page).filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('every error code is explained', () => {
  const codes = ['errors', 'failure'].flatMap((name) =>
    [...read(`src/core/${name}.ts`).matchAll(/^ {2}(?:\| )?'(\w+)'/gm)].map(([, code]) => code),
  );
  expect(codes.length).toBeGreaterThan(40);
  expect(codes.filter((code) => !read('docs/errors.md').includes(`\`${code}\``))).toEqual([]);
});

test('every kind of log entry, and every note, is explained', () => {
  const types = [...read('src/core/log.ts').matchAll(/readonly type: '([\w.]+)'/g)].map(([, type]) => type);
  const notes = ['src/steps', 'src/kernel'].flatMap((folder) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => name.endsWith('.ts'))
      .flatMap((name) =>
        [...read(join(folder, name)).matchAll(/\bnote: '([^']+)'/g)].map(([, note]) => note),
      ),
  );
  const rows = [...read('docs/log.md').matchAll(/^\| `([^`]+)` \|/gm)].map(([, name]) => name);
  expect([types.length > 30, notes.length > 5]).toEqual([true, true]);
  expect([...types, ...notes].filter((name) => name !== 'text' && !rows.includes(name))).toEqual([]);
});
