import { randomBytes } from 'node:crypto';
import { assign, setup } from 'xstate';
import { z } from 'zod';

export const anything = { input: z.any(), output: z.any() };

/** Base64 of this many megabytes, which nothing compresses or shares. */
export const file = (megabytes) => randomBytes(megabytes * 750_000).toString('base64');

/** One state for each entry, in order: a step, which gets the run's input, or a state's own config. */
export function flow({ workflow }, steps, options = {}) {
  const names = Object.keys(steps);
  const actors = Object.fromEntries(Object.entries(steps).filter(([, step]) => typeof step !== 'function'));
  const states = names.map((state, index) => {
    const target = names[index + 1] ?? 'end';
    if (!(state in actors)) return [state, steps[state](target)];
    return [state, { invoke: { src: state, input: ({ context }) => context.input, onDone: target } }];
  });
  const machine = setup({ actors }).createMachine({
    context: ({ input }) => ({ input: input ?? null, events: 0 }),
    initial: names[0],
    states: { ...Object.fromEntries(states), end: { type: 'final' } },
  });
  return workflow({ name: 'flow', machine, ...options });
}

export const pause = (ms) => (target) => ({ after: { [ms]: target } });

export const counting = (target) => ({
  on: { ADD: { actions: assign({ events: ({ context }) => context.events + 1 }) }, GO: target },
});

/** A model step whose prompt loads a PDF. */
export const reading = ({ llm }, load) =>
  llm({
    input: z.any(),
    output: z.object({ ok: z.boolean() }),
    model: 'claude-haiku-5-5',
    prompt: () => [{ type: 'pdf', data: load() }],
  });

export const answerTo = ({ model }) => ({
  type: 'answer',
  model,
  content: [{ type: 'text', text: '{"ok":true}' }],
  stop: 'end',
  tokens: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 },
});
