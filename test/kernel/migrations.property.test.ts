import fc from 'fast-check';
import { expect, test } from 'vitest';
import { waitId } from '../../src/core/run.ts';
import { toFailed } from '../../src/core/step-error.ts';
import { stepOf } from '../../src/kernel/lookup.ts';
import { idempotencyKey } from '../../src/kernel/view.ts';
import { toWorkflow } from '../../src/workflow/define.ts';
import { drive } from '../support/kernel.ts';
import { setting } from '../support/settings.ts';
import {
  build,
  CENTS,
  edited,
  edits,
  inputOf,
  invoicesOf,
  pick,
  planOf,
  regionsOf,
  shapes,
} from './payables.ts';

/*
 * Payments under mishaps and deploys, against a ledger outside the run. A step that has begun goes on with the input
 * that it had, so a bill names its unit and the bank reads both. Where the docs promise the migrated input, the unit
 * is checked too.
 */

const mishap = fc.record({
  type: fc.constantFrom(
    'ok',
    'ok',
    'lost',
    'decline',
    'decline',
    'timeout',
    'crash',
    'retry',
    'settle',
    'wait',
  ),
  at: fc.nat(5),
  taken: fc.boolean(),
});
const deploy = fc.record({
  type: fc.constantFrom('deploy', 'deploy', 'deploy', 'deploy', 'rollBack'),
  changes: fc.array(edits, { minLength: 1, maxLength: 3 }),
  launched: fc.boolean(),
});
const round = fc.tuple(fc.array(mishap, { maxLength: 5 }), deploy).map((moves) => moves.flat());
const stories = fc.record({
  shape: shapes,
  firstRelease: fc.boolean(),
  steps: fc.option(fc.integer({ min: 1, max: 4 }), { freq: 2, nil: undefined }),
  rounds: fc.array(round, { minLength: 1, maxLength: 3 }),
});

/** What a deploy does to each region, from the code that the run last fitted. */
function differences(from, to) {
  return regionsOf(from).map((old) => {
    const now = regionsOf(to).find(({ id }) => id === old.id);
    const kept = (invoke, among) => among.invokes.find(({ id }) => id === invoke.id);
    const renamed = old.invokes.filter((each) => kept(each, now) && kept(each, now).actor !== each.actor);
    const isRoot = from.regions.includes(old);
    return {
      renamed,
      added: now.invokes.filter((each) => !kept(each, old)),
      removed: old.invokes.filter((each) => !kept(each, now)),
      stateRenamed: old.state !== now.state || (isRoot && from.parent !== to.parent),
      shifted: old.invokes.filter((each, at) => kept(each, now) && now.invokes[at]?.id !== each.id),
    };
  });
}

/** Whether docs/upgrades.md says that any run goes on, whatever has befallen it. */
function isHarmless(from, to, twins) {
  const all = differences(from, to);
  const any = (field) => all.flatMap((each) => each[field] || []);
  const isMail = ({ type }) => type === 'mail';
  const [renames, removes] = [any('renamed').length > 0, any('removed').length > 0];
  if (any('removed').some(isMail) || ((renames || removes) && any('added').some(isMail))) return false;
  if (twins && (renames || (to.unit !== 'dollars' && any('shifted').length + any('stateRenamed').length > 0)))
    return false;
  if (renames && removes) return false;
  return all.every(
    ({ renamed, stateRenamed, shifted }) => !renamed.some((each) => stateRenamed || shifted.includes(each)),
  );
}

/** A payment gets a new name and the place of an effect that is gone. No rule can tell that from two renames. */
function isDisguised(from, to) {
  return differences(from, to).some(
    ({ renamed, shifted, removed, added }) =>
      renamed.some((each) => shifted.includes(each)) &&
      removed.length + renamed.length > 1 &&
      added.length + renamed.length > 1,
  );
}

function newBank() {
  const [ledger, mails] = [[], []];
  const bank = {
    ledger,
    mails,
    declines: false,
    /** The invoices that must come in cents. */
    migrated: new Set(),
    pay({ invoice, unit, amount }, key, idempotent) {
      if (bank.declines) throw new Error('Declined.');
      const cents = unit === 'dollars' && !bank.migrated.has(invoice) ? amount * 100 : amount;
      if (!idempotent || !ledger.some((each) => each.key === key)) ledger.push({ invoice, cents, key });
      return invoice;
    },
    mail(id, { idempotencyKey: key }) {
      if (bank.declines) throw new Error('Declined.');
      mails.push({ id, key });
      return null;
    },
  };
  return bank;
}

async function play({ shape, firstRelease, steps, rounds }, seen) {
  const bank = newBank();
  const release = (plan) => ({ plan, definition: build(plan, bank, steps && { steps }) });
  let deployed = release(planOf(shape));
  let fitted = deployed;
  let isOld = firstRelease;
  const run = drive(deployed.definition, inputOf(deployed.plan));
  /** Payments of the run's own chart that are known not to have run, so that a retry takes the migrated input. */
  const declined = new Set();

  /** Gives an input that meets the deployed code. */
  function meet(input, env?) {
    const places = () => [
      Object.values(run.state.frames).map(({ position, invoked, ended }) => [position, invoked, ended]),
      Object.values(run.state.invocations).map(({ id, route, step, input }) => [id, route, step, input]),
    ];
    const before = places();
    let reason;
    try {
      run.apply(input, env);
      reason = run.state.stranded;
    } catch (error) {
      if (/would stop again at once/.test(error.message)) return false;
      if (error.code !== 'needs_migration') throw error;
      reason = error.message;
    }
    if (reason === undefined) {
      if (fitted !== deployed) seen.add('went on');
      fitted = deployed;
      return true;
    }
    seen.add('stranded');
    expect(places(), 'a stranded run is intact').toEqual(before);
    expect(isHarmless(fitted.plan, deployed.plan, shape.twins), `stranded: ${reason}`).toBe(false);
    return false;
  }

  function ship(next, launched = true) {
    isOld = false;
    deployed = next;
    run.deploy(next.definition);
    if (!run.state.ended) meet({ type: 'tick' }, launched ? {} : { started: [] });
  }

  /** A task in flight has the code that started it. */
  async function execute({ owner, command }, declines = false) {
    const invocation = run.state.invocations[owner];
    const ctx = { idempotencyKey: idempotencyKey(run.state, invocation) };
    const { functions } = stepOf(toWorkflow(fitted.definition), invocation);
    bank.declines = declines;
    try {
      return await functions[command.name](invocation.input, command.args, ctx);
    } catch (error) {
      return toFailed(error);
    }
  }

  async function attempt(task, type, taken) {
    const { input, frame, parent } = run.state.invocations[task.owner];
    const answer = (result) => run.apply({ type: 'result', task: task.id, result });
    if (type === 'ok') return answer(await execute(task));
    if (type === 'decline') {
      const isHeard = !run.state.stopped && run.state.stranded === undefined;
      const isOwn = task.effect === 'once' && frame === 0 && !parent;
      if (isHeard && isOwn && fitted.plan.unit === 'dollars') declined.add(input.invoice);
      return answer(await execute(task, true));
    }
    if (taken || type === 'lost') await execute(task);
    if (type === 'lost' && task.effect !== 'once') return answer(toFailed(new Error('ECONNRESET')));
    if (type === 'timeout') run.pass('1m');
    if (run.tasks().some(({ id }) => id === task.id)) run.crash();
  }

  function retry(more) {
    if (!run.state.ended || !run.state.stopped.pending) return;
    seen.add(run.state.stopped.error.code);
    if (!meet({ type: 'retry', budget: { steps: run.state.steps + more } })) return;
    if (fitted.plan.unit === 'cents') for (const invoice of declined) bank.migrated.add(invoice);
    declined.clear();
  }

  function settle() {
    const task = Object.values(run.state.tasks).find(({ status }) => status === 'uncertain');
    if (!task || run.state.stranded !== undefined) return;
    const invocation = run.state.invocations[task.owner];
    const key = idempotencyKey(run.state, invocation);
    const applied = [...bank.ledger, ...bank.mails].some((each) => each.key === key);
    const id = waitId(run.state.id, task.id);
    run.apply({ type: 'settle', id, applied, output: invocation.input.invoice ?? '', by: 'finance' });
    seen.add('settled');
  }

  for (const { type, at, taken, changes, launched } of rounds.flat()) {
    if (isOld) run.replace(asFirstRelease);
    if (type === 'deploy') {
      const plan = edited(deployed.plan, changes);
      if (!isDisguised(fitted.plan, plan)) ship(release(plan), launched);
    } else if (type === 'rollBack') ship(fitted);
    else if (type === 'retry') retry(taken ? 100 : 2);
    else if (type === 'settle') settle();
    else if (type === 'wait') run.pass('1s');
    else if (run.tasks().length > 0) await attempt(pick(run.tasks(), at), type, taken);
  }

  // Now nothing goes wrong, and a stranded run gets its old code back.
  retry(100);
  if (fitted !== deployed && (run.state.stranded !== undefined || run.state.ended)) ship(fitted);
  for (let turn = 0; turn < 100 && !isIdle(run.state); turn++) {
    const [task] = run.tasks();
    if (task) await attempt(task, 'ok');
    else if (run.state.ended) retry(100);
    else if (Object.values(run.state.tasks).some(({ status }) => status === 'uncertain')) settle();
    else run.pass(hasPause(run.state) ? '1s' : '1d');
  }

  const paid = bank.ledger.map(({ invoice, cents }) => [invoice, cents].join(': '));
  const owed = invoicesOf(fitted.plan).map((invoice) => `${invoice}: ${CENTS}`);
  expect(paid.sort(), 'each invoice is paid once, and in full').toEqual(owed.sort());
  expect(isIdle(run.state), 'the run has gone on to its last wait').toBe(true);
  const { receipts } = run.state.frames[0].position.context;
  expect(Object.values(receipts), 'each result goes to its own invoke').toEqual(Object.keys(receipts));
  const others = run.entries('step.finished').filter(({ step }) => /^(code|mail)/.test(step));
  const finished = others.map(({ step, item }) => `${step} ${item}`);
  expect(finished, 'no other step runs twice').toEqual([...new Set(finished)]);
}

const isIdle = ({ stopped, tasks }) => !stopped && Object.keys(tasks).length === 0;
const hasPause = ({ tasks }) => Object.values(tasks).some(({ command }) => command.type === 'timer');

/** Leaves out what the first release did not store. */
function asFirstRelease({ trackedTo: _trackedTo, ...state }) {
  const bare = ([id, { attempted: _attempted, hadEffect: _hadEffect, ...rest }]) => [id, rest];
  return { ...state, invocations: Object.fromEntries(Object.entries(state.invocations).map(bare)) };
}

/** Two payments by one actor, of which one is renamed while both move. Few generated stories get there. */
function twinStory(counts, paid, changes) {
  const payments = (length) => Array.from({ length }, () => ({ mode: 'once', inside: '' }));
  const regions = counts.map((count) => ({ before: [], payments: payments(count), after: [] }));
  const moves = [...paid.map((at) => ({ type: 'ok', at })), { type: 'deploy', changes }];
  return [{ shape: { regions, twins: true }, rounds: [moves] }];
}
const edit = (type, region, at = 0) => ({ type, region, at, to: 0 });
const examples = [
  twinStory([2], [1], [edit('actor', 0, 1), edit('code', 0)]),
  twinStory([1, 1], [0, 0], [edit('both', 0), edit('code', 1)]),
];

const numRuns = setting('KEELSON_SEEDS', 150);

test(
  'no deploy makes a run pay twice, pay another amount, or leave an invoice unpaid',
  { timeout: 10_000 + numRuns * 100 },
  async () => {
    const seen = new Set();
    const property = fc.asyncProperty(stories, (story) => play(story, seen));
    await fc.assert(property, { numRuns, examples, seed: setting('KEELSON_FIRST_SEED', 0) });
    expect([...seen]).toEqual(
      expect.arrayContaining(['budget_exceeded', 'settled', 'step_failed', 'stranded', 'went on']),
    );
  },
);
