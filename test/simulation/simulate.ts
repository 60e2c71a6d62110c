import { isDeepStrictEqual } from 'node:util';
import { sqlite } from 'keelson';
import { createLocalEngine } from '../../src/create-engine.ts';
import { differences } from '../../src/history/differences.ts';
import { random } from '../support/generated-charts.ts';
import { auditCalls } from './audit-queues.ts';
import { audit } from './audit.ts';
import { EDITIONS, generatedWorkflow, isPlanned } from './charts.ts';
import { Cluster } from './cluster.ts';
import { Ledger } from './ledger.ts';
import { People } from './people.ts';
import { auditSchedule, beginSchedule, isCaughtUp } from './scheduled.ts';
import { Timeline } from './timeline.ts';

/** The odds of each fault at each chance of it. A seed switches on about half, so that none hides another. */
const FAULTS = {
  'kill before commit': 0.03,
  'kill after commit': 0.03,
  'pause before commit': 0.03,
  'pause after commit': 0.03,
  'late commit': 0.04,
  'failed query': 0.03,
  'lost answer': 0.03,
  'slow store': 0.015,
  'slow request': 0.3,
  'repeated request': 0.3,
  kill: 0.04,
  pause: 0.04,
  shutdown: 0.04,
  outage: 0.02,
  'clock forwards': 0.02,
  'clock back': 0.01,
  deploy: 0.08,
};

const STORM_MS = 24_000;
const BEAT_MS = 400;
const CALM_BEAT_MS = 3000;
/** Longer than the slowest step, behind a full queue and a lapsed lease. */
const STUCK_MS = 180_000;
/** Building a workflow costs more than running it, so neighbouring seeds share one. */
const SEEDS_PER_CHART = 4;

let built = { chart: -1, editions: {} };

function generated(seed) {
  const chart = Math.floor(seed / SEEDS_PER_CHART);
  if (built.chart !== chart) built = { chart, editions: {} };
  const { editions } = built;
  return {
    workflow: (edition) => (editions[edition] ??= generatedWorkflow(chart, EDITIONS[edition])),
    input: (id) => ({ id, amount: 10 }),
    gentle: isPlanned(chart),
  };
}

/**
 * Runs a storm of faults, then a calm in which every run must end, then an audit. Gives the ledger.
 * `subject` replaces the generated workflow, and `tamper` stands between each engine and its store.
 */
export async function simulate(seed, { subject = generated(seed), tamper = (store) => store } = {}) {
  const dice = random(Math.imul(seed + 1, 0x9e3779b1));
  const time = new Timeline();
  const ledger = new Ledger(time);
  const store = sqlite(':memory:');
  const faults = Object.fromEntries(Object.entries(FAULTS).filter(() => dice.chance(0.5)));
  const simulation = {
    ...subject,
    // In four seeds of eleven, all runs or the longer ones are committed as large runs are.
    internals: { largeBytes: { 2: 0, 3: 0, 4: 4000, 5: 4000 }[seed % 11], ...subject.internals },
    dice,
    time,
    ledger,
    store,
    faults,
    tamper,
    edition: 'first',
    outageUntil: 0,
  };
  const cluster = (simulation.cluster = new Cluster(simulation));
  simulation.people = new (subject.People ?? People)(simulation);
  await store.open();
  if (subject.schedule) await beginSchedule(store);
  try {
    for (let count = 1 + dice.below(3); count > 0; count--) void cluster.spawn();
    if (dice.chance(0.3)) void cluster.spawn('none');
    await storm(simulation);
    await calm(simulation);
    ledger.stored = await readAll(simulation);
    ledger.subject = subject;
    if (ledger.violations.length === 0 && subject.audit) await subject.audit(simulation);
    else if (ledger.violations.length === 0) audit(ledger, ledger.stored, subject.workflow('first').limits);
    if (ledger.violations.length === 0) auditCalls(ledger, subject.modelConcurrency);
    if (ledger.violations.length === 0 && subject.schedule) await auditSchedule(simulation);
  } catch (error) {
    ledger.broken('no surprises', error.stack);
  } finally {
    for (const process of cluster.processes) cluster.kill(process);
    await store.close();
  }
  return ledger;
}

async function storm(simulation) {
  const { dice, time, ledger, people } = simulation;
  for (let count = 2 + dice.below(3); count > 0; count--) {
    time.after(dice.below(STORM_MS / 2), () => people.start(`order${count}`));
  }
  while (time.elapsed < STORM_MS && ledger.violations.length === 0) {
    await time.pass(BEAT_MS);
    strike(simulation);
    const run = dice.pick(ledger.runs);
    if (!run) continue;
    if (dice.chance(0.4)) people.meddle(run);
    for (const wait of run.waitingFor) if (dice.chance(0.6)) await people.answer(run, wait);
  }
}

function strike(simulation) {
  const { dice, time, ledger, faults, cluster } = simulation;
  const victim = dice.pick(cluster.serving);
  const strikes = {
    kill: () => victim && cluster.kill(victim),
    pause: () => victim && cluster.pause(victim),
    shutdown: () => victim && cluster.close(victim),
    outage: () => (simulation.outageUntil = time.elapsed + dice.below(9000)),
    'clock forwards': () => {
      time.offset += dice.pick([3000, 7000, 7_200_000, 50 * 86_400_000]);
      ledger.clockWentForwards = true;
    },
    'clock back': () => {
      time.offset -= dice.below(3000);
      ledger.clockWentBack = true;
    },
    deploy() {
      // One worker at a time, so old and new code overlap.
      simulation.edition = dice.pick(Object.keys(EDITIONS));
      if (victim) cluster[dice.pick(['close', 'kill'])](victim);
    },
  };
  for (const [fault, happen] of Object.entries(strikes)) {
    if (!dice.chance(faults[fault] ?? 0)) continue;
    ledger.note(`strike ${fault}`);
    happen();
  }
}

/** The faults stop, the last deploy is completed, and people give each run only what it says it waits for. */
async function calm(simulation) {
  const { time, ledger, store, faults, cluster, people } = simulation;
  for (const fault of Object.keys(faults)) delete faults[fault];
  if (ledger.counts['strike deploy']) simulation.edition = 'migrating';
  ledger.note('calm');
  const moved = new Map();

  while (ledger.violations.length === 0) {
    const old = cluster.serving.filter(({ edition }) => edition !== simulation.edition);
    for (const process of old) process.outdated = true;
    for (const process of old) cluster.close(process);
    await time.pass(CALM_BEAT_MS);
    const { runs } = ledger;
    const { ids, next } = await store.due({
      worker: '',
      workflows: everyVersion(runs),
      now: time.now(),
      limit: 1,
    });
    const owned = [...ledger.durable.values()].some(({ owner }) => owner !== null);
    const open = runs.filter(({ status }) => status !== 'done');
    const behind = simulation.schedule && !(await isCaughtUp(store));
    if (open.length === 0 && !owned && ids.length === 0 && next === null && !behind) return;
    // Each tick's input may hang for a minute.
    if (behind && time.elapsed > 4 * STUCK_MS) ledger.broken('schedule', 'it never caught up');

    for (const run of runs) {
      const { revision, owner } = ledger.durable.get(run.id);
      if (moved.get(run.id)?.revision !== revision) moved.set(run.id, { revision, at: time.elapsed });
      const expected = run.status === 'done' ? owner === null : run.waitingFor.some(isLater(time));
      if (!expected && time.elapsed - moved.get(run.id).at > STUCK_MS) {
        ledger.broken('progress', `${run.id} is ${run.status}, for ${JSON.stringify(run.waitingFor)}`);
      }
      for (const wait of run.waitingFor) await people.answer(run, wait);
    }
    if (time.elapsed > STORM_MS + 20 * STUCK_MS) ledger.broken('progress', 'the runs never came to an end');
    // Nothing is at work, so the days until the next timer can pass at once.
    if (!owned && next !== null) time.offset += Math.max(0, next - time.now() - CALM_BEAT_MS);
  }
}

const everyVersion = (runs) => runs.slice(0, 1).map(({ workflow }) => ({ name: workflow, version: 99 }));
const isLater = (time) => (wait) => wait.type === 'timer' && Date.parse(wait.at) > time.now();

async function readAll({ store, cluster, ledger }) {
  for (const process of cluster.processes) cluster.kill(process);
  const reader = await createLocalEngine({ workflows: [], store, worker: 'none' });
  const stored = [];
  for (const { id } of (await reader.runs()).items) {
    stored.push({ run: await reader.get(id), log: await reader.log(id, { limit: 100_000 }) });
  }
  const logsOnly = await createLocalEngine({
    workflows: [],
    store: { ...store, shared: undefined },
    worker: 'none',
  });
  const name = stored[0]?.run.workflow ?? '';
  const [logged, tallied] = [await logsOnly.stats(name), await reader.stats(name)];
  if (!isDeepStrictEqual(logged, tallied)) {
    const where = JSON.stringify(differences(logged, tallied));
    ledger.broken('statistics', `the stored tallies do not add up to what the logs hold: ${where}`);
  }
  for (const engine of [reader, logsOnly]) engine.kill();
  return stored;
}
