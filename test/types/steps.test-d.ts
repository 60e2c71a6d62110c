import { expectTypeOf, test } from 'vitest';
import { assign, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { approval, check, code, effect, type Failure, failedWith, failure, fanOut, workflow } from 'keelson';

// test/scenarios/shop.ts declares the deps.
const Refund = z.object({ id: z.string(), amount: z.number() });
const review = approval({ input: Refund, covers: ['pay'], editable: ['amount'] });
const pay = effect({
  input: Refund,
  output: z.object({ receipt: z.string() }),
  run: async ({ amount }, { deps, idempotencyKey }) => ({
    receipt: deps.shop.pay(idempotencyKey, amount),
  }),
});
const types = {} as {
  input: z.infer<typeof Refund>;
  context: z.infer<typeof Refund>;
  events: { type: 'corrected'; amount: number } | { type: 'withdrawn' };
};
const base = setup({ types, actors: { review, pay, payAll: fanOut({ each: pay, max: 5 }) } });
const machine = base.createMachine({ context: ({ input }) => input });

test("a step's functions are typed by its schemas", () => {
  code({
    input: z.object({ at: z.string().transform((text) => new Date(text)) }),
    output: z.enum(['early', 'late']),
    run(input, ctx) {
      expectTypeOf(input).toEqualTypeOf<{ at: Date }>();
      return input.at < ctx.now ? 'early' : 'late';
    },
  });
  // @ts-expect-error The output is not what the schema says.
  code({ input: Refund, output: z.number(), run: ({ id }) => id });
  // @ts-expect-error There is no such dependency.
  code({ input: Refund, output: z.number(), run: (_, { deps }) => deps.mailer });
  // @ts-expect-error A sample must be an output.
  code({ input: Refund, output: z.number(), samples: ['one'], run: () => 1 });
  // @ts-expect-error A check returns a verdict.
  check({ input: Refund, run: () => true });
  // @ts-expect-error There is no such field.
  approval({ input: Refund, editable: ['total'] });
  // @ts-expect-error That is no duration.
  approval({ input: Refund, expires: '3 days' });
});

test('input and event.output are typed in the chart', () => {
  base.createMachine({
    context: ({ input }) => input,
    invoke: [
      {
        src: 'review',
        input: ({ context }) => context,
        onDone: { actions: assign({ amount: ({ event }) => event.output.value.amount }) },
        onError: {
          guard: failedWith('approval_expired'),
          actions: ({ event }) => void expectTypeOf(failure(event)).toEqualTypeOf<Failure>(),
        },
      },
      {
        src: 'payAll',
        input: ({ context }) => [context],
        onDone: {
          actions: ({ event }) =>
            void expectTypeOf(event.output.results[0]!.output).toEqualTypeOf<{ receipt: string }>(),
        },
      },
    ],
  });
  base.createMachine({
    context: ({ input }) => input,
    // @ts-expect-error The amount is missing.
    invoke: { src: 'pay', input: () => ({ id: 'a' }) },
  });
  // @ts-expect-error There is no such code.
  failedWith('expired');
  // @ts-expect-error No transition can catch it.
  failedWith('budget_exceeded');
});

test("a workflow's input and events are checked against its machine", () => {
  workflow({
    name: 'a',
    machine,
    input: Refund,
    events: { corrected: z.object({ amount: z.number() }), withdrawn: z.object({}) },
  });
  // @ts-expect-error The machine needs an amount.
  workflow({ name: 'a', machine, input: z.object({ id: z.string() }) });
  // @ts-expect-error The machine has no such event.
  workflow({ name: 'a', machine, events: { shipped: z.object({}) } });
  // @ts-expect-error The machine's amount is a number.
  workflow({ name: 'a', machine, events: { corrected: z.object({ amount: z.string() }) } });
  // @ts-expect-error A sample must be an input.
  workflow({ name: 'a', machine, input: Refund, samples: [{ id: 'a' }] });
});

test('a workflow is a typed child', () => {
  const child = workflow({ name: 'a', machine, input: Refund, output: z.object({ paid: z.boolean() }) });
  const parent = setup({ actors: { child } });
  parent.createMachine({
    invoke: {
      src: 'child',
      input: { id: 'a', amount: 1 },
      onDone: { actions: ({ event }) => void expectTypeOf(event.output).toEqualTypeOf<{ paid: boolean }>() },
    },
  });
  // @ts-expect-error The amount is missing.
  parent.createMachine({ invoke: { src: 'child', input: { id: 'a' } } });
});

test('provide() takes a plain mock for a step', () => {
  machine.provide({ actors: { pay: fromPromise(async () => ({ receipt: 'mock' })) } });
});

test('provide() takes one approval in the place of another', () => {
  const input = z.object({ id: z.string(), cents: z.int() });
  const machine = setup({ actors: { review: approval({ input, editable: ['cents'] }) } }).createMachine({});
  machine.provide({ actors: { review: approval({ input, editable: ['id'] }) } });
  machine.provide({ actors: { review: approval({ input }) } });
});
