import { assign } from 'xstate';
import { random } from '../support/generated-charts.ts';

/*
 * Each answer of the model has words that occur nowhere else, and the charts only copy them or add to them.
 * So the ledger can tell where a model's value went by looking for its word, with no help from the kernel.
 */

const FIELDS = ['to', 'memo'];

export const wordsOfAnswer = (number) => ({ to: `<to${number}>`, memo: `<memo${number}>` });

export const wordsIn = (value) => JSON.stringify(value)?.match(/<(to|memo)\d+>/g) ?? [];

export const pickFields = (value, fields = FIELDS) =>
  Object.fromEntries(fields.map((field) => [field, value[field]]));

/** What a step wrote: its output, or that of a fan-out's last item. */
const written = ({ output }) => (output?.results ? output.results.at(-1)?.output : output) ?? {};

/** How a chart moves those words about. It has its own dice, so that a change here leaves each seed its states. */
export function dataFlows(seed) {
  const { chance, pick } = random(~seed);
  const someFields = (odds = 0.8) => (chance(odds) ? FIELDS : [pick(FIELDS)]);
  const gateFields = () => ['id', 'amount', ...someFields(0.55)];

  /** An action that keeps what a step wrote. */
  const keeping = () => (chance(0.15) ? computing() : copying());

  const copying = () =>
    pick([
      assign(({ context, event }) => pickFields({ ...context, ...written(event) })),
      assign({
        to: ({ context, event }) => written(event).to ?? context.to,
        memo: ({ context, event }) => written(event).memo ?? context.memo,
      }),
      assign({ to: ({ context, event }) => written(event).to ?? context.to }),
    ]);

  const computing = () =>
    assign(({ context, event }) => ({
      to: written(event).to ?? context.to,
      memo: `re ${written(event).memo ?? context.memo}`,
    }));

  /** What a code step or an effect gives back of its input. */
  const giving = () =>
    pick([
      () => ({}),
      (input) => ({ ...(input.to && { to: input.to }) }),
      (input) => ({ memo: `for ${input.to}` }),
    ]);

  function output(depth) {
    const fields = someFields();
    return chance(depth > 0 ? 0.8 : 0.2) ? ({ context }) => pickFields(context, fields) : undefined;
  }

  return { someFields, gateFields, keeping, giving, output };
}
