import { createMachine } from 'xstate';
import { z } from 'zod';
import { prove } from '../../src/check/prove.ts';
import { agent, approval, check, code, effect, judge, llm, workflow } from '../../src/index.ts';

export const HAIKU = 'claude-haiku-5-5';
export const OPUS = 'claude-opus-5-6';

const Order = z.object({ id: z.string() });
const Text = z.object({ text: z.string() });
const run = () => ({ text: '' });
const model = { why: 'Prose', input: Order, output: Text, model: HAIKU, prompt: () => 'Write' };

export const make = {
  work: (options = {}) => code({ input: Order, output: Text, run, ...options }),
  write: (options = {}) => llm({ ...model, ...options }),
  roam: (options = {}) => agent({ ...model, tools: {}, ...options }),
  verify: (options = {}) => check({ input: Order, run: () => ({ pass: true }), ...options }),
  grade: (options = {}) => judge({ why: 'Taste', input: Order, model: OPUS, criteria: ['Good'], ...options }),
  review: (options = {}) => approval({ input: Order, covers: ['pay'], ...options }),
  pay: (options = {}) => effect({ input: Order, output: Text, run, irreversible: true, ...options }),
  save: (options = {}) => effect({ input: Order, output: Text, run, ...options }),
};

export const final = { type: 'final' };
export const failed = { type: 'final', tags: 'failed' };
export const maybe = ({ context }) => context.id === 'x';

/** A state that runs one step on the context. */
export const step = (src, onDone?, onError?, rest = {}) => ({
  invoke: { src, input: ({ context }) => context, onDone, onError },
  ...rest,
});

/** A compound state that starts in the first of its states. */
export const nest = (states, rest = {}) => ({ initial: Object.keys(states)[0], states, ...rest });

export const parallel = (states, rest = {}) => ({ type: 'parallel', states, ...rest });

/** A workflow that starts in the first of its states, with one step of each kind at hand. */
export function flow(states, { actors, root, ...options } = {}) {
  const steps = Object.fromEntries(Object.entries(make).map(([name, create]) => [name, create()]));
  const config = { id: 'm', context: { id: 'a', round: 0 }, ...nest(states, root) };
  return workflow({
    name: 'm',
    machine: createMachine(config, { actors: { ...steps, ...actors } }),
    ...options,
  });
}

/** The states at which a rule is broken. */
export const where = (rule, definition) =>
  prove(definition)
    .filter((finding) => finding.rule === rule)
    .map(({ state }) => state);

export const errors = (definition) =>
  prove(definition)
    .filter(({ severity }) => severity === 'error')
    .map(({ rule, state }) => `${rule} ${state}`);
