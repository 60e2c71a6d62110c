import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { expect, onTestFinished } from 'vitest';
import { workflows, write } from './flows.mjs';
import { newLedger, supervise } from './processes.ts';

const LEASE_MS = 1000;
const AT_WORK = 40;
const random = (below) => Math.floor(Math.random() * below);

/** Repeats a call while the database is away, as a client with a key may. */
async function insist(call) {
  for (; ; await sleep(50)) {
    try {
      return await call();
    } catch (error) {
      if (error.code !== 'store_unavailable') throw error;
    }
  }
}

async function everyPage(list) {
  const items = [];
  for (let cursor; cursor !== null;) {
    const page = await insist(() => list({ limit: 500, cursor }));
    items.push(...page.items);
    cursor = page.next;
  }
  return items;
}

/**
 * Three worker processes carry `runs` orders through, while `signals` SIGKILLs and SIGSTOPs hit them at work and
 * the database has `crashes`. Then the runs are held against the ledger. Gives what the faults came to.
 */
export async function survive({ db, runs, signals, crashes = 0, crashDatabase }) {
  const ledger = newLedger();
  // A long wait for a stopped worker's lock would block this process, which has to wake that worker.
  const store = db.startsWith('postgres:') ? postgres(db) : sqlite(db, { lockTimeout: 20 });
  const logger = { info() {}, warn() {}, error() {} };
  const engine = await createEngine({ workflows, store, logger, worker: 'none' });
  onTestFinished(() => engine.close());
  const { workers, surprises, killAll } = supervise(3, { db, ledger, lease: `${LEASE_MS}ms` });
  const figures = { SIGKILL: 0, SIGSTOP: 0, crashes: 0, interrupted: 0, settled: 0, late: 0 };
  const acknowledged = [];
  const pauses = [];

  async function startUpTo(total) {
    const numbers = Array.from({ length: total - acknowledged.length }, (_, at) => acknowledged.length + at);
    const start = (order, amount) => insist(() => engine.start('order', { order, amount }, { key: order }));
    const started = await Promise.all(numbers.map((number) => start(`o${number}`, (number * 37) % 100)));
    acknowledged.push(...started.map(({ id }) => id));
  }

  async function approve() {
    const asked = await everyPage((page) => engine.approvals(page));
    for (const { input } of asked) write(ledger.path, { what: 'approved', ...input });
    await Promise.all(
      asked.map(({ id }) => insist(() => engine.decide(id, { decision: 'approve', by: 'finance' }))),
    );
  }

  async function strike(signal) {
    const awake = [...workers].filter(({ ready, paused }) => ready && !paused);
    const timeout = sleep(LEASE_MS, awake[random(awake.length)], { ref: false });
    const done = new AbortController();
    const working = awake.map((child) => once(child, 'message', done).then(() => child));
    const victim = await Promise.race([...working, timeout]).finally(() => done.abort());
    await sleep(random(40));
    if (!victim?.kill(signal)) return strike(signal);
    figures[signal]++;
    victim.paused = true;
    if (signal === 'SIGKILL') return undefined;
    const wake = () => void (victim.paused = !victim.kill('SIGCONT'));
    pauses.push(sleep(random(2.5 * LEASE_MS)).then(wake));
  }

  for (let signal = 1; signal <= signals; signal++) {
    while (![...workers].some(({ ready, paused }) => ready && !paused)) await sleep(20);
    // The signals keep pace with the work, so that they meet runs in every state.
    while ((await insist(() => engine.runs({ status: 'running', limit: AT_WORK }))).next) await sleep(50);
    await Promise.all([approve(), startUpTo(Math.ceil((runs * signal) / signals))]);
    await strike(signal % 2 ? 'SIGKILL' : 'SIGSTOP');
    if (signal / signals < (figures.crashes + 1) / (crashes + 1) || figures.crashes === crashes) continue;
    await crashDatabase();
    figures.crashes++;
  }
  await Promise.all(pauses);

  const unfinished = async () =>
    (await everyPage((page) => engine.runs(page))).filter(
      ({ outcome }) => outcome !== 'verified' && outcome !== 'unverified',
    );
  for (let left; (left = await unfinished()).length > 0; await Promise.all([approve(), sleep(200)])) {
    if (!left.every(needsOperator)) continue;
    // Only when no old process is left can the ledger say for certain that an effect was not applied.
    await killAll();
    const lines = ledger.read();
    for (const run of left) await help(engine, run, lines, ledger);
  }

  expect(surprises).toEqual([]);
  const stored = await everyPage((page) => engine.runs(page));
  expect(stored.map(({ id }) => id).sort()).toEqual(acknowledged.sort());
  expect(stored).toHaveLength(runs);
  const byOrder = new Map(stored.map(({ key }) => [key, []]));
  for (const line of ledger.read()) byOrder.get(line.order).push(line);
  for (const { id, key } of stored) {
    const log = await engine.log(id);
    audit(await engine.get(id), log, byOrder.get(key));
    for (const [name, type] of Object.entries(COUNTED))
      figures[name] += log.filter((e) => e.type === type).length;
  }
  return { runs, ...figures };
}

const needsOperator = ({ status, waitingFor }) =>
  status === 'done' || (status === 'waiting' && waitingFor.some(({ type }) => type === 'settlement'));

const COUNTED = { interrupted: 'step.interrupted', settled: 'effect.settled', late: 'effect.late' };

/** Does what an operator would: settles from the ledger, and retries a step that three kills happened to hit. */
async function help(engine, { id: runId, key: order, error, status, waitingFor }, lines, ledger) {
  if (status === 'done') {
    expect(error.details).toEqual({ crashes: 3 });
    await insist(() => engine.retry(runId));
  }
  for (const { id, idempotencyKey: key } of waitingFor.filter(({ type }) => type === 'settlement')) {
    const applied = lines.find((line) => line.what === 'applied' && line.key === key);
    if (!applied) write(ledger.path, { what: 'released', order, key });
    await insist(() => engine.settle(runId, { id, applied: !!applied, output: applied?.receipt }));
  }
}

function audit(run, log, lines) {
  const where = (what, step) => lines.filter((line) => line.what === what && line.step === step);
  const { order, amount } = run.input;
  const [paid, ...again] = where('applied', 'pay');
  expect(again, order).toEqual([]);
  expect(paid).toMatchObject({ amount, receipt: run.context.receipt });
  expect(where('began', 'pay'), order).not.toEqual([]);
  expect(lines.slice(0, lines.indexOf(where('began', 'pay')[0]))).toContainEqual({
    what: 'approved',
    order,
    amount,
  });
  expect(
    where('applied', 'ship')
      .map(({ part }) => part)
      .sort(),
    order,
  ).toEqual([1, 2]);
  expect(new Set(where('began', 'reserve').map(({ key }) => key)).size, order).toBe(1);

  for (const { key, step } of lines.filter(({ what }) => what === 'began')) {
    const count = (what) => lines.filter((line) => line.what === what && line.key === key).length;
    const entries = log.filter(({ invocation }) => `${run.id}-${invocation}` === key);
    const logged = (type) => entries.filter((entry) => entry.type === type);
    const repeats = step === 'pay' || step === 'ship' ? count('released') : logged('step.interrupted').length;
    expect(count('began'), key).toBeLessThanOrEqual(1 + repeats);
    expect(logged('step.finished'), key).toHaveLength(1);
    expect(where('applied', step).map(({ receipt }) => receipt)).toContain(logged('step.finished')[0].output);
  }
  expect(log.map(({ seq }) => seq)).toEqual(log.map((_, at) => at + 1));
}
