import { oneStep } from './cli.ts';

export { STARTER_WORKFLOW as REFUND } from '../../src/cli/starter.ts';

/** Waits for PAID, and compensates when it is cancelled. */
export const ORDER = `import { workflow } from 'keelson';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
export default workflow({
  name: 'order',
  events: { PAID: z.object({ amount: z.number(), reference: z.string().optional() }) },
  machine: createMachine({
    context: {},
    output: ({ context }) => context.paid,
    initial: 'unpaid',
    states: {
      unpaid: { on: { PAID: { target: 'paid', actions: assign({ paid: ({ event }) => event }) } } },
      paid: { type: 'final' },
    },
  }),
});`;

/** Gives the text of answer.txt, and so fails while there is none. */
export const READER = `import { readFileSync } from 'node:fs';\n${oneStep(
  'reader',
  `code({ input: z.any(), output: z.any(), run: () => ({ text: readFileSync('answer.txt', 'utf8'), kept: 1 }) })`,
)}`;

/** An effect that times out, which leaves it uncertain. */
export const WIRE = oneStep(
  'wire',
  'effect({ input: z.any(), output: z.object({ receipt: z.string() }), timeout: 1, run: () => new Promise(() => {}) })',
);

/** Hangs, once it has said so, until a file named `go` exists when it starts. */
export const SLOW = `import { existsSync } from 'node:fs';\n${oneStep(
  'slow',
  `code({ input: z.any(), output: z.any(), run: () => existsSync('go') ? 'went' : new Promise(() => console.log('hanging')) })`,
)}`;
