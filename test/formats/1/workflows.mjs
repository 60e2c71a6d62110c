// The workflows that made the format-1 databases, and that finish them. Change nothing here unless the public API does.
import { agent, approval, code, effect, fanOut, tool, workflow } from 'keelson';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';

export const MADE_AT = Date.UTC(2026, 0, 1);
export const prices = { frozen: { input: 1, output: 1 } };
/** Every kind of value that the format has a way of writing. */
export const ORDER = {
  amount: 120,
  due: new Date(MADE_AT),
  note: 'Größe 注文 😀 \0 \ud800',
  none: undefined,
};

const input = ({ context }) => context.input;
const done = { type: 'final' };
const keep = assign({ output: ({ event }) => event.output });
const invoking = (src, target = 'done') => ({ invoke: { src, input, onDone: { target, actions: keep } } });
const calling = (name) => ({
  input: z.any(),
  output: z.any(),
  run: (value, ctx) => ctx.deps.call(name, value),
});

function flow(name, states, actors = {}, options = {}) {
  const machine = createMachine(
    {
      id: name,
      context: ({ input }) => ({ input, pages: [] }),
      output: ({ context }) => context.output,
      initial: Object.keys(states)[0],
      states: { ...states, done },
    },
    { actors },
  );
  return workflow({ name, machine, ...options });
}

const one = (name, step, options) => flow(name, { working: invoking('step') }, { step }, options);

const approved = (name, expires) =>
  flow(
    name,
    { reviewing: invoking('review', 'paying'), paying: invoking('pay') },
    {
      review: approval({ input: z.any(), covers: ['pay'], expires }),
      pay: effect({ ...calling(name), irreversible: true }),
    },
  );

const researching = agent({
  input: z.any(),
  output: z.object({ found: z.string() }),
  model: 'frozen',
  maxTokens: 100,
  prompt: () => 'Look it up.',
  tools: {
    look: tool({ description: 'Looks.', input: z.object({}), run: (_, ctx) => ctx.deps.call('look') }),
  },
});

const addPage = assign({
  pages: ({ context }) => [...context.pages, String(context.pages.length).repeat(5000)],
});
const countPages = assign({ output: ({ context }) => context.pages.join('').length });

const common = [
  approved('approval'),
  approved('expiring', '3d'),
  flow('event', {
    waiting: { on: { ADD: { actions: addPage }, GO: { target: 'done', actions: countPages } } },
  }),
  flow('timer', { waiting: { after: { '40d': 'done' } } }),
  flow('history', {
    away: { on: { IN: 'inside' } },
    inside: {
      initial: 'first',
      states: {
        first: { on: { ON: 'second' } },
        second: { on: { GO: '#history.done' } },
        back: { type: 'history' },
      },
      on: { OUT: 'paused' },
    },
    paused: { on: { BACK: 'inside.back' } },
  }),
  flow(
    'granted',
    { reviewing: invoking('review', 'waiting'), waiting: { on: { GO: 'paying' } }, paying: invoking('pay') },
    {
      review: approval({ input: z.any(), covers: ['pay'] }),
      pay: effect({ ...calling('granted'), irreversible: true }),
    },
  ),
  one('retrying', code({ ...calling('retrying'), retries: 1 })),
  one('settlement', effect({ ...calling('settlement'), timeout: '1s' })),
  one('crashed-code', code(calling('crashed-code'))),
  one('crashed-effect', effect(calling('crashed-effect'))),
  one('agent', researching),
  one(
    'fan-out',
    fanOut({ each: effect({ ...calling('fan-out'), idempotent: true }), max: 3, concurrency: 1 }),
  ),
  one('child', approved('inner')),
  one('failed', code(calling('failed'))),
  one('over-budget', code(calling('over-budget')), { budget: { steps: 0 } }),
  one('finished', code(calling('finished'))),
  one('scheduled', code(calling('scheduled')), { schedule: { cron: '0 12 2 1 *', timezone: 'UTC' } }),
];

const waitingIn = (state, options) => flow('migration', { [state]: { on: { GO: 'done' } } }, {}, options);
const migrate = ({ context }) => ({ state: 'renamed', context });

export const original = [...common, waitingIn('waiting')];
export const stranding = [...common, waitingIn('renamed', { version: 2 })];
export const current = [...common, waitingIn('renamed', { version: 2, migrate })];

/** Asks for the tool once, and then answers with what it gave. */
export async function answer({ messages }) {
  const result = messages.at(-1).content.find(({ type }) => type === 'toolResult');
  const part = result
    ? { type: 'text', text: JSON.stringify({ found: result.text }) }
    : { type: 'toolCall', id: 'call', name: 'look', input: {} };
  const tokens = { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 };
  return { type: 'answer', model: 'frozen', content: [part], stop: result ? 'end' : 'toolCalls', tokens };
}
