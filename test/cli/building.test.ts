import { readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { expect, test, vi } from 'vitest';
import { dbWord } from '../../src/cli/next.ts';
import { keelson, oneStep, project, suggested, write } from './cli.ts';
import { ORDER, REFUND } from './fixtures.ts';

test('what init writes runs with no key, has no findings, and is covered by its paths', async () => {
  project();
  const { stdout } = await keelson('init');
  expect((await keelson(suggested(stdout, 'run'))).status).toBe(4);
  expect(await keelson(`${suggested(stdout, 'eval')} --json`)).toMatchObject({
    status: 0,
    json: { cases: 20, passRate: { value: 0.65 } },
  });
  expect(await keelson('check --json')).toMatchObject({
    status: 0,
    json: { workflows: [{ name: 'refund', findings: [] }] },
  });
  expect((await keelson('check')).stdout).toMatch(
    /paying +effect +code, irreversible[^]*paid: checked by reviewing/,
  );
  const { status, json } = await keelson('paths --json');
  expect({ status, ...json.workflows[0] }).toMatchObject({
    status: 0,
    failed: 0,
    transitions: { covered: 6, total: 6 },
  });
  expect((await keelson('paths --list')).stdout.match(/^ {2}✓/gm)).toHaveLength(json.workflows[0].paths);
});

test('check prints who writes each field, and a narrow terminal cuts none of it', async () => {
  project();
  await keelson('init');
  expect((await keelson('check')).stdout).toMatch(/paying +amount +model, person +not always +graph/);
  expect((await keelson('check', { columns: 40 })).stdout.replaceAll(/\s+/g, ' ')).toContain(
    'amount: by model, person; shown to a gate: not always (graph)',
  );
});

test('init says what to add to an AGENTS.md that is there', async () => {
  project({ 'AGENTS.md': 'mine' });
  expect((await keelson('init')).stdout).toMatch(
    /Add this to your AGENTS\.md[^]*node_modules\/keelson\/docs/,
  );
  expect(readFileSync('AGENTS.md', 'utf8')).toBe('mine');
});

test('init never overwrites', async () => {
  project({ 'machines/refund.ts': 'mine', 'package.json': '{"name":"mine"}' });
  expect((await keelson('init --json')).json.kept).toEqual(['machines/refund.ts', 'package.json']);
  expect(readFileSync('machines/refund.ts', 'utf8')).toBe('mine');
  expect(readFileSync('package.json', 'utf8')).toBe('{"name":"mine"}');
});

test('a bypassed approval fails both check and paths', async () => {
  project({ 'a.ts': REFUND.replace("{ target: 'noRefund' }", "{ target: 'paying' }") });
  const checked = await keelson('check a.ts --quiet');
  expect(checked.stdout).toContain('error unapproved-effect in paying');
  expect(checked.stdout).not.toContain('DONE BY');
  expect(checked.status).toBe(1);
  expect((await keelson('check a.ts')).stdout).toContain('DONE BY');
  const { status, json } = await keelson('paths a.ts --json');
  expect(status).toBe(1);
  expect(json.workflows[0].failures).toHaveLength(json.workflows[0].failed);
});

test('commands that only read refuse a SQLite file without tables, and leave it as it was', async () => {
  project({ 'machines/order.ts': ORDER });
  new Sqlite('blank.db').exec('VACUUM').close();
  const before = readFileSync('blank.db');
  for (const line of ['check', 'runs', 'approvals', 'show x', 'cancel x', 'schedules list']) {
    expect(await keelson(`${line} --db blank.db`), line).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("none of Keelson's tables"),
    });
  }
  expect(readFileSync('blank.db')).toEqual(before);
  for (const db of ['blank.db', 'missing.db']) {
    expect((await keelson(`check --db ${db}`)).stderr).toMatch(/first\s+deploy/);
  }
  expect((await keelson('run order --db blank.db')).status).toBe(4);
});

test('check --db says what new code would do with stored runs, and writes nothing', async () => {
  project({ 'machines/order.ts': ORDER });
  const { id } = (await keelson('run order --json')).json;
  const stored = readFileSync('.keelson/keelson.db');
  const renamed = ORDER.replaceAll('unpaid', 'open');
  const migrate = "version: 2, migrate: ({ context }) => ({ state: 'open', context }), name:";
  write({
    'renamed/a.ts': renamed,
    'migrating/a.ts': renamed.replace('name:', migrate),
    'gone/a.ts': oneStep('a'),
  });

  const verdicts = {
    machines: ['fits', 0],
    renamed: ['stranded', 1],
    migrating: ['migrates', 0],
    gone: ['stranded', 1],
  };
  for (const [folder, [verdict, status]] of Object.entries(verdicts)) {
    expect(await keelson(`check ${folder} --db --json`)).toMatchObject({
      status,
      json: { runs: [{ id, verdict }] },
    });
  }
  expect((await keelson('check renamed --db')).stdout).toMatch(/1 would be stranded\n.*order in unpaid/);
  expect((await keelson('check gone/a.ts --db --json')).json.runs).toEqual([]);
  expect(readFileSync('.keelson/keelson.db').equals(stored)).toBe(true);
  vi.stubEnv('KEELSON_DB', 'elsewhere.db');
  expect((await keelson('check --db')).stderr).toContain('no database at elsewhere.db');
  write({ 'elsewhere.db': '' });
  for (const line of ['check --db', 'runs', 'approvals']) {
    expect((await keelson(line)).stderr).toContain('no database at elsewhere.db');
  }
  expect(readFileSync('elsewhere.db')).toHaveLength(0);
  vi.stubEnv('KEELSON_DB', '');
  expect((await keelson('runs --json')).json.items).toMatchObject([{ id }]);
});

test('a stored run is printed as a test that imports its workflow', async () => {
  project({ 'machines/order.ts': ORDER });
  await keelson('run order --key k');
  expect((await keelson('show order:k --test')).stdout).toMatch(/^import .*testRun[^]*from .\.\/order\.js/);
});

test('diagram prints the chart alone', async () => {
  project({ 'machines/order.ts': ORDER });
  expect((await keelson('diagram order --format mermaid')).stdout).toMatch(/stateDiagram-v2[^]*PAID/);
  expect((await keelson('diagram order --format png')).stderr).toContain('svg, mermaid');
});

test('every command has examples in its help, and a row in the manual', async () => {
  const manual = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');
  const names = (await keelson('help')).stdout.match(/(?<=^ {2})[a-z]+(?= {2})/gm)!;
  expect(names).toContain('check');
  for (const name of names) {
    expect((await keelson(`${name} --help`)).stdout).toContain(`Examples:\n  keelson ${name}`);
    expect(manual).toMatch(new RegExp(`^\\| [^|]*\`${name}\\b`, 'm'));
  }
});

test("a database's password is never printed in a suggested command", async () => {
  project();
  expect(dbWord('postgres://app:s3cr@t@db/runs')).toBe('postgres://app@db/runs');
  expect(dbWord('postgres://db/runs?password=s3cret&user=app')).toBe("'postgres://db/runs?user=app'");
  vi.stubEnv('DATABASE_URL', 'postgres://app:s3cret@db/runs');
  expect(dbWord('postgres://app:s3cret@db/runs')).toBe('"$DATABASE_URL"');
});
