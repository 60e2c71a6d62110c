// How long `keelson check` takes, and how much memory, on charts of the sizes that it is meant for. Each runs
// in a fresh process, so the time includes loading and warming up the checker. Build first.
//   node bench/check.mjs
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { approval, code, effect, llm, workflow } from '../dist/src/index.js';

const Case = z.object({ id: z.string() });
const Finding = z.object({ kind: z.enum(['clear', 'unclear', 'hopeless']), score: z.number().min(0).max(1) });
const actors = {
  look: code({ input: Case, output: Finding, run: () => ({ kind: 'clear', score: 1 }) }),
  ask: llm({ why: 'Prose', input: Case, output: Finding, model: 'claude-haiku-5-5', prompt: ({ id }) => id }),
  review: approval({ input: Case, covers: ['pay'], expires: '3d' }),
  pay: effect({ input: Case, output: z.object({}), irreversible: true, run: () => ({}) }),
};
const step = (src, onDone, onError = '#failed') => ({
  invoke: { src, input: ({ context }) => context, onDone, onError },
});

/** Steps in a row, code and model by turns. Each keeps its output in the context and branches on it. */
function row(name, length, last) {
  const steps = Array.from({ length }, (_, index) => {
    const actions = assign({ [`${name}${index}`]: ({ event }) => event.output });
    const onDone = [
      {
        guard: ({ event }) => event.output.kind === 'hopeless' || event.output.score < 0.2,
        target: '#failed',
      },
      { target: index + 1 < length ? `${name}${index + 1}` : last, actions },
    ];
    return [`${name}${index}`, step(index % 2 ? 'ask' : 'look', onDone)];
  });
  return Object.fromEntries(steps);
}

const group = (name, length) => ({
  initial: `${name}0`,
  states: { ...row(name, length, 'end'), end: { type: 'final' } },
});
const numbered = (count, entry) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)));
const paying = { reviewing: step('review', 'paying'), paying: step('pay', 'done') };

const CHARTS = {
  '15 steps': { seconds: 1, states: () => ({ ...row('s', 13, 'reviewing'), ...paying }) },
  '200 states': {
    seconds: 10,
    states: () => ({
      ...numbered(14, (index) => [
        `g${index}`,
        { ...group(`g${index}s`, 12), onDone: index < 13 ? `g${index + 1}` : 'reviewing' },
      ]),
      ...paying,
    }),
  },
  '7 regions of 2 steps': {
    seconds: 10,
    states: () => ({
      all: {
        type: 'parallel',
        states: numbered(7, (index) => [`r${index}`, group(`r${index}s`, 2)]),
        onDone: 'done',
      },
    }),
  },
  'an endless counter': {
    seconds: 10,
    loop: ['asking', 'counting'],
    states: () => ({
      asking: step('ask', {
        target: 'counting',
        actions: assign({ round: ({ context }) => context.round + 2 }),
      }),
      counting: {
        always: [{ guard: ({ context }) => context.round === 3, target: 'done' }, { target: 'asking' }],
      },
    }),
  },
};
const MOST_MB = 500;

async function measure(name) {
  const { states: create, seconds, loop } = CHARTS[name];
  const states = {
    ...create(),
    done: { type: 'final' },
    failed: { id: 'failed', type: 'final', tags: 'failed' },
  };
  const config = {
    context: ({ input }) => ({ ...input, round: 0 }),
    initial: Object.keys(states)[0],
    states,
  };
  const chart = workflow({ name: 'bench', input: Case, machine: createMachine(config, { actors }) });

  const started = performance.now();
  const { prove } = await import('../dist/src/check/prove.js');
  prove(chart);
  const proved = performance.now();
  const { review } = await import('../dist/src/explore/review.js');
  const { findings, exploration } = review(chart, { prices: {} });
  const ms = performance.now() - started;
  const mb = process.resourceUsage().maxRSS / 1024;

  const { covered, total } = exploration.transitions;
  const isRight = loop
    ? findings.some(
        ({ message }) => message.includes('loop') && loop.some((state) => message.includes(state)),
      )
    : findings.length === 0 && covered === total;
  return {
    states: chart.chart.states.length - 1,
    'prove, ms': Math.round(proved - started),
    'check, ms': Math.round(ms),
    MB: Math.round(mb),
    covered: `${covered}/${total}`,
    findings: [...new Set(findings.map(({ rule }) => rule))].join(', '),
    met: isRight && ms < seconds * 1000 && mb < MOST_MB,
  };
}

if (process.argv[2]) console.log(JSON.stringify(await measure(process.argv[2])));
else {
  const inFreshProcess = (name) =>
    JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), name]));
  const rows = Object.fromEntries(Object.keys(CHARTS).map((name) => [name, inFreshProcess(name)]));
  console.table(rows);
  process.exitCode = Object.values(rows).every(({ met }) => met) ? 0 : 1;
}
