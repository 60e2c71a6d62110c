import { isDeepStrictEqual as same } from 'node:util';
import { approval, code, effect, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { simulate } from './simulate.ts';

/** Of equal length, so that only their content tells them apart. */
const FILES = Object.fromEntries(
  ['a', 'b', 'c', 'own'].map((name) => [name, `<${name}>`.padEnd(70_000, '.')]),
);

const step = (kind, more) => (input, ctx) =>
  ctx.deps.world.work({ kind, gives: () => ({}), ...more }, input, ctx);
const anything = { input: z.any(), output: z.any() };

/** Loads files that the chart does not keep, some of them twice, and pays once a person has seen the run's own. */
function largeFlow() {
  const loads = ['a', 'b', 'a', 'c', 'b'].map((name, index) => {
    const input = ({ context }) => ({ id: `${context.id} load ${index}`, name });
    const next = index === 2 ? 'waiting' : index === 4 ? 'reviewing' : `load${index + 1}`;
    return [`load${index}`, { invoke: { src: 'load', input, onDone: next, onError: next } }];
  });
  const order = ({ context }) => ({ id: context.id, file: context.file });
  const machine = setup({
    actors: {
      load: code({ ...anything, run: step('code', { gives: ({ name }) => ({ file: FILES[name] }) }) }),
      review: approval({ input: z.any(), covers: ['pay'] }),
      pay: effect({ ...anything, irreversible: true, run: step('once', { irreversible: true }) }),
    },
  }).createMachine({
    context: ({ input }) => ({ ...input, heard: [] }),
    on: { NOTE: { actions: assign({ heard: ({ context, event }) => [...context.heard, event.note] }) } },
    initial: 'load0',
    states: {
      ...Object.fromEntries(loads),
      waiting: { on: { GO: 'load3' }, after: { 4000: 'load3' } },
      reviewing: { invoke: { src: 'review', input: order, onDone: 'paying', onError: 'done' } },
      paying: { invoke: { src: 'pay', input: order, onDone: 'done', onError: 'done' } },
      done: { type: 'final' },
    },
  });
  return workflow({ name: 'large', machine });
}

let built;

/** The usual storm, on runs so large that a worker has room for one at a time. */
export async function simulateLarge(seed, tamper = (store) => store) {
  const written = new Map();
  const recording = (store) => ({
    ...store,
    async commit(commits) {
      const applied = await store.commit(commits);
      for (const { summary, revision, patch } of commits.filter((_, index) => applied[index]))
        written.set(summary.id, new Map(written.get(summary.id)).set(revision, patch));
      return applied;
    },
  });
  const subject = {
    workflow: () => (built ??= largeFlow()),
    input: (id) => ({ id, file: FILES.own }),
    gentle: true,
    internals: { memoryBytes: 60_000 },
    moreQueries: ['sizes', 'revisions'],
  };
  const ledger = await simulate(seed, { subject, tamper: (store) => recording(tamper(store)) });
  for (const { run, log } of ledger.stored ?? [])
    audit(ledger, run, log, [...(written.get(run.id)?.values() ?? [])]);
  return ledger;
}

function audit(ledger, run, log, patches) {
  for (const { type, output } of log) {
    const execution =
      type === 'step.finished' && ledger.executions.find(({ receipt }) => receipt === output?.receipt);
    if (execution && !same(execution.output, output))
      ledger.broken('large values', `${execution.key} has another file than it returned`);
  }
  // A run lets go of its files when it ends, so a retry may store one again.
  const lives = 1 + log.filter(({ type }) => type === 'run.retried').length;
  for (const name of Object.keys(FILES)) {
    const copies = patches.join().split(`<${name}>`).length - 1;
    if (copies > lives) ledger.broken('large values', `${run.id} stored the file ${name} ${copies} times`);
  }
  if (patches.some((patch) => patch.includes('["@","pool"'))) ledger.count('file loaded again');
}
