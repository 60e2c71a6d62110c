import { approval, check, effect, judge, llm, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { ANSWER } from './engine-flows.ts';

export const Payment = z.object({ iban: z.string(), cents: z.number() });
export const WRITTEN = { iban: 'DE89370400440532013000', cents: 5000 };
export const WRITER = 'claude-haiku-5-5';

export const read = llm({
  input: z.object({}),
  output: Payment,
  model: WRITER,
  prompt: () => 'Read the invoice.',
  offline: () => WRITTEN,
});

export const checkOf = (run) =>
  check({ input: Payment, run: (payment) => ({ pass: Boolean(run(payment)) }) });
export const reviewOf = (options = {}) => approval({ input: Payment, ...options });
export const judgeOf = (options) => judge({ input: Payment, criteria: ['It is right.'], ...options });
export const payOf = (options = {}) =>
  effect({ input: Payment, output: z.any(), run: () => null, ...options });

/** Answers as `read` and every judge expect. */
export const model = {
  async call({ model: name, system }) {
    const json = system?.includes('Criteria') ? { verdicts: [{ reason: 'Fine.', pass: true }] } : WRITTEN;
    return { ...ANSWER, model: name, content: [{ type: 'text', text: JSON.stringify(json) }] };
  },
};

/**
 * `reading`, in which a model writes a payment, and then one state for each entry. A step gets the context, and the
 * chart goes on even if it fails. An entry may also be `[step, what to change in its invoke]`, or a state's config.
 */
export function afterReading(steps, { name = 'payment', output = () => null } = {}) {
  const all = { reading: [read, { onDone: { actions: assign(({ event }) => event.output) } }], ...steps };
  const names = Object.keys(all);
  const actors = {};
  const states = names.map((state, index) => {
    const target = names[index + 1] ?? 'end';
    if (typeof all[state] === 'function') return [state, all[state](target)];
    const [step, changes = {}] = [all[state]].flat();
    actors[state] = step;
    const invoke = { src: state, input: ({ context }) => context, onError: target, ...changes };
    return [state, { invoke: { ...invoke, onDone: { target, ...changes.onDone } } }];
  });
  const machine = setup({ actors }).createMachine({
    context: {},
    output,
    initial: 'reading',
    states: { ...Object.fromEntries(states), end: { type: 'final' } },
  });
  return workflow({ name, machine });
}
