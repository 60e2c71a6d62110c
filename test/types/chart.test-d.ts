import { expectTypeOf, test } from 'vitest';
import { and, assign, createActor, enqueueActions, fromPromise, not, raise, sendTo, setup } from 'xstate';
import { z } from 'zod';
import {
  approval,
  chart,
  check,
  code,
  effect,
  type Engine,
  type EventOf,
  failedWith,
  failure,
  fanOut,
  type InputOf,
  judge,
  llm,
  workflow,
} from 'keelson';

declare const engine: Engine;

const Email = z.object({ order: z.string(), text: z.string(), urgent: z.boolean().default(false) });
const Refund = z.object({ order: z.string(), cents: z.int() });
const model = { model: 'claude-haiku-5-5', prompt: () => '' };
const read = llm({ input: Email, output: z.object({ cents: z.int(), reason: z.string() }), ...model });
const cap = check({ input: Refund, run: () => ({ pass: true }) });
const grade = judge({ input: Refund, criteria: ['Fair'], model: 'claude-opus-5-6' });
const review = approval({
  input: Refund.extend({ note: z.string().default('') }),
  editable: ['cents', 'note'],
});
const pay = effect({
  input: Refund,
  output: z.object({ receipt: z.string() }),
  run: () => ({ receipt: '' }),
});
const ping = effect({ input: z.object({}), output: z.void(), run: () => {} });
const wire = effect({ input: Refund.extend({ iban: z.string() }), output: z.void(), run: () => {} });
const done = { type: 'final' } as const;

test('a right program needs no cast and no annotation', async () => {
  const refund = workflow({
    name: 'refund',
    samples: [{ order: 'A', text: '' }],
    machine: chart({
      input: Email,
      output: z.object({ receipt: z.string(), at: z.string().transform(Number).optional() }),
      context: z.object({ tries: z.int().default(0), problem: z.string().optional() }),
      events: { withdrawn: z.object({ why: z.string().default('') }), 'bank.up': z.object({}) },
      actors: { read, cap, grade, review, pay, ping },
      guards: {
        isSmall: ({ context }) => (context.cents ?? 0) < 100,
        isOver: ({ context }, { limit }: { limit: number }) => context.tries > limit,
      },
      actions: {
        count: assign({ tries: ({ context }) => context.tries + 1 }),
        tell: ({ context }) => void expectTypeOf(context.order).toEqualTypeOf<string>(),
      },
      delays: { patience: '3d', backoff: ({ context }) => context.tries * 1000 },
    }).createMachine({
      initial: 'reading',
      on: {
        withdrawn: { guard: ({ event }) => event.why !== '', target: '.done' },
        'bank.*': { actions: raise({ type: 'withdrawn', why: '' }) },
        'keelson.cancel': '.done',
      },
      states: {
        reading: {
          entry: ['count', 'tell'],
          invoke: {
            src: 'read',
            onDone: [{ guard: ({ event }) => event.output.cents === 0, target: 'done' }, 'checking'],
            onError: {
              guard: failedWith('model_refused'),
              actions: assign({ problem: ({ event }) => failure(event).message }),
            },
          },
        },
        checking: {
          type: 'parallel',
          states: { a: { invoke: { src: 'cap' } }, b: { invoke: [{ src: 'grade' }, { src: 'ping' }] } },
          after: { '30s': 'done', 500: 'done', patience: 'done', backoff: 'done' },
          always: { guard: and([not('isSmall'), { type: 'isOver', params: { limit: 3 } }]), target: 'done' },
        },
        reviewing: {
          invoke: { src: 'review', onDone: { guard: ({ event }) => event.output.value.cents > 0 } },
          exit: enqueueActions(({ context, enqueue }) => enqueue.assign({ tries: context.tries })),
        },
        paying: { invoke: { src: 'pay', input: ({ context }) => ({ order: context.order, cents: 1 }) } },
        done,
      },
    }),
  });

  expectTypeOf<InputOf<typeof refund>>().toEqualTypeOf<z.input<typeof Email>>();
  expectTypeOf<{ type: 'withdrawn' }>().toExtend<EventOf<typeof refund>>();
  const run = await engine.start(refund, { order: 'A', text: '' });
  expectTypeOf(run.output?.at).toEqualTypeOf<number | undefined>();
  // @ts-expect-error The input lacks `text`.
  await engine.start(refund, { order: 'A' });
  await engine.send(run.id, { type: 'withdrawn' });
  // @ts-expect-error No such event.
  await engine.send(run.id, { type: 'withdraw' });
});

test('the context has the input, and what may have been written since', () => {
  const machine = chart({ input: Email, actors: { read, cap, grade, review, pay, ping } }).createMachine({});
  const actor = createActor(
    machine.provide({ actors: { pay: fromPromise(async ({ input }) => ({ receipt: input.order })) } }),
    {
      input: { order: 'A', text: '', urgent: false },
    },
  );
  expectTypeOf(actor.getSnapshot().context).toEqualTypeOf<{
    order: string;
    text: string;
    urgent: boolean;
    cents?: number;
    reason?: string;
    note?: string;
    receipt?: string;
  }>();
});

test('a wrong src, field, guard or event does not compile', () => {
  const { createMachine } = chart({
    input: Email,
    events: { paid: z.object({}) },
    actors: { read, pay, wire, cap },
    guards: { isUrgent: ({ context }) => context.urgent },
  });
  // @ts-expect-error No such actor.
  createMachine({ invoke: { src: 'reed' } });
  // @ts-expect-error Nothing writes `iban`.
  createMachine({ invoke: { src: 'wire' } });
  // @ts-expect-error Its own input lacks `iban`.
  createMachine({ invoke: { src: 'wire', input: () => ({ order: '', cents: 1 }) } });
  // @ts-expect-error No such field of the context.
  createMachine({ always: { guard: ({ context }) => context.cent === 0 } });
  // @ts-expect-error A verdict is not merged.
  createMachine({ always: { guard: ({ context }) => context.pass === true } });
  // @ts-expect-error It may not have been written yet.
  createMachine({ always: { guard: ({ context }) => context.cents > 0 } });
  // @ts-expect-error No such field of the output.
  createMachine({ invoke: { src: 'read', onDone: { guard: ({ event }) => event.output.amount === 0 } } });
  // @ts-expect-error No such guard.
  createMachine({ always: { guard: 'isUrgnt' } });
  // @ts-expect-error No such action.
  createMachine({ entry: 'count' });
  // @ts-expect-error No such event.
  createMachine({ states: { waiting: { on: { payed: 'waiting' } } } });
  // @ts-expect-error No such delay.
  createMachine({ after: { soon: {} } });
  // @ts-expect-error No such option.
  createMachine({ invoke: { src: 'read', onDon: 'done' } });
  // @ts-expect-error `cents` is a number.
  createMachine({ entry: assign({ cents: 'many' }) });
});

test('a field of another type, or one that only the step itself writes, cannot be supplied', () => {
  const asText = llm({ input: Email, output: z.object({ cents: z.string() }), ...model });
  const toNumber = code({
    input: z.object({ cents: z.string() }),
    output: z.object({ cents: z.int() }),
    run: ({ cents }) => ({ cents: Number(cents) }),
  });
  // @ts-expect-error `cents` is text.
  chart({ input: Email, actors: { asText, pay } }).createMachine({ invoke: { src: 'pay' } });
  chart({ input: Email, actors: { asText, toNumber, pay } }).createMachine({ invoke: { src: 'pay' } });
  // @ts-expect-error Only `review` writes `cents`.
  chart({ input: Email, actors: { review } }).createMachine({ invoke: { src: 'review' } });
  const receipts = chart({ input: Email, output: z.object({ receipt: z.string() }) });
  // @ts-expect-error Nothing writes `receipt`.
  receipts.createMachine({});
  receipts.createMachine({ output: ({ context }) => ({ receipt: context.order }) });
});

test('it mixes with setup() machines, as parent and as child', () => {
  const child = chart({ input: Email, output: Refund, actors: { read } }).createMachine({});
  const plain = setup({ types: {} as { input: { id: string } } }).createMachine({});
  const wrapped = workflow({ name: 'plain', input: z.object({ id: z.string() }), machine: plain });
  const all = fanOut({ each: workflow({ name: 'child', machine: child }), max: 3 });
  const promise = fromPromise(async ({ input }: { input: { order: string } }) => ({ found: input.order }));
  const parent = chart({
    input: z.object({ id: z.string(), order: z.string(), text: z.string() }),
    actors: { child, plain, wrapped, all, pay, promise },
  });

  parent.createMachine({
    entry: sendTo('plain', { type: 'go' }),
    invoke: [
      { src: 'child', onDone: { guard: ({ event }) => event.output.cents > 0 } },
      { src: 'pay' },
      { src: 'wrapped' },
      { src: 'plain', id: 'plain', input: ({ context }) => context },
      {
        src: 'all',
        input: ({ context }) => [context],
        onDone: { guard: ({ event }) => !event.output.failures[0] },
      },
    ],
  });
  // @ts-expect-error A list is never the context.
  parent.createMachine({ invoke: { src: 'all' } });
  // @ts-expect-error A promise has no schema to name its fields.
  parent.createMachine({ invoke: { src: 'promise' } });
  // @ts-expect-error Nor is its output merged.
  parent.createMachine({ always: { guard: ({ context }) => context.found === '' } });

  setup({ actors: { child } }).createMachine({
    invoke: {
      src: 'child',
      input: { order: '', text: '', urgent: true },
      onDone: { actions: ({ event }) => void expectTypeOf(event.output.cents).toEqualTypeOf<number>() },
    },
  });
});

test('a field that a later result may erase can be undefined', () => {
  const Cents = z.object({ cents: z.int() });
  const find = code({ input: z.object({}), output: Cents.nullable(), run: () => null });
  chart({ input: Cents, actors: { find } }).createMachine({
    entry: ({ context }) => void expectTypeOf(context.cents).toEqualTypeOf<number | undefined>(),
  });
});
