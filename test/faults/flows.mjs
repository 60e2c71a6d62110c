// The workflows of the fault tests. Each step writes what it does to a file that no engine reads.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { approval, code, effect, fanOut, workflow } from 'keelson';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';

const Order = z.object({ order: z.string(), amount: z.number(), part: z.number().optional() });

export function write(ledger, line) {
  appendFileSync(ledger, `${JSON.stringify(line)}\n`);
}

function outside(step) {
  async function run(input, { deps, idempotencyKey: key }) {
    write(deps.ledger, { what: 'began', step, key, ...input });
    process.send?.('working');
    await sleep(Math.random() * 40);
    const receipt = crypto.randomUUID();
    write(deps.ledger, { what: 'applied', step, key, receipt, ...input });
    await sleep(Math.random() * 20);
    return receipt;
  }
  return { input: Order, output: z.string(), run };
}

function small(input, { deps }) {
  if (input.amount < 50) write(deps.ledger, { what: 'approved', ...input });
  return input.amount < 50;
}

const input = ({ context }) => context;
const parts = ({ context }) => [1, 2].map((part) => ({ ...context, part }));
const keep = assign({ receipt: ({ event }) => event.output });

export const order = workflow({
  name: 'order',
  input: Order,
  machine: createMachine(
    {
      context: ({ input }) => input,
      initial: 'quoting',
      states: {
        quoting: { invoke: { src: 'quote', input, onDone: 'reserving' } },
        reserving: { invoke: { src: 'reserve', input, onDone: 'reviewing' } },
        reviewing: { invoke: { src: 'review', input, onDone: 'paying' } },
        paying: { invoke: { src: 'pay', input, onDone: { target: 'packing', actions: keep } } },
        packing: { after: { 100: 'shipping' } },
        shipping: { invoke: { src: 'ship', input: parts, onDone: 'shipped' } },
        shipped: { type: 'final' },
      },
    },
    {
      actors: {
        quote: code(outside('quote')),
        reserve: effect({ ...outside('reserve'), idempotent: true }),
        review: approval({ input: Order, covers: ['pay'], auto: small }),
        pay: effect({ ...outside('pay'), irreversible: true }),
        ship: fanOut({ each: effect(outside('ship')), max: 2 }),
      },
    },
  ),
});

/** A workflow of one step, `work`. */
export function oneStep(name, work, options = {}) {
  const states = { working: { invoke: { src: 'work', input, onDone: 'done' } }, done: { type: 'final' } };
  const config = { context: ({ input }) => input ?? {}, initial: 'working', states };
  return workflow({ name, machine: createMachine(config, { actors: { work } }), ...options });
}

function die(_, { deps }) {
  write(deps.ledger, { what: 'died' });
  process.kill(process.pid, 'SIGKILL');
}

export const workflows = [
  order,
  oneStep('poison', code({ input: z.any(), output: z.any(), run: die })),
  oneStep('bystander', code(outside('bystander'))),
];
