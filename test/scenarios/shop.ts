// Two workflows and an application as a user writes them: public imports, strict types and no casts.
import { Hono } from 'hono';
import {
  approval,
  type CancelEvent,
  type ChartEvents,
  check,
  effect,
  type Engine,
  failedWith,
  filled,
  llm,
  workflow,
} from 'keelson';
import { createApp } from 'keelson/server';
import { assign, setup } from 'xstate';
import { z } from 'zod';

export interface Shop {
  pay(iban: string, cents: number): string;
  note(what: string): void;
}

declare module 'keelson' {
  interface Register {
    deps: { shop: Shop; audit?: unknown[] };
  }
}

const Scan = z.object({ text: z.string() });
const Invoice = z.object({ iban: z.string(), due: z.date(), lines: z.array(z.int()), total: z.int() });

export const invoice = workflow({
  name: 'invoice',
  input: Scan,
  output: z.object({ receipt: z.string() }),
  machine: setup({
    types: {} as {
      input: z.infer<typeof Scan>;
      context: { text: string; invoice?: z.infer<typeof Invoice>; receipt?: string };
    },
    actors: {
      read: llm({
        why: 'Each supplier has a layout of its own',
        input: Scan,
        output: Invoice,
        model: 'claude-haiku-5-5',
        prompt: ({ text }) => text,
      }),
      reconcile: check({
        input: Invoice,
        run: ({ lines, total }) => ({ pass: lines.reduce((sum, line) => sum + line, 0) === total }),
      }),
      correct: approval({ input: Invoice, editable: ['lines', 'total'] }),
      review: approval({ input: Invoice, covers: ['pay'], editable: ['due'] }),
      pay: effect({
        input: Invoice,
        output: z.string(),
        irreversible: true,
        run: ({ iban, total }, { deps }) => deps.shop.pay(iban, total),
      }),
    },
  }).createMachine({
    context: ({ input }) => input,
    output: ({ context }) => context,
    initial: 'reading',
    states: {
      reading: {
        invoke: {
          src: 'read',
          input: ({ context }) => context,
          onDone: { target: 'reconciling', actions: assign({ invoice: ({ event }) => event.output }) },
        },
      },
      reconciling: {
        invoke: {
          src: 'reconcile',
          input: ({ context }) => filled(context).invoice,
          onDone: 'reviewing',
          onError: { guard: failedWith('check_failed'), target: 'correcting' },
        },
      },
      correcting: {
        invoke: {
          src: 'correct',
          input: ({ context }) => filled(context).invoice,
          onDone: { target: 'reconciling', actions: assign({ invoice: ({ event }) => event.output.value }) },
        },
      },
      reviewing: {
        invoke: {
          src: 'review',
          input: ({ context }) => filled(context).invoice,
          onDone: { target: 'paying', actions: assign({ invoice: ({ event }) => event.output.value }) },
        },
      },
      paying: {
        invoke: {
          src: 'pay',
          input: ({ context }) => filled(context).invoice,
          onDone: { target: 'paid', actions: assign({ receipt: ({ event }) => event.output }) },
        },
      },
      paid: { type: 'final' },
    },
  }),
});

const Order = z.object({ id: z.string() });
const events = { paid: z.object({ at: z.date() }) };
const noting = (what: string) =>
  effect({ input: Order, output: z.void(), run: ({ id }, { deps }) => deps.shop.note(`${what} ${id}`) });

export const order = workflow({
  name: 'order',
  input: Order,
  output: z.object({ paidAt: z.date() }),
  events,
  machine: setup({
    types: {} as {
      input: z.infer<typeof Order>;
      context: { id: string; paidAt?: Date };
      events: ChartEvents<typeof events> | CancelEvent;
    },
    actors: { reserve: noting('reserve'), remind: noting('remind'), release: noting('release') },
    guards: { isPaid: ({ context }) => context.paidAt !== undefined },
  }).createMachine({
    context: ({ input }) => input,
    output: ({ context }) => context,
    initial: 'open',
    states: {
      open: {
        on: { paid: { actions: assign({ paidAt: ({ event }) => event.at }) }, 'keelson.cancel': 'releasing' },
        initial: 'reserving',
        states: {
          reserving: { invoke: { src: 'reserve', input: ({ context }) => context, onDone: 'unpaid' } },
          unpaid: { always: { guard: 'isPaid', target: '#paid' }, after: { '2d': 'reminding' } },
          reminding: { invoke: { src: 'remind', input: ({ context }) => context, onDone: 'reminded' } },
          reminded: { always: { guard: 'isPaid', target: '#paid' }, after: { '12d': '#releasing' } },
        },
      },
      releasing: {
        id: 'releasing',
        invoke: { src: 'release', input: ({ context }) => context, onDone: 'released' },
      },
      paid: { id: 'paid', type: 'final' },
      released: { type: 'final', tags: 'incomplete' },
    },
  }),
});

/** Staff may do anything. The payment provider may only send. */
export function shopApp(engine: Engine) {
  const flows = createApp(engine, {
    authenticate(c) {
      const name: string | undefined = c.get('user');
      if (!name) return undefined;
      return { name, scopes: name === 'provider' ? ['run'] : ['read', 'run', 'approve'] };
    },
  });
  return new Hono<{ Variables: { user?: string } }>()
    .use((c, next) => {
      c.set('user', c.req.header('x-user'));
      return next();
    })
    .route('/flows', flows);
}
