import { expect, test } from 'vitest';
import { createActor, createMachine, fromPromise, SimulatedClock } from 'xstate';
import { failed, succeeded } from '../../src/core/step.ts';
import { toWorkflow } from '../../src/workflow/define.ts';
import { stateValue } from '../../src/kernel/machine.ts';
import { wakeAt } from '../../src/kernel/time.ts';
import { EVENTS, generatedChart, random } from '../support/generated-charts.ts';
import { drive, START } from '../support/kernel.ts';

/** The same chart under XState itself, with each invocation's promise in the test's hands. */
function reference(machine) {
  const pending = new Map();
  const work = fromPromise(
    ({ input, signal }) =>
      new Promise((resolve, reject) => {
        pending.set(input, { resolve, reject });
        signal.addEventListener('abort', () => pending.delete(input));
      }),
  );
  const clock = new SimulatedClock();
  const actor = createActor(machine.provide({ actors: { work } }), { clock });
  actor.subscribe({ error: () => {} });
  return { actor: actor.start(), clock, pending };
}

/**
 * A transition to a history state can make XState enter a state that it has not left. It then loses hold of
 * that state's first timer and actor, which go on running. Keelson ends them, so the two part ways there.
 */
function enteredTwice(trace) {
  const active = new Set();
  return trace.some((note) => {
    if (note.startsWith('-')) active.delete(note.slice(1));
    return note.startsWith('+') && active.size === active.add(note.slice(1)).size;
  });
}

/** It can also leave XState in states that cannot be active together, which XState itself cannot restore. */
function isIllegal({ _nodes: nodes }) {
  const activeIn = (node) => nodes.filter(({ parent }) => parent === node).length;
  const regions = (node) => Object.keys(node.states).length;
  return nodes.some(
    (node) =>
      (node.parent && !nodes.includes(node.parent)) ||
      (node.type === 'compound' && activeIn(node) !== 1) ||
      (node.type === 'parallel' && activeIn(node) !== regions(node)),
  );
}

/** Returns how many moves were compared in full. A refused event is no move. */
async function compare(seed, seen) {
  const machine = generatedChart(seed);
  const { below, pick, chance } = random(seed + 1);
  const theirs = reference(machine);
  const ours = drive(machine);
  const workflow = toWorkflow(machine);
  let compared = 0;
  let made;

  for (let move = 0; move < 25; move++) {
    const snapshot = theirs.actor.getSnapshot();
    const where = `seed ${seed}, move ${move}`;
    // The chart goes round for ever.
    if (snapshot.status === 'error') {
      expect(ours.run.error?.code, where).toBe('chart_error');
      break;
    }
    expect(ours.run.context, where).toEqual(snapshot.context);
    if (isIllegal(snapshot)) break;
    expect(stateValue(workflow, ours.state.frames[0].position), where).toEqual(snapshot.value);
    expect(ours.run.status === 'done', where).toBe(snapshot.status === 'done');
    if (snapshot.status !== 'active') {
      seen.add('end');
      break;
    }
    const inputs = ours.tasks().map((task) => ours.state.invocations[task.owner].input);
    if (enteredTwice(snapshot.context.trace)) break;
    expect(inputs.toSorted(), where).toEqual([...theirs.pending.keys()].sort());
    if (made) {
      seen.add(made);
      compared++;
    }
    if (Object.keys(snapshot.historyValue).length > 0) seen.add('history');
    if (ours.run.states.length > 1) seen.add('parallel');

    const kind = below(4);
    const due = wakeAt(ours.state);
    if (kind === 0 && inputs.length > 0) {
      const index = below(inputs.length);
      const { resolve, reject } = theirs.pending.get(inputs[index]);
      const fails = chance(0.3);
      theirs.pending.delete(inputs[index]);
      if (fails) reject(new Error('boom'));
      else resolve(move);
      ours.apply({
        type: 'result',
        task: ours.tasks()[index].id,
        result: fails ? failed('step_failed', 'boom') : succeeded(move),
      });
      await Promise.resolve();
      await Promise.resolve();
      made = fails ? 'error' : 'result';
    } else if (kind === 1 && due !== null && due - START - theirs.clock.now() < 10_000) {
      const ms = due - START - theirs.clock.now();
      theirs.clock.increment(ms);
      ours.pass(ms);
      made = 'timer';
    } else {
      const event = { type: pick(EVENTS) };
      made = snapshot.can(event) && 'event';
      if (made) ours.send(event);
      else
        expect(() => ours.send(event), where).toThrow(
          expect.objectContaining({ code: 'event_not_accepted' }),
        );
      theirs.actor.send(event);
    }
  }
  return compared;
}

test('generated charts, restored after every step, move as they do under createActor', async () => {
  const seen = new Set();
  const seeds = Number(process.env.KEELSON_SEEDS ?? 60);
  const moves = [];
  for (let seed = 1; seed <= seeds; seed++) moves.push(await compare(seed, seen));
  expect(moves.filter((count) => count > 0).length).toBeGreaterThan(seeds / 2);
  expect(moves.reduce((sum, count) => sum + count)).toBeGreaterThan(seeds * 10);
  expect([...seen].sort()).toEqual(['end', 'error', 'event', 'history', 'parallel', 'result', 'timer']);
});

test('a state that XState leaves active without its parent still takes its events', () => {
  const form = {
    initial: 'a',
    states: {
      a: { on: { NEXT: 'b' } },
      b: { on: { BACK: 'last', NEXT: 'c' } },
      c: {},
      last: { type: 'history' },
    },
  };
  const states = { form, side: { on: { BACK: 'other', SWAP: 'other' } }, other: {} };
  const machine = createMachine({ id: 'm', initial: 'p', states: { p: { type: 'parallel', states } } });
  const [theirs, ours] = [createActor(machine).start(), drive(machine)];
  for (const type of ['NEXT', 'SWAP', 'NEXT', 'BACK', 'NEXT']) {
    theirs.send({ type });
    ours.send({ type });
  }
  expect(theirs.getSnapshot().value).toMatchObject({ p: { form: 'c' } });
  expect(ours.run.states).toContain('p.form.c');
});
