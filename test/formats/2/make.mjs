// Makes the databases beside it, and notes what Keelson showed of each and what the model's provider had.
// A released format's files are never made again: a new format gets a new folder. It needs KEELSON_TEST_POSTGRES and pg_dump.
//   npm run build:lib && node test/formats/2/make.mjs
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { brotliCompressSync } from 'node:zlib';
import { createEngine, sqlite, StepError } from 'keelson';
import { postgres } from 'keelson/postgres';
import { fakeClock } from 'keelson/testing';
import pg from 'pg';
import { original as firstWorkflows } from '../1/workflows.mjs';
import {
  answer,
  KEYS,
  letter,
  MADE_AT,
  ORDER,
  original,
  prices,
  shownBy,
  spend,
  stranding,
} from './workflows.mjs';

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const never = () => new Promise(() => {});
const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

function call(line, value) {
  const [name] = line.split(' ');
  if (name === 'retrying' || name === 'failed' || line === 'file 1 DE01 retried') throw new Error('Not yet.');
  if (name === 'wire') throw new StepError('The bank did not answer.', { uncertain: true });
  const ends = ['finished', 'look', 'pay', 'send', 'refund', 'serve', 'book', 'file'].includes(name);
  return ends || (name === 'fan-out' && value === 1) ? `${name} before` : never();
}

/** Notes in `provider` the calls that it leaves in flight, and its batches. */
function modelOf(provider, clock) {
  return {
    async call(request, { call: { id } }) {
      if (request.model === 'flaky')
        return { type: 'unavailable', message: 'Overloaded.', tokens: NO_TOKENS };
      if (request.model === 'gone') return { type: 'rejected', message: 'No such model.' };
      if (request.model !== 'slow' && request.messages.length === 1) return answer(request);
      provider.inFlight.push(id);
      return never();
    },
    batches: {
      async submit(calls) {
        const id = `batch-${provider.batches.length + 1}`;
        provider.batches.unshift({ id, createdAt: clock.now(), calls });
        return id === 'batch-1' ? { type: 'submitted', id } : never();
      },
      results: async () => 'pending',
      async *list() {
        yield* provider.batches;
      },
    },
  };
}

// The warnings of the hook that fails are expected.
const logger = { info() {}, warn() {}, error: console.error };

// These leave notices: calls that were cut off, and one that failed.
const hooks = {
  onApproval: ({ workflow }) => workflow === 'approval' && never(),
  onEnd({ workflow }) {
    if (workflow === 'over-budget') throw new Error('The mail server is away.');
    return ['finished', 'failed'].includes(workflow) && never();
  },
};

/** Gives an engine's inputs, each once the one before has led as far as it will. */
function operator(engine, clock) {
  async function idle() {
    for (let turn = 0; turn < 3; turn++) await sleep(5).then(() => engine.idle({ tasks: false }));
  }
  const pass = (duration) => clock.advance(duration, idle);
  const rested = (promise) => promise.then((result) => pass(100).then(() => result));
  return {
    pass,
    rested,
    start(id, input, options) {
      const [, workflow, tenant, key] = /^([^@:]+)@?([^:]+)?:(.+)$/.exec(id);
      return rested(engine.start(workflow, input, { tenant, key, ...options }));
    },
    send: (id, type = 'GO', options = {}) => rested(engine.send(id, { type }, options)),
    async decide(id, by, rest) {
      const [open] = (await engine.get(id)).waitingFor;
      await rested(engine.decide(open.id, { decision: 'approve', by, roles: ['finance'], ...rest }));
    },
  };
}

async function parkAsInFormat1(engine, { start, send, decide, rested }) {
  for (const { name } of firstWorkflows)
    if (!['migration', 'retrying', 'scheduled'].includes(name))
      await start(`${name}:k`, name === 'fan-out' ? [1, 2, 3] : ORDER);
  for (let page = 0; page < 9; page++) await send('event:k', 'ADD', { key: `page ${page}` });
  for (const type of ['IN', 'ON', 'OUT']) await send('history:k', type);
  await decide('granted:k', 'finance');
  // The notice of its first end then holds the run as it was.
  await rested(engine.retry('failed:k'));
  await engine.pauseSchedule('scheduled');
}

async function parkWithPeople(engine, { start, decide, rested }) {
  const payable = (id, input) => start(`payable@${id}`, input, { by: 'sam', labels: ['scanner:north'] });
  await payable('acme:paid', letter('A-1', 1100));
  await decide('payable@acme:paid', 'ann');
  await decide('payable@acme:paid', 'bob');
  await payable('globex:paid', letter('A-1', 1200, 'FR02'));
  await payable('acme:signed', letter('A-2', 1300));
  await decide('payable@acme:signed', 'ann');
  await payable('acme:edited', letter('A-3', 1400));
  await decide('payable@acme:edited', 'ann', { value: { cents: 1350 } });
  await payable('acme:flagged', letter('A-4', 90_000));
  await payable('acme:rejected', letter('A-5'));
  await decide('payable@acme:rejected', 'ann', { decision: 'reject', comment: 'Not ours.' });
  await payable('acme:cancelled', letter('A-6'));
  await rested(engine.cancel('payable@acme:cancelled', { by: 'sam', reason: 'Scanned twice.' }));

  await start('letters:open', { all: [letter('L-1', 1), letter('L-2', 2)] });
  await decide('letters:open', 'ann');
  await start('letters:partial', { all: [letter('L-3', 3)] });
  await decide('letters:partial', 'ann', { decision: 'reject' });

  for (const key of ['open', 'won']) {
    await start(`refund:${key}`, letter(key, 500));
    const fork = { at: 'reading', output: { cents: 450, iban: 'DE01' }, key: `${key}-fork`, by: 'sam' };
    await rested(engine.fork(`refund:${key}`, fork));
  }
  await decide('refund:won-fork', 'ann');
}

async function parkWithData(engine, { start, send, rested }) {
  for (const [key, cents] of Object.entries({ seen: 2000, unseen: 20, left: 30 }))
    await start(`transfer:${key}`, letter(key, cents));
  await send('transfer:left');
  await start('pooled:k', letter('P-1'));
  await send('pooled:k');
  await start('notes:k', letter('N-2'));
  for (const char of 'abcdefghijkl')
    await rested(engine.send('notes:k', { type: 'NOTE', note: char.repeat(3000) }));
  for (const key of ['early', 'scanned']) await start(`parcel:${key}`, letter(key));
  await send('parcel:scanned');
  for (const [key, place] of Object.entries({ early: 'Lyon', scanned: 'Oslo' }))
    await rested(
      engine.deliver('parcel', { type: 'SCANNED', place }, { labels: [`parcel:${key}`], key, hold: '3d' }),
    );
}

async function parkInLine({ start, send, pass }) {
  for (const key of ['first', 'second', 'third']) await start(`queue:${key}`, letter(key));
  for (const key of ['uncertain', 'behind']) await start(`wire:${key}`, letter('W-1'));
  await start('abandoned:k', letter('N-1'));
  await send('abandoned:k');
  for (const id of ['judged:k', 'slow:queued', 'falling-back:k', 'patient:k'])
    await start(id, letter(id, 700));
  await start('dear@thrifty:spent', letter('D-1', 1));
  await start('too-dear@thrifty:k', letter('D-2', 2));
  await start('dear@thrifty:batched', letter('D-3', 3), { batch: true });
  await pass('6s');
  await start('dear@thrifty:behind', letter('D-4', 4));
  await start('dear@acme:cut-off', letter('D-5', 5), { batch: true });
  await pass('6s');
}

async function parkWithMemories(engine, { start, decide, rested }) {
  for (const name of ['doubted', 'timed-out', 'tagged', 'passed-over'])
    await start(`${name}:k`, letter('M-1'));
  await decide('passed-over:k', 'ann');
  await start('line:retried', letter('retried', 1));
  await start('line:first', letter('first', 2));
  await rested(engine.retry('line:retried'));
  await rested(engine.fork('line:first', { at: 'reading', output: { cents: 3, iban: 'FR02' }, key: 'fork' }));
  await rested(engine.fork('refund:won-fork', { at: 'reviewing', key: 'repeating', repeatEffects: true }));
}

async function make(openStore, keys = []) {
  const clock = fakeClock(MADE_AT);
  const provider = { inFlight: [], batches: [] };
  const model = modelOf(provider, clock);
  const options = {
    clock,
    prices,
    spend,
    model,
    modelConcurrency: { slow: 1 },
    deps: { call },
    logger,
    ...hooks,
  };
  const open = (workflows, store, keys) =>
    createEngine({ ...options, workflows, store, ...(keys.length > 0 && { encryption: { keys } }) });

  const first = await open(original, openStore(), keys.slice(1));
  await first.start('migration', ORDER, { key: 'k' });
  await first.start('upgraded', letter('U-1'), { key: 'k' });
  await first.close();

  const store = openStore();
  const engine = await open(stranding, store, keys);
  const inputs = operator(engine, clock);
  await parkAsInFormat1(engine, inputs);
  await parkWithPeople(engine, inputs);
  await parkWithData(engine, inputs);
  await parkWithMemories(engine, inputs);
  await parkInLine(inputs);
  await inputs.start('retrying:k', ORDER);
  const shown = await shownBy(engine);
  // It ends as a killed worker does, with its runs still in its name.
  await store.close();
  return { shown, provider };
}

function makeFile(name, keys) {
  for (const end of ['', '-wal', '-shm']) rmSync(beside(name + end), { force: true });
  return make(() => sqlite(beside(name)), keys);
}

async function makeDump(name, server) {
  const admin = new pg.Client(server);
  await admin.connect();
  const database = `format_2_${process.pid}`;
  const url = Object.assign(new URL(server), { pathname: database }).href;
  await admin.query(`CREATE DATABASE ${database}`);
  try {
    const made = await make(() => postgres(url));
    const flags = ['--schema=keelson', '--inserts', '--no-owner', url];
    const dump = execFileSync('pg_dump', flags, { encoding: 'utf8', maxBuffer: Infinity });
    writeFileSync(beside(name), dump.replace(/^(--|\\).*\n/gm, '').replace(/\n{3,}/g, '\n\n'));
    return made;
  } finally {
    await admin.query(`DROP DATABASE ${database} WITH (FORCE)`);
    await admin.end();
  }
}

const server = process.env.KEELSON_TEST_POSTGRES;
if (!server) throw new Error('Set KEELSON_TEST_POSTGRES to a server on which a database may be created.');
const [plain, encrypted, dump] = await Promise.all([
  makeFile('runs.db'),
  makeFile('encrypted.db', KEYS),
  makeDump('runs.sql', server),
]);
const made = { 'runs.db': plain, 'encrypted.db': encrypted, 'runs.sql': dump };
writeFileSync(beside('made.json.br'), brotliCompressSync(JSON.stringify(made)));
process.exit();
