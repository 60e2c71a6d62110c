// A durable step with XState and SQLite alone: one transition, and one row in a group commit.
// It has no schemas, log, budget, leases or recovery.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { assign, createActor, createMachine } from 'xstate';
import { kilobyte, STEP_NAMES } from './work.mjs';

// Keelson's own copy, so that this runs without the peers.
const Database = createRequire(new URL('../../package.json', import.meta.url))('better-sqlite3');

const actions = assign(({ event }) => event.output);
const steps = STEP_NAMES.map((name, index) => [
  name,
  { on: { finished: { target: STEP_NAMES[index + 1] ?? 'done', actions } } },
]);
const machine = createMachine({
  context: ({ input }) => input,
  initial: STEP_NAMES[0],
  states: { ...Object.fromEntries(steps), done: { type: 'final' } },
});
const increment = async ({ count }) => ({ count: count + 1 });

export async function open(flow, { folder }) {
  const db = new Database(join(folder, 'runs.db'));
  db.pragma('journal_mode = WAL');
  db.pragma('synchronous = FULL');
  db.exec('CREATE TABLE runs (id INTEGER PRIMARY KEY, snapshot TEXT NOT NULL)');
  const put = db.prepare('INSERT OR REPLACE INTO runs VALUES (?, ?)');
  const write = db.transaction((rows) => rows.forEach(({ id, text }) => put.run(id, text)));
  const waiting = [];
  const flush = () => {
    const rows = waiting.splice(0);
    write(rows);
    for (const { resolve } of rows) resolve();
  };
  const commit = (id, text) =>
    new Promise((resolve) => {
      if (waiting.push({ id, text, resolve }) === 1) setImmediate(flush);
    });
  const save = (id, snapshot) => commit(id, JSON.stringify(machine.getPersistedSnapshot(snapshot)));
  // `transition()` would build a new actor for each event.
  const scope = createActor(machine, { input: {} })._actorScope;
  let rows = 0;

  async function count(input) {
    const id = ++rows;
    let snapshot = machine.getInitialSnapshot(scope, input);
    await save(id, snapshot);
    while (snapshot.status === 'active') {
      const output = await increment(snapshot.context);
      snapshot = machine.transition(snapshot, { type: 'finished', output }, scope);
      await save(id, snapshot);
    }
    return snapshot.context;
  }

  /** Not even a transition: only what no engine can avoid, which is to flush each page. */
  async function growth({ steps: length }) {
    const pages = [];
    while (pages.length < length) {
      pages.push(kilobyte(pages.length));
      await commit(++rows, pages.at(-1));
    }
    return { pages };
  }

  return {
    run: { count, growth }[flow],
    fsyncs: () => db.pragma('synchronous', { simple: true }) === 2,
    close: () => db.close(),
  };
}
