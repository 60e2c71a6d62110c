import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { STARTER_AGENTS } from '../../../src/cli/starter.ts';
import { expectMounted, expectStudio, PAGE, TOKEN, writeExamples } from './bundlers.ts';
import { COMMONJS, LIBRARY } from './consumer.ts';
import { NODES, shell } from './shell.ts';
import { sqliteBinary } from './sqlite-binary.ts';

/** Each value of each column is met, and each source on two Nodes. */
const PROJECTS = [
  { major: 20, source: 'the tarball', type: 'commonjs', tsconfig: false, folder: '経理 flows' },
  { major: 22, source: 'the tarball', type: 'module', tsconfig: true, folder: 'shop' },
  { major: 22, source: 'git', type: 'commonjs', tsconfig: true, folder: 'my 返金' },
  { major: 24, source: 'git', type: 'module', tsconfig: false, folder: 'billing' },
];

const TSCONFIG = {
  compilerOptions: {
    module: 'nodenext',
    target: 'es2023',
    lib: ['es2023'],
    types: ['node'],
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: true,
  },
};

const { version, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'keelson-install-'));
const repository = join(scratch, 'repository');
const tarball = join(scratch, 'keelson', `keelson-${version}.tgz`);
const node22 = NODES.find(({ major }) => major === 22);
const SOURCES = { 'the tarball': tarball, git: `git+${pathToFileURL(repository).href}` };

async function user(folder, node = NODES[0], variables = {}) {
  const binary = await sqliteBinary(node);
  return shell(join(scratch, folder), node, { ...binary, ...variables });
}

async function clone(folder, variables) {
  const sh = await user(folder, NODES[0], variables);
  await sh.run(`git clone --quiet '${repository}' .`);
  return sh;
}

/** Makes the tarball once, in a fresh clone that has a file left over from an earlier build. */
let packing;
const packed = () =>
  (packing ??= clone('keelson').then(async (packer) => {
    packer.write('dist/src/stale.js', '');
    await packer.run('npm pack');
    return packer;
  }));

const oldest = (peer) => `${peer}@${peerDependencies[peer].replace(/^\D+/, '')}`;
const workflowsAt = async (url) => (await (await fetch(`${url}/v1/workflows`)).json()).items;

// A repository of the working tree, so that changes are checked before they are committed.
beforeAll(async () => {
  const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of files.toString().split('\0').filter(existsSync)) cpSync(file, join(repository, file));
  await shell(repository, NODES[0]).run(
    'git init --quiet && git add . && git -c user.name=Test -c user.email=test@example.com commit --quiet -m Test',
  );
});
afterAll(() => rmSync(scratch, { recursive: true }));

describe('a fresh clone, under NODE_ENV=production', () => {
  test('npm start alone serves the studio and the workflows', async () => {
    const url = await (await clone('start', { NODE_ENV: 'production' })).serve('npm start');
    expect(await workflowsAt(url)).toHaveLength(6);
    await expectStudio(url);
  });

  test('npm test alone passes tests that need the build', async () => {
    const { run } = await clone('test', { NODE_ENV: 'production' });
    expect(await run('npm test -- test/engine/kill')).toMatch(/Tests +\d+ passed/);
  });
});

describe('the package', () => {
  let packer;
  let files;
  beforeAll(async () => {
    packer = await packed();
    files = (await packer.run(`tar -tzf '${tarball}'`)).trim().split('\n');
  });

  test('holds a fresh build, the docs with their examples, and nothing else', () => {
    const built = /^package\/(docs\/|machines\/|visualizations\/|dist\/(src|server)\/.*\.(js|d\.ts)$)/;
    expect(files.filter((file) => !built.test(file)).sort()).toEqual(
      ['LICENSE', 'README.md', 'api-report.md', 'package.json'].map((name) => `package/${name}`),
    );
    expect(files).not.toContain('package/dist/src/stale.js');
    expect(files).not.toContain('package/dist/src/cli/main.d.ts');
  });

  test('holds all that its docs link to, and the pages that AGENTS.md names', () => {
    const pages = files.filter((file) => /^package\/(README|docs\/.*)\.md$/.test(file));
    const linked = pages.flatMap((page) =>
      [...readFileSync(relative('package', page), 'utf8').matchAll(/\]\((?!https?:)([\w./-]+)[#)]/g)].map(
        ([, path]) => join(dirname(page), path),
      ),
    );
    const named = STARTER_AGENTS.match(/\w+\.md/g).map((name) => `package/docs/${name}`);
    expect(linked.length).toBeGreaterThan(100);
    expect([...linked, ...named].filter((file) => !files.includes(file))).toEqual([]);
  });

  test('satisfies publint', async () => {
    expect(await packer.run(`npx publint --strict '${tarball}'`)).toContain('All good');
  });

  // The rule that is left out holds that CommonJS cannot require an ES module, which every supported Node can.
  test('satisfies are-the-types-wrong', async () => {
    await packer.run(`npx attw '${tarball}' --ignore-rules cjs-resolves-to-esm`);
  });

  // Node 22 comes with npm 10, which runs the prepare script of a folder that it packs even under --ignore-scripts.
  test("installed globally, starts a project by init's own advice", async () => {
    const { run } = await user('from nothing', node22);
    await run(`npm install --global --prefix ../global '${tarball}'`);
    const { next } = JSON.parse(await run('../global/bin/keelson init --json'));
    for (const command of next.filter((each) => each.startsWith('npm '))) await run(command);
    expect(await run('npm test')).toMatch(/Tests +\d+ passed/);
  });

  test('takes a reader through the tutorial', async () => {
    let reader = await user('.');
    let printed = '';
    const blocks = [...readFileSync('docs/tutorial.md', 'utf8').matchAll(/^```(\w+)\n([^]*?)\n```$/gm)];
    expect(new Set(blocks.map(([, language]) => language))).toEqual(new Set(['sh', 'ts', 'diff', 'text']));
    for (const [, language, text] of blocks) {
      const lines = text.split('\n');
      if (language === 'ts') reader.write(lines[0].slice('// '.length), text);
      if (language === 'text') for (const line of lines) expect(printed).toContain(line.replace('✓ ', ''));
      if (language === 'diff') {
        const [file, before, after] = lines.map((line) => line.replace(/^(--- |[-+])/, ''));
        reader.write(file, readFileSync(join(reader.folder, file), 'utf8').replace(before, after));
      }
      if (language !== 'sh') continue;
      printed = '';
      for (const line of lines) {
        const [command, status = 0] = line.split(/ +# exits with /);
        if (command.startsWith('cd ')) reader = await user(command.slice('cd '.length));
        else if (command.endsWith('keelson dev')) await reader.serve(command);
        else printed += await reader.run(`${command} 2>&1`, [parseInt(status)]);
      }
    }
  });
});

describe('in Next.js', () => {
  let project;
  beforeAll(async () => {
    await packed();
    project = await user('next');
    project.write('package.json', { private: true });
    const types = 'typescript@5 @types/react @types/node@20';
    await project.run(`npm install '${tarball}' xstate zod hono@4 next@16 react react-dom ${types}`);
    await project.run('npx keelson init && rm machines/refund.test.ts');
    writeExamples(project, /^(app|lib)\//);
  });

  // Left out of the bundle, Keelson has another copy of Hono, XState and Zod than the app.
  test.each([
    ['bundled', []],
    ['external', ['keelson']],
  ])('%s, it serves everything, and a worker finishes its run', async (ticket, serverExternalPackages) => {
    project.write('next.config.mjs', `export default ${JSON.stringify({ serverExternalPackages })};`);
    expect(await project.run('npx next build 2>&1')).not.toMatch(/warning|not found/i);
    project.background('npx keelson worker --db runs.db --offline');
    const origin = await project.serve(`FLOWS_TOKEN=${TOKEN} npx next start --hostname 127.0.0.1`);
    await expectMounted(origin, ticket, '/refunds');
  });
});

describe.skipIf(!node22 && !process.env.CI)('without the native SQLite, on Node 22', () => {
  const RUN = 'run refund --offline -F id=T -F "text=Please refund 45 dollars" --key';
  const BINARY = "find node_modules -name 'better_sqlite3.node'";
  let project;
  beforeAll(async () => {
    await packed();
    project = shell(join(scratch, 'pnpm'), node22);
    project.write('package.json', { private: true });
    await project.run(`npx --yes pnpm@10 add '${tarball}' xstate zod hono@5 @hono/node-server esbuild`);
    await project.run('npx keelson init');
  });

  test('pnpm runs no scripts, and each driver finishes a run that the other began', async () => {
    expect(await project.run(BINARY)).toBe('');
    const native = await user('pnpm');
    const keelson = `node '${join(scratch, 'keelson/dist/src/cli/main.js')}'`;
    await project.run(`npx keelson ${RUN} a`, [4]);
    await native.run(`${keelson} ${RUN} b`, [4]);
    for (const printed of [
      await project.run('npx keelson approve refund:b --json'),
      await native.run(`${keelson} approve refund:a --json`),
    ]) {
      expect(JSON.parse(printed)).toMatchObject({ state: 'paid', outcome: 'verified' });
    }
  });

  test("the store's tests pass on node:sqlite", async () => {
    // In CI, these files would insist on a Postgres server, which is not in question here.
    const { run } = shell(join(scratch, 'keelson'), node22, { CI: '' });
    const aside = 'node_modules/better-sqlite3/build';
    await run(`mv ${aside} ${aside}.aside`);
    onTestFinished(() => run(`mv ${aside}.aside ${aside}`));
    const tests = 'test/store/sqlite test/store/conformance test/store/encryption';
    expect(await run(`npx vitest run ${tests} 2>&1`)).toMatch(/Test Files +3 passed/);
  });

  test.each([
    ['cjs', ''],
    ['mjs', '--format=esm --minify'],
  ])('an esbuild bundle as .%s needs no other file', async (extension, flags) => {
    writeExamples(project, /^(server|worker)\.ts$/);
    const out = join(scratch, extension);
    await project.run(
      `${/^npx esbuild .*/m.exec(PAGE)[0]} ${flags} --outdir='${out}' --out-extension:.js=.${extension}`,
    );
    const deployed = shell(out, node22);
    deployed.background(`node worker.${extension}`);
    await expectMounted(await deployed.serve(`node server.${extension}`), extension);
  });

  test('npm installs it where the binary can be neither found nor compiled', async () => {
    const nowhere = join(scratch, 'nowhere');
    // With this, the install script compiles instead of downloading, and then finds no headers.
    const variables = { npm_config_build_from_source: 'true', npm_config_nodedir: nowhere };
    const bare = shell(join(scratch, 'no compiler'), node22, variables);
    const { run } = bare;
    bare.write('package.json', { private: true });
    await run(`npm install '${tarball}' && npx keelson init`);
    expect(await run(BINARY)).toBe('');
    await run(`npx keelson ${RUN} a`, [4]);
  });
});

for (const { major, source, type, tsconfig, folder } of PROJECTS) {
  const node = NODES.find((each) => each.major === major);
  const title = `from ${source}, on Node ${major}, as ${type}, ${tsconfig ? 'with' : 'without'} a tsconfig, in "${folder}"`;

  describe.skipIf(!node && !process.env.CI)(title, () => {
    // The oldest Node also gets the oldest peers. Elsewhere npm chooses them.
    const peers = major === 20 ? `${oldest('xstate')} ${oldest('zod')}` : '';
    const vitest = major === 20 ? oldest('vitest') : 'vitest@4';
    let project;
    const keelson = async (command, statuses) =>
      JSON.parse(await project.run(`npx keelson ${command} --json`, statuses));

    beforeAll(async () => {
      expect(node, `Add the prefix of a Node ${major} to KEELSON_TEST_NODES`).toBeDefined();
      if (source === 'the tarball') await packed();
      project = await user(folder, node);
      project.write('package.json', { private: true, type });
      await project.run(`npm install '${SOURCES[source]}' ${peers}`);
      if (tsconfig) project.write('tsconfig.json', TSCONFIG);
    });

    test('no optional package comes along', async () => {
      for (const name of ['pg', 'vitest', 'typescript', '@temporalio/client', '@types/better-sqlite3']) {
        const printed = await project.run(`node -e "require('${name}/package.json')" 2>&1`, [1]);
        expect(printed).toContain('MODULE_NOT_FOUND');
      }
    });

    test('init writes a workflow that check and paths pass', async () => {
      expect((await keelson('init')).created).toContain('machines/refund.ts');
      expect((await keelson('check')).workflows).toMatchObject([{ name: 'refund', findings: [] }]);
      expect((await keelson('paths')).workflows).toMatchObject([{ failed: 0, transitions: { covered: 6 } }]);
    });

    test('a run waits for its approval, and ends verified', async () => {
      const input = '-F id=T-1 -F "text=Please refund 45 dollars"';
      expect(await keelson(`run refund --offline --key T-1 ${input}`, [4])).toMatchObject({
        state: 'reviewing',
      });
      expect(await keelson('approve refund:T-1')).toMatchObject({ state: 'paid', outcome: 'verified' });
    });

    test('dev serves the API, a diagram and the studio', async () => {
      const url = await project.serve('npx keelson dev');
      expect(await workflowsAt(url)).toMatchObject([{ name: 'refund' }]);
      expect(await (await fetch(`${url}/v1/workflows/refund/diagram`)).text()).toMatch(/<svg[^]*reviewing/);
      await expectStudio(url);
    });

    test('CommonJS can require it', async () => {
      project.write('expense.cjs', COMMONJS);
      expect(await project.run('node expense.cjs')).toBe('verified\n');
    });

    test('the generated test passes under vitest', async () => {
      await project.run(`npm install --save-dev ${vitest}`);
      expect(await project.run('npx vitest run --reporter=verbose')).toMatch(/✓.*cover 6 of 6 transitions/);
    });

    test('the generated files compile', async () => {
      await project.run(
        `npm install --save-dev typescript@${type === 'module' ? 7 : 5} @types/node@${major}`,
      );
      const flags = '--strict --skipLibCheck --module nodenext machines/refund.test.ts';
      await project.run(`npx tsc --noEmit ${tsconfig ? '' : flags}`);
    });

    if (!tsconfig) return;

    test('its types can be named in declarations, and pass without skipLibCheck', async () => {
      project.write('library.ts', LIBRARY);
      project.write('tsconfig.library.json', {
        extends: './tsconfig.json',
        // XState's own declarations do not pass with exact optional properties.
        compilerOptions: {
          skipLibCheck: false,
          exactOptionalPropertyTypes: false,
          declaration: true,
          outDir: 'out',
        },
        include: ['library.ts'],
      });
      await project.run('npx tsc -p tsconfig.library.json');
      for (const file of ['out/library.d.ts', 'out/machines/refund.d.ts']) {
        expect(readFileSync(join(project.folder, file), 'utf8')).not.toContain('node_modules');
      }
    });
  });
}
