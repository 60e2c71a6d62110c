// What make.mjs does under the first release and stored.test.ts under today's code, with either's engine.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import Database from 'better-sqlite3';

export const MADE_AT = Date.UTC(2030, 0, 1);
/** Stands for the temporary folder in all that is stored. */
export const FOLDER = '/the-folder';

const MINUTES = 'The parties shall meet again, and this agreement is reviewed on that day. ';

/** Between them, these enter every state that invokes a step. `files` go beside a copy of samples/. */
export const SCENARIOS = [
  {
    workflow: 'document-intake',
    input: { name: 'Long', text: MINUTES.repeat(12) },
    edit: { kind: 'report' },
  },
  { workflow: 'document-intake', input: { name: 'Bill', text: 'Invoice 7. Amount due: $40' } },
  { workflow: 'fix-until-green', input: {} },
  { workflow: 'morning-mail', input: { day: '2026-03-06' }, files: { 'mail/broken.eml': 'No header' } },
  {
    workflow: 'research-brief',
    input: { topic: 'Where are nightly backups stored?' },
  },
  {
    workflow: 'weekly-review',
    input: { day: '2026-03-09' },
    files: { 'notes/2026-03-03.md': 'The plan is at https://wiki.example/plan' },
  },
];

/** The coding agent has no offline function, so a script stands in for its model. */
async function call({ model, messages }) {
  const input = { path: 'src/split.js', find: '() => share', replace: '() => share + 0' };
  const edited = messages.length > 1;
  const part = edited
    ? { type: 'text', text: '{"summary":"Fixed"}' }
    : { type: 'toolCall', id: 'call', name: 'edit_file', input };
  const tokens = { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 };
  return { type: 'answer', model, content: [part], stop: edited ? 'end' : 'toolCalls', tokens };
}

export function engineOptions(workflow, folder) {
  const deps = {
    outFolder: join(folder, 'out'),
    documentsFolder: join(folder, 'documents'),
    notesFolder: join(folder, 'notes'),
    mailFolder: join(folder, 'mail'),
    repository: join(folder, 'repository'),
    testCommand: ['git', 'grep', '--no-index', '--quiet', 'share + 0'],
  };
  return { workflows: [workflow], deps, model: { call }, offline: workflow.name !== 'fix-until-green' };
}

/** Answers all that the run asks of people, and gives what it came to. */
export async function finish(engine, { workflow, edit }, folder) {
  const id = `${workflow}:k`;
  let run = await engine.wait(id);
  while (run.status !== 'done') {
    const [wait] = run.waitingFor;
    if (wait.type === 'approval')
      await engine.decide(wait.id, { decision: 'approve', by: 'office', value: edit });
    else if (wait.type === 'settlement') await engine.settle(id, { applied: false });
    else throw new Error(`${id} waits for ${JSON.stringify(wait)}`);
    run = await engine.wait(id);
  }
  const { state, outcome, output, error } = run;
  const result = JSON.stringify({ state, outcome, output, error, files: written(folder) });
  return JSON.parse(result.replaceAll(folder, FOLDER));
}

/** Restores a stored run and its files in an empty folder, and finishes it. */
export async function resume({ createEngine, sqlite, fakeClock }, workflow, stored, folder) {
  const { db, files } = JSON.parse(JSON.stringify(stored).replaceAll(FOLDER, folder));
  const scenario = SCENARIOS[stored.scenario];
  cpSync('samples', folder, { recursive: true });
  write(folder, { ...scenario.files, ...files });
  restore(join(folder, 'runs.db'), db);
  const engine = await createEngine({
    ...engineOptions(workflow, folder),
    store: sqlite(join(folder, 'runs.db')),
    // The killed worker's lease has run out.
    clock: fakeClock(MADE_AT + 60_000),
  });
  return finish(engine, scenario, folder).finally(() => engine.close());
}

function restore(path, { schema, tables }) {
  const db = new Database(':memory:').exec(schema);
  for (const [name, rows] of Object.entries(tables)) {
    for (const row of rows) db.prepare(`INSERT INTO ${name} VALUES (${row.map(() => '?').join()})`).run(row);
  }
  writeFileSync(path, db.serialize());
  db.close();
}

/** The files that a run can change, but for those that a step makes afresh each time. */
export function written(folder) {
  const paths = ['out', 'repository/src']
    .filter((name) => existsSync(join(folder, name)))
    .flatMap((name) => readdirSync(join(folder, name), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((path) => !/\/(git|trial)\/|\.partial$/.test(path));
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(folder, path), 'latin1')]));
}

export function write(folder, files = {}) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, 'latin1');
  }
}
