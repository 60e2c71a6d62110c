import { afterEach, expect, test, vi } from 'vitest';
import { Lease } from '../../src/engine/local/lease.ts';
import { Worker } from '../../src/engine/local/worker.ts';
import { runSeed } from './seeds.ts';

/*
 * A simulation that cannot fail shows nothing. Each test here plants one bug in the real code, and expects the
 * ledger to name the promise that it breaks.
 */

const planted = vi.hoisted(() => {
  const bugs = new Map();
  /** The module, with one of its functions going through whatever bug is planted in it. */
  const wrap = (name) => async (load) => {
    const original = await load();
    const real = original[name];
    return {
      ...original,
      [name]: (...values) => (bugs.get(name) ?? ((run) => run(...values)))(real, ...values),
    };
  };
  return { bugs, wrap };
});

vi.mock('../../src/store/sqlite/writes.ts', (load) => planted.wrap('prepareWrites')(load));
vi.mock('../../src/kernel/advance.ts', (load) => planted.wrap('advance')(load));
vi.mock('../../src/kernel/use-grant.ts', (load) => planted.wrap('useGrant')(load));
vi.mock('../../src/kernel/evidence.ts', (load) => planted.wrap('recordSuccess')(load));
vi.mock('../../src/kernel/provenance/seen.ts', (load) => planted.wrap('see')(load));
vi.mock('../../src/kernel/provenance/copies.ts', (load) => planted.wrap('copiedByPath')(load));
vi.mock('../../src/kernel/provenance/fan-out.ts', (load) => planted.wrap('elementTaint')(load));
vi.mock('../../src/kernel/outcome.ts', (load) => planted.wrap('outcomeOf')(load));
vi.mock('../../src/cost/worst-case.ts', (load) => planted.wrap('worstCase')(load));
vi.mock('../../src/engine/ticks.ts', (load) => planted.wrap('tickKey')(load));
vi.mock('../../src/engine/callback.ts', (load) => planted.wrap('callWithinAMinute')(load));
vi.mock('../../src/engine/options.ts', (load) => planted.wrap('toConcurrency')(load));

afterEach(() => {
  planted.bugs.clear();
  vi.restoreAllMocks();
});

const inFunction = (name, bug) => () => void planted.bugs.set(name, bug);
const inStore = (commit) => () => ({
  tamper: (store) => ({ ...store, commit: (all) => commit(store, all) }),
});

/** The kernel sees each run through `distort`, which gives the fields to replace. */
const inKernel = (distort) =>
  inFunction('advance', (advance, workflow, run, input, env) => {
    const seen = run && { ...run, ...distort(run, input) };
    const change = advance(workflow, seen, input, env);
    return change.run === seen ? { ...change, run } : change;
  });

const eachTask = (run, change) => ({
  tasks: Object.fromEntries(
    Object.entries(run.tasks).map(([id, task]) => [id, { ...task, ...change(task) }]),
  ),
});

const withoutTaints = ({ frames }, loses) => ({
  frames: Object.fromEntries(
    Object.entries(frames).map(([id, frame]) => [id, loses(frame) ? { ...frame, taint: undefined } : frame]),
  ),
});

function takesRuleForPerson(recordSuccess, tx, invocation, traits, ended) {
  const value = traits.approval ? { ...ended.value, auto: false, by: 'rule' } : ended.value;
  recordSuccess(tx, invocation, traits, { ...ended, value });
}

function lastWriterWins(prepareWrites, db, ...rest) {
  const writes = prepareWrites(db, ...rest);
  const rewind = db.prepare('UPDATE runs SET revision = ? WHERE id = ? RETURNING n').pluck();
  const forget = db.prepare('DELETE FROM journal WHERE run = ? AND revision >= ?');
  const commit = (commits) => {
    for (const { summary, revision } of commits.filter((each) => each.revision > 1)) {
      forget.run(rewind.get(revision - 1, summary.id), revision);
    }
    return writes.commit(commits);
  };
  return { ...writes, commit };
}

function keepsGrants(useGrant, tx, effect) {
  const { grants } = tx.run;
  const refusal = useGrant(tx, effect);
  tx.run.grants = grants;
  return refusal;
}

/** The bug, the promise that it breaks, and the seed to search from: the first that caught it. */
const BUGS = [
  ['the store has no fence', 'stale', 2, inFunction('prepareWrites', lastWriterWins)],
  [
    'a worker believes that its lease always holds',
    'stale',
    47,
    () => {
      vi.spyOn(Lease.prototype, 'isHeld').mockReturnValue(true);
      vi.spyOn(Worker.prototype, 'onLoaded').mockReturnValue();
    },
  ],
  [
    'a task starts before its commit',
    'commit first',
    0,
    inStore(async (store, commits) => {
      store.commit(commits).catch(() => {});
      return commits.map(() => true);
    }),
  ],
  [
    'a commit that failed is acknowledged',
    'nothing lost',
    54,
    inStore((store, commits) =>
      store.commit(commits).catch((error) => {
        if (commits.some(({ owner }) => owner)) throw error;
        return commits.map(() => true);
      }),
    ),
  ],
  [
    'a timer is not stored',
    'progress',
    11,
    inStore((store, commits) => store.commit(commits.map((commit) => ({ ...commit, wakeAt: null })))),
  ],
  ['a grant is not used up', 'approval', 32, inFunction('useGrant', keepsGrants)],
  [
    'a field that was absent is not bound',
    'approval',
    68,
    inKernel(({ grants }) => ({ grants: grants.map((grant) => ({ ...grant, fields: [] })) })),
  ],
  ['an effect needs no grant', 'approval', 12, inFunction('useGrant', () => undefined)],
  [
    'every effect is repeated after a crash',
    'once',
    37,
    inKernel((run) => eachTask(run, ({ effect }) => effect && { effect: 'idempotent' })),
  ],
  [
    'a recorded result is computed again',
    'recorded',
    6,
    inFunction('advance', (advance, workflow, run, input, env) => {
      const task = input.type === 'result' && run.tasks[input.task];
      if (!task || task.effect || task.crashes > 0) return advance(workflow, run, input, env);
      const noted = { ...run, overdue: { 0: input.result } };
      return advance(workflow, noted, { type: 'interrupted', tasks: [task.id], crashed: true }, env);
    }),
  ],
  ['an event key is forgotten', 'taken once', 27, inKernel(() => ({ eventKeys: {} }))],
  [
    'a decision is taken before an expiry that is due',
    'expiry',
    81,
    inKernel((run, { type }) =>
      eachTask(run, ({ command }) =>
        type === 'decision' && command.type === 'ask' ? { command: { type: 'ask' } } : {},
      ),
    ),
  ],
  [
    'a model call reserves nothing',
    'budget',
    6,
    inFunction('worstCase', (worstCase, ...values) => ({ ...worstCase(...values), usd: 0 })),
  ],
  [
    'the time budget is ignored',
    'budget',
    143,
    inKernel(({ limits }) => ({ limits: { ...limits, time: null } })),
  ],
  [
    'the outcome ignores what left unseen',
    'verified',
    6,
    inFunction('outcomeOf', (outcomeOf, run) => outcomeOf({ ...run, unseen: [] })),
  ],
  [
    'a gate sees fields that it did not read',
    'verified',
    28,
    inFunction('see', (see, tx, gate, _, models) => see(tx, gate, () => true, models)),
  ],
  [
    "a judge vouches for its own model's work",
    'verified',
    244,
    inFunction('see', (see, tx, gate, read) => see(tx, gate, read, [])),
  ],
  ['an automatic approval sees its input', 'verified', 52, inFunction('recordSuccess', takesRuleForPerson)],
  [
    'a crash loses the taints',
    'verified',
    7,
    inKernel((run, { type }) => withoutTaints(run, () => type === 'interrupted')),
  ],
  [
    "a child's taints are not stored",
    'verified',
    100,
    inKernel((run) => withoutTaints(run, ({ id }) => id > 0)),
  ],
  ["a fan-out's items have no taint", 'verified', 88, inFunction('elementTaint', () => undefined)],
  [
    'a migration loses the taints',
    'verified',
    30,
    inFunction('copiedByPath', (copiedByPath, given, result, newId) =>
      result?.visits ? undefined : copiedByPath(given, result, newId),
    ),
  ],
  [
    "a tick's key differs between workers",
    'schedule',
    55,
    () => {
      let calls = 0;
      planted.bugs.set('tickKey', (tickKey, at) => `${tickKey(at)} ${calls++}`);
    },
  ],
  [
    "a schedule's input has no time limit",
    'schedule',
    35,
    inFunction('callWithinAMinute', async (_, _name, call) => call()),
  ],
  [
    'a model has one slot too many',
    'limits',
    15,
    inFunction('toConcurrency', (toConcurrency, options) => {
      const { tasks, calls } = toConcurrency(options);
      return { tasks, calls: (model) => calls(model) + 1 };
    }),
  ],
  [
    'a call is charged while it is in line',
    'in line',
    15,
    inFunction('advance', (advance, workflow, run, input, env) =>
      advance(workflow, run, input, { ...env, queues: false }),
    ),
  ],
];

test.each(BUGS)('it is caught when %s', async (_, promise, first, plant) => {
  const options = plant();
  const broken = new Set();
  for (let seed = first; seed < first + 400 && !broken.has(promise); seed++) {
    for (const text of (await runSeed(seed, options)).violations) broken.add(text.split(':')[0]);
  }
  expect([...broken]).toContain(promise);
});
