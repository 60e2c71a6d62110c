import { z } from 'zod';
import { review } from '../../../src/explore/review.ts';
import { approval, chart, check, code, effect, judge, llm, workflow } from '../../../src/index.ts';
import { failed, final, HAIKU, nest, OPUS } from '../charts.ts';

export const Order = z.object({ order: z.string() });
export const Read = z.object({ cents: z.int(), iban: z.string() });
export const Payment = Order.extend(Read.shape);
export const Cents = Read.pick({ cents: true });

const run = () => {};
export const writes = (output = Read, options = {}) =>
  llm({ why: 'Prose', input: z.object({}), output, model: HAIKU, prompt: () => '', ...options });
export const checks = (input = Payment) => check({ input, run });
export const judges = (input = Payment, model = OPUS) =>
  judge({ why: 'Taste', input, model, criteria: ['Right'] });
export const asks = (input = Payment, options = {}) => approval({ input, ...options });
export const computes = (input, output) => code({ input, output, run });
export const sends = (input = Payment, options = {}) => effect({ input, output: z.void(), run, ...options });

/** A state that runs one step, with `chart()`'s defaults. */
export const at = (src, onDone?, onError?, rest = {}) => ({ invoke: { src, onDone, onError }, ...rest });

/** A machine that starts in the first of its states. `done` and `failed` are added where something leads to them. */
export function machine(actors, states, { root = {}, ...options } = {}) {
  const ends = {
    done: { ...final, id: 'done' },
    ...(JSON.stringify([states, root]).includes('failed"') && { failed }),
  };
  return chart({ input: Order, actors, ...options }).createMachine(nest({ ...states, ...ends }, root));
}

/** The states of actors that run one after another, each under its own name. */
export function inOrder(actors, options = {}) {
  const names = Object.keys(actors);
  return machine(
    actors,
    Object.fromEntries(names.map((name, index) => [name, at(name, names[index + 1] ?? 'done')])),
    options,
  );
}

const reviewed = (given) =>
  review(given.chart ? given : workflow({ name: 'm', machine: given }), { prices: {} });

/** The table, as `{ 'state field': 'sources: seen' }`, with `?` after a row that is only from samples. */
export const table = (given) =>
  Object.fromEntries(
    reviewed(given).summary.values.map(({ state, field, sources, seen, basis }) => [
      `${state} ${field}`,
      `${sources.join()}: ${seen}${basis === 'graph' ? '' : '?'}`,
    ]),
  );

export const findings = (rule, given) => reviewed(given).findings.filter((each) => each.rule === rule);

/** One rule's findings, as `severity state basis`. */
export const found = (rule, given) =>
  findings(rule, given).map(({ severity, state, basis }) => `${severity} ${state} ${basis}`);
