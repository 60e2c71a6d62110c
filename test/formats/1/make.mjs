// Made the databases beside it. A released format's files are never made again: a new format gets a new folder.
//   npm run build && node test/formats/1/make.mjs test/formats/1/runs.db
//   node test/formats/1/make.mjs "$URL" && pg_dump --schema=keelson --inserts --no-owner "$URL" | grep -v '^\(--\|\\\)' | cat -s > test/formats/1/runs.sql
import { setTimeout as sleep } from 'node:timers/promises';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { fakeClock } from 'keelson/testing';
import { answer, MADE_AT, ORDER, original, prices, stranding } from './workflows.mjs';

const [db] = process.argv.slice(2);
const clock = fakeClock(MADE_AT);
const never = () => new Promise(() => {});
const pass = (duration) => clock.advance(duration, () => sleep(100));

function call(name, value) {
  if (name === 'retrying' || name === 'failed') throw new Error('Not yet.');
  const ends = name === 'finished' || name === 'look' || (name === 'fan-out' && value === 1);
  return ends ? `${name} before` : never();
}

async function open(workflows) {
  const store = db.startsWith('postgres:') ? postgres(db) : sqlite(db);
  const model = { call: (request) => (request.messages.length > 1 ? never() : answer(request)) };
  const options = { workflows, store, clock, prices, model, deps: { call }, onApproval: never, onEnd: never };
  return { store, engine: await createEngine(options) };
}

const first = await open(original);
if ((await first.engine.runs()).items.length > 0) throw new Error(`${db} already holds runs.`);
await first.engine.start('migration', ORDER, { key: 'k' });
await first.engine.close();

const { engine, store } = await open(stranding);
const start = (name) => engine.start(name, name === 'fan-out' ? [1, 2, 3] : ORDER, { key: 'k' });
for (const { name } of stranding)
  if (!['migration', 'retrying', 'scheduled'].includes(name)) await start(name);
// Enough for a checkpoint.
for (let page = 0; page < 9; page++) await engine.send('event:k', { type: 'ADD' }, { key: `page ${page}` });
for (const type of ['IN', 'ON', 'OUT']) await engine.send('history:k', { type });
await engine.decide((await engine.get('granted:k')).waitingFor[0].id, { decision: 'approve', by: 'finance' });
await pass('1s');
await start('retrying');
await pass(0);

// It ends as a killed worker does, with its runs still in its name.
await store.close();
process.exit();
