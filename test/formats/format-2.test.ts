import { readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { backtest } from 'keelson/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { answer, current, KEYS, LARGE, letter, prices, shownBy, spend, stranding } from './2/workflows.mjs';
import { CALLS_LEFT, carryOn, copyOf, DAY, expectOutputs, readPacked, reopen, restore } from './support.ts';

const made = readPacked('2/made.json.br');
const amount = (cents, iban = 'DE01') => ({ cents, iban });
const failedWith = (code) => ({ outcome: 'failed', error: { code } });
const [verified, unverified] = [{ outcome: 'verified' }, { outcome: 'unverified' }];
const leaving = (state, ...fields) => fields.map((field) => ({ state, field, from: ['reading'] }));
const unchecked = (cents) => ({
  ...unverified,
  output: amount(cents),
  unseen: leaving(null, 'cents', 'iban'),
});

/** For each run, where 2/make.mjs left it, and how it must end. One that had ended stays as it was. */
const RUNS = {
  'approval:k': ['approval', verified],
  'expiring:k': ['approval', { outcome: 'incomplete', error: { code: 'approval_expired' } }],
  'child:k': ['approval', verified],
  'granted:k': ['event', verified],
  'event:k': ['event event', unverified],
  'history:k': ['event', unverified],
  'timer:k': ['timer', unverified],
  'retrying:k': ['timer retry', unverified],
  'settlement:k': ['settlement', unverified],
  'crashed-code:k': ['running', unverified],
  'crashed-effect:k': ['running', unverified],
  'agent:k': ['running', unverified],
  'fan-out:k': ['running', unverified],
  'migration:k': ['migration', { ...unverified, version: 2 }],
  'upgraded:k': ['event', { ...unverified, version: 2 }],
  'failed:k': ['failed', unverified],
  'over-budget:k': ['incomplete', unverified],
  'finished:k': ['unverified'],
  'monthly:schedule@2026-01-01T00:00:05.000Z': ['unverified'],
  'payable@acme:paid': ['verified'],
  'payable@acme:rejected': ['failed'],
  'payable@acme:cancelled': ['incomplete'],
  'payable@globex:paid': ['approval', { ...verified, output: amount(1200, 'FR02') }],
  'payable@acme:signed': ['approval', { ...verified, output: amount(1300) }],
  'payable@acme:edited': ['approval', { ...verified, output: amount(1350) }],
  'payable@acme:flagged': ['approval', { ...verified, failures: [{ code: 'check_failed', cleared: true }] }],
  'letters:open': ['approval', { ...verified, output: { read: [amount(1), amount(2)] } }],
  'letters:partial': ['partial'],
  'refund:open': ['approval', failedWith('effect_applied')],
  'refund:open-fork': ['approval', { ...verified, forkedBy: 'sam', forkedFrom: { state: 'reading' } }],
  'refund:won': ['approval', failedWith('effect_applied')],
  'refund:won-fork': ['verified'],
  'transfer:seen': ['event', { ...verified, unseen: [] }],
  'transfer:unseen': ['event', { ...unverified, unseen: leaving('sending', 'iban') }],
  'transfer:left': ['unverified'],
  'pooled:k': ['event', { ...unverified, output: { file: LARGE } }],
  'notes:k': ['event event', { ...unverified, output: { note: 'l'.repeat(3000) } }],
  'parcel:early': ['event', { ...unverified, output: { place: 'Lyon' } }],
  'parcel:scanned': ['unverified'],
  'queue:first': ['event', unverified],
  'queue:second': ['turn', unverified],
  'queue:third': ['turn', unverified],
  'line:first': ['event', { ...unverified, output: amount(2) }],
  'line:retried': ['turn', { ...unverified, output: amount(1) }],
  'line:fork': ['turn', { ...unverified, output: amount(3, 'FR02') }],
  'refund:repeating': ['approval', verified],
  'doubted:k': ['failed', unverified],
  'timed-out:k': ['incomplete', unverified],
  'tagged:k': ['event', { outcome: 'failed' }],
  'passed-over:k': ['approval event', { outcome: 'partial', failures: [{ code: 'approval_skipped' }] }],
  'wire:uncertain': ['settlement', unverified],
  'wire:behind': ['turn once', failedWith('already_applied')],
  'abandoned:k': ['running', { outcome: 'partial', failures: [{ code: 'effect_abandoned' }] }],
  'judged:k': ['running', { ...verified, output: amount(700), usage: { modelCalls: 3 } }],
  'slow:queued': ['running', { ...unchecked(700), usage: { modelCalls: 1 } }],
  'falling-back:k': ['running', { ...unverified, output: amount(1, 'XX00'), unseen: [] }],
  'patient:k': ['timer retry', unchecked(700)],
  'dear@thrifty:spent': ['unverified'],
  'too-dear@thrifty:k': ['incomplete'],
  'dear@thrifty:batched': ['timer batch', { ...unchecked(3), usage: { modelCalls: 1, usd: 0.05 } }],
  'dear@thrifty:behind': ['turn spend', { ...unchecked(4), usage: { modelCalls: 1, usd: 0.1 } }],
  'dear@acme:cut-off': ['running', { ...unchecked(5), usage: { modelCalls: 1, usd: 0.05 } }],
};

const EFFECTS_LEFT = [
  'pay 1200 FR02 A-1',
  'pay 1300 DE01 A-2',
  'pay 1350 DE01 A-3',
  'pay 90000 DE01 A-4',
  'refund 450 DE01 open',
  'refund 450 DE01 won',
  'file 1 DE01 retried',
  'file 3 FR02 first',
  'post M-1',
  'release M-1',
  'send 2000 DE01 seen',
  'send 20 DE01 unseen',
  'serve second',
  'serve third',
];

function standingOf({ status, outcome, waitingFor }) {
  const words = waitingFor.flatMap((wait) => [
    wait.type,
    wait.for,
    wait.retry && 'retry',
    wait.batch && 'batch',
  ]);
  return outcome ?? (status === 'running' ? status : words.filter(Boolean).join(' '));
}

/** The provider, whose outage is over and whose batches have ended. It has no way to make another. */
function modelOf({ batches }, asked) {
  async function* resultsOf({ calls }) {
    for (const { id, request } of calls) yield { id, result: await answer(request) };
  }
  return {
    call: (request, { call }) => (asked.push(call), answer(request)),
    batches: {
      submit: async () => ({ type: 'rejected', message: 'A batch was submitted again.' }),
      results: async (id) => resultsOf(batches.find((batch) => batch.id === id)),
      async *list() {
        yield* batches;
      },
    },
  };
}

async function decideAll({ engine, until }) {
  const approve = async (id, by = 'bob') => {
    const [open] = (await engine.get(id)).waitingFor;
    return engine.decide(open.id, { decision: 'approve', by, roles: ['finance'] });
  };
  const ended = (id) => until(async () => expect((await engine.get(id)).status).toBe('done'));

  await expect(approve('payable@acme:signed', 'sam')).rejects.toMatchObject({ code: 'not_eligible' });
  expect((await approve('payable@acme:signed', 'ann')).open).toMatchObject({ count: 2, signedBy: ['ann'] });
  for (const id of ['payable@globex:paid', 'payable@acme:flagged']) await approve(id, 'ann');
  for (const key of ['globex:paid', 'acme:flagged', 'acme:signed', 'acme:edited'])
    expect((await approve(`payable@${key}`)).approval.signedBy).toEqual(['ann', 'bob']);
  for (const id of ['approval:k', 'child:k', 'letters:open', 'refund:won', 'refund:open-fork'])
    await approve(id);
  await ended('refund:open-fork');
  for (const id of ['refund:open', 'refund:repeating']) await approve(id);

  await engine.start('payable', letter('A-1'), { tenant: 'acme', key: 'again' });
  await until(() => approve('payable@acme:again', 'ann'));
  await approve('payable@acme:again');
}

async function sendAll({ engine, until }) {
  const go = (id) => engine.send(id, { type: 'GO' });
  for (const id of ['upgraded:k', 'transfer:seen', 'transfer:unseen', 'pooled:k', 'notes:k', 'parcel:early'])
    await go(id);
  for (const [key, ...inLine] of [['first', 'second', 'third'], ['second', 'third'], ['third']]) {
    await until(async () => expect(standingOf(await engine.get(`queue:${key}`))).toBe('event'));
    for (const other of inLine) expect(standingOf(await engine.get(`queue:${other}`))).toBe('turn');
    await go(`queue:${key}`);
  }
  for (const id of ['tagged:k', 'passed-over:k', 'line:first', 'line:retried', 'line:fork'])
    await until(() => go(id));
  for (const id of ['doubted:k', 'timed-out:k']) await engine.retry(id);
  await engine.settle('doubted:k', { applied: true, output: amount(1) });
  for (const id of ['wire:uncertain', 'abandoned:k']) await engine.settle(id, { applied: true });
}

/** Keys that were used before still give the run that used them, and refuse another value. */
async function expectKeysKept(engine, { runs }) {
  const idOf = (name) => runs[name].run.id;
  const reused = { code: 'key_reused' };
  const start = (cents) => engine.start('payable', letter('A-1', cents), { tenant: 'acme', key: 'paid' });
  expect((await start(1100)).id).toBe(idOf('payable@acme:paid'));
  await expect(start(1)).rejects.toMatchObject(reused);
  const deliver = (place) =>
    engine.deliver('parcel', { type: 'SCANNED', place }, { labels: ['parcel:scanned'], key: 'scanned' });
  expect((await deliver('Oslo')).run.id).toBe(idOf('parcel:scanned'));
  await expect(deliver('Rome')).rejects.toMatchObject(reused);
  const fork = { at: 'reading', output: amount(450), key: 'won-fork', by: 'sam' };
  expect((await engine.fork('refund:won', fork)).id).toBe(idOf('refund:won-fork'));
  const losers = { 'payable@acme:again': 'payable@acme:paid', 'wire:behind': 'wire:uncertain' };
  for (const [loser, winner] of Object.entries(losers)) {
    const error = { code: 'already_applied', details: { runId: idOf(winner) } };
    expect((await engine.get(loser)).error).toMatchObject(error);
  }
}

/** Finishes every run, and checks that each went on from where it stood. */
async function finish({ shown, provider }, options) {
  const [asked, told] = [[], []];
  const worker = await reopen({
    ...options,
    workflows: current,
    prices,
    spend,
    model: modelOf(provider, asked),
    onApproval: ({ workflow }) => told.push(`ask ${workflow}`),
    onEnd: ({ workflow, outcome }) => told.push(`${outcome} ${workflow}`),
  });
  const { engine, clock, calls, until, untilOnly } = worker;
  const toldOf = (...names) => told.filter((line) => names.includes(line.split(' ')[1])).sort();

  await until(async () => {
    expect((await engine.get('migration:k')).state).toBe('renamed');
    for (const id of ['crashed-effect:k', 'abandoned:k'])
      expect(standingOf(await engine.get(id))).toBe('settlement');
    expect(toldOf('approval', 'payable', 'failed', 'finished', 'over-budget')).toEqual([
      'ask approval',
      'failed failed',
      'failed failed',
      'incomplete over-budget',
      'unverified finished',
    ]);
  });
  await decideAll(worker);
  await sendAll(worker);
  await carryOn(engine);
  await untilOnly('expiring', 'timer');
  await expectKeysKept(engine, shown);
  const [daily] = await engine.spend({ tenant: 'thrifty' });
  expect(daily.buckets).toEqual([{ name: 'thrifty', spent: 0.25, reserved: 0 }]);
  clock.jump(40 * DAY);
  const tick = await until(() => engine.get('monthly:schedule@2026-02-01T00:00:05.000Z'));
  expect(tick.output).toEqual({ since: '2026-01-01T00:00:05.000Z' });
  await untilOnly();

  for (const [id, [, end]] of Object.entries(RUNS)) {
    const { run, log } = shown.runs[id];
    const [now, entries] = JSON.parse(JSON.stringify([await engine.get(id), await engine.log(id)]));
    expect(now, id).toMatchObject(end ?? run);
    expect(entries.slice(0, log.length), id).toMatchObject(log);
  }
  await expectOutputs(engine);
  expect(calls.sort()).toEqual([...CALLS_LEFT, ...EFFECTS_LEFT, 'guess'].sort());
  expect(
    asked
      .map(({ workflow }) => workflow)
      .sort()
      .join(' '),
  ).toBe('agent dear judged patient payable slow');
  expect(asked.map(({ id }) => id)).toEqual(expect.arrayContaining(provider.inFlight));
  expect((await engine.stats('payable')).approvals).toMatchObject([
    { approved: 6, rejected: 1, edited: 1, fields: { cents: 1 } },
  ]);
  const { changed, undecided } = await backtest({ workflows: current, from: engine, prices });
  expect([changed, undecided.map(({ workflow }) => workflow).sort()]).toEqual([
    [],
    ['migration', 'upgraded'],
  ]);
}

function suite(file: string, optionsFor: () => Promise<object>) {
  const { shown } = made[file];

  test('shows all that it showed when it was made', async () => {
    const options = { ...(await optionsFor()), workflows: stranding, prices, spend, worker: 'none' };
    const { engine } = await reopen(options);
    const now = await shownBy(engine);
    const standings = Object.entries(now.runs).map(([id, { run }]) => [id, standingOf(run)]);
    expect(Object.fromEntries(standings)).toEqual(
      Object.fromEntries(Object.entries(RUNS).map(([id, [standing]]) => [id, standing])),
    );
    // A later release may show more.
    expect(now).toMatchObject(shown);

    const found = async (filter) =>
      (await engine.runs(filter)).items.map(({ tenant, key }) => `${tenant}:${key}`);
    expect(await found({ labels: ['scanner:north', 'invoice:A-1'] })).toEqual(['globex:paid', 'acme:paid']);
    expect(await found({ tenant: 'globex' })).toEqual(['globex:paid']);
    expect((await engine.approvals({ tenant: 'acme' })).items).toMatchObject([
      { signedBy: ['ann'], count: 2, edited: [], modelWritten: ['cents', 'iban'], startedBy: 'sam' },
      { signedBy: ['ann'], edited: ['cents'], input: { cents: 1350 } },
      { signedBy: [], failures: [{ code: 'check_failed' }] },
    ]);
    expect(now.spend[0].buckets[0]).toEqual({ name: 'thrifty', spent: 0.1, reserved: 0.5 });
  });

  test('has runs that finish from every kind of wait', async () => {
    await finish(made[file], await optionsFor());
  });
}

describe('a SQLite database of format 2', () => {
  suite('runs.db', async () => ({ store: sqlite(copyOf('2/runs.db')) }));

  test('has a checkpoint and tallies, and holds a large string that was loaded twice once', () => {
    const db = new Database(copyOf('2/runs.db'));
    onTestFinished(() => void db.close());
    const count = (rows, ...values) =>
      db
        .prepare(`SELECT count(*) FROM ${rows}`)
        .pluck()
        .get(...values);
    expect(db.pragma('user_version', { simple: true })).toBe(2);
    expect(count('checkpoints')).toBeGreaterThan(0);
    expect(count('tallies')).toBeGreaterThan(0);
    expect(count('journal WHERE instr(patch, ?)', LARGE)).toBe(1);
  });
});

describe('an encrypted one', () => {
  suite('encrypted.db', async () => ({
    store: sqlite(copyOf('2/encrypted.db')),
    encryption: { keys: KEYS },
  }));

  test('holds no letter in the clear, and needs both of its keys', async () => {
    const path = copyOf('2/encrypted.db');
    const holdsLetter = (file) => readFileSync(file).includes('Pay 1300 to DE01');
    expect([holdsLetter(copyOf('2/runs.db')), holdsLetter(path)]).toEqual([true, false]);
    for (const key of KEYS) {
      const opening = createEngine({ workflows: [], store: sqlite(path), encryption: { keys: [key] } });
      await expect(opening).rejects.toMatchObject({ code: 'wrong_key' });
    }
  });
});

describePostgres('a Postgres dump of format 2', () => {
  suite('runs.sql', async () => ({ store: postgres(await restore('2/runs.sql')) }));
});
