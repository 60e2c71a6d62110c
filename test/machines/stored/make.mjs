// Made runs.json.br: runs of the first release's machines/, as a kill would leave them in each state, and how
// that release then finished them.
//   node test/machines/stored/make.mjs <a built checkout of the first release>
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { brotliCompressSync } from 'node:zlib';
import Database from 'better-sqlite3';
import { createJiti } from 'jiti';
import { engineOptions, finish, FOLDER, MADE_AT, resume, SCENARIOS, write, written } from './scenarios.mjs';

const release = (path) => resolve(process.argv[2], path);
const alias = { keelson: release('dist/src/index.js') };
const jiti = createJiti(import.meta.url, { alias, fsCache: false });
const { createEngine, sqlite } = await import(alias.keelson);
const { fakeClock } = await import(release('dist/src/testing/index.js'));

/** As rows and not as a file, so that the folder's name can be replaced. */
function dump(path) {
  const db = new Database(path, { readonly: true });
  const parts = db.prepare("SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'").all();
  const pragmas = ['application_id', 'user_version'].map(
    (name) => `PRAGMA ${name} = ${Number(db.pragma(name, { simple: true }))}`,
  );
  const tables = parts
    .filter(({ type }) => type === 'table')
    .map(({ name }) => [name, db.prepare(`SELECT * FROM ${name}`).raw().all()]);
  db.close();
  return {
    schema: [...pragmas, ...parts.map(({ sql }) => sql)].join(';\n'),
    tables: Object.fromEntries(tables),
  };
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'keelson-')));
const newFolder = () => mkdtempSync(join(scratch, 'run-'));
const cases = new Map();
for (const [index, scenario] of SCENARIOS.entries()) {
  const folder = newFolder();
  cpSync('samples', folder, { recursive: true });
  write(folder, scenario.files);
  const store = sqlite(join(folder, 'runs.db'));
  const commit = store.commit.bind(store);
  const moments = [];
  store.commit = async (commits) => {
    const results = await commit(commits);
    const moment = { seq: commits[0].seq, db: dump(join(folder, 'runs.db')), files: written(folder) };
    moments.push(JSON.parse(JSON.stringify(moment).replaceAll(folder, FOLDER)));
    return results;
  };
  const workflow = await jiti.import(release(`machines/${scenario.workflow}.ts`), { default: true });
  const engine = await createEngine({ ...engineOptions(workflow, folder), store, clock: fakeClock(MADE_AT) });
  const { id } = await engine.start(workflow.name, scenario.input, { key: 'k' });
  await finish(engine, scenario, folder);
  for (const { type, state, seq } of await engine.log(id)) {
    const name = `${workflow.name} ${state} ${type}`;
    if (!['step.started', 'approval.requested'].includes(type) || cases.has(name)) continue;
    const { db, files } = moments.find((moment) => moment.seq >= seq);
    const stored = { workflow: workflow.name, state, after: type, scenario: index, db, files };
    const result = await resume({ createEngine, sqlite, fakeClock }, workflow, stored, newFolder());
    cases.set(name, { ...stored, result });
    console.log(`${name}: ${result.state}, ${result.outcome}`);
  }
  await engine.close();
}
rmSync(scratch, { recursive: true });
writeFileSync(
  new URL('runs.json.br', import.meta.url),
  brotliCompressSync(JSON.stringify([...cases.values()])),
);
