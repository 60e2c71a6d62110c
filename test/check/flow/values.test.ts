import { describe, expect, test } from 'vitest';
import { assign, createMachine, raise, stateIn } from 'xstate';
import { z } from 'zod';
import { agent, fanOut, workflow } from '../../../src/index.ts';
import { final, HAIKU, nest, OPUS, parallel, step } from '../charts.ts';
import {
  asks,
  at,
  Cents,
  checks,
  computes,
  inOrder,
  judges,
  machine,
  Order,
  Payment,
  Read,
  sends,
  table,
  writes,
} from './charts.ts';
import { compareOnSeeds } from './compare.ts';

const [read, cap, pay] = [writes(), checks(), sends()];
const maybe = () => Math.abs(1) > 0;
const ibanAfter = (gate) => table(inOrder({ read, gate, pay }))['pay iban'];

test('has a row for each field of each effect and of the output', () => {
  const review = asks(Order.extend(Cents.shape), { editable: ['cents'] });
  const output = z.object({
    cents: z.int(),
    tries: z.int(),
    memo: z.string().optional(),
    unset: z.string().optional(),
  });
  const options = {
    output,
    context: z.object({ tries: z.int().default(0) }),
    events: { noted: z.object({ memo: z.string() }) },
    root: { on: { noted: { actions: [] } } },
  };
  expect(table(inOrder({ read, review, pay }, options))).toEqual({
    'pay order': 'input: not needed',
    'pay cents': 'model,person: always',
    'pay iban': 'model: not always',
    'null cents': 'model,person: always',
    'null tries': 'code: not needed',
    'null memo': 'event: not needed',
    'null unset': ': not needed',
  });
});

test.each([
  ['a check', checks(), 'model: always'],
  ['a check without the field', checks(Cents), 'model: not always'],
  ['a judge on another model', judges(), 'model: always'],
  ['a judge on the same model', judges(Payment, `${HAIKU}-20260101`), 'model: not always'],
  ['a person', asks(), 'model: always'],
  ['an auto rule', asks(Payment, { auto: () => true }), 'model: not always'],
  [
    'an auto rule, and an edit',
    asks(Payment, { auto: () => true, editable: ['iban'] }),
    'model,person: not always',
  ],
])('after %s', (_, gate, row) => expect(ibanAfter(gate)).toEqual(row));

test.each([
  ['trim', z.string().trim()],
  ['url', z.url()],
  ['success', z.success(z.string())],
  ['check', z.string().check((payload) => void (payload.value = 'DE00'))],
  ['superRefine', z.string().superRefine((_, payload) => void (payload.value = 'DE00'))],
])('a gate whose schema may change the value proves nothing: %s', (_, iban) =>
  expect(ibanAfter(checks(z.object({ iban })))).toMatch(/\?$/),
);

test("what is computed from two models' values needs a judge on a third", () => {
  const Fee = z.object({ fee: z.int() });
  const actors = {
    cents: writes(Cents),
    iban: writes(Read.omit({ cents: true }), { model: OPUS }),
    price: computes(Read, Fee),
  };
  const row = (gates) => table(inOrder({ ...actors, ...gates, send: sends(Fee) }))['send fee'];
  expect(row({ first: judges(Fee, HAIKU), second: judges(Fee, OPUS) })).toMatch(/not always/);
  expect(row({ third: judges(Fee, 'claude-sonnet-5-5') })).toBe('code,model: always');
});

test("an agent's until sees its output, but not its fallback's", () => {
  const options = {
    input: Order,
    output: Read,
    model: HAIKU,
    prompt: () => '',
    tools: {},
    until: () => ({ pass: true }),
  };
  expect(table(inOrder({ read: agent(options), pay }))['pay iban']).toBe('model: always');
  expect(table(inOrder({ read: agent({ ...options, fallback: read }), pay }))['pay iban']).toBe(
    'model: not always',
  );
});

test('a gate that drops part of a field has not been shown that part', () => {
  const Lines = (line) => z.object({ invoice: z.object({ lines: z.array(line) }) });
  const row = (shown, taken) =>
    table(inOrder({ read: writes(Lines(Read)), cap: checks(Lines(shown)), pay: sends(Lines(taken)) }))[
      'pay invoice'
    ];
  expect([row(Cents, Read), row(Cents, Cents), row(Read, Read)]).toEqual([
    'model: not always',
    'model: always',
    'model: always',
  ]);
});

test('what code computes is unseen if its source was, and seeing it does not clear the source', () => {
  const Fee = z.object({ fee: z.int() });
  const [price, send] = [computes(Cents, Fee), sends(Fee.extend(Cents.shape))];
  expect(table(inOrder({ read, price, cap, send }))).toEqual({
    'send fee': 'code,model: not always',
    'send cents': 'model: always',
  });
  expect(table(inOrder({ read, cap, price, send }))).toEqual({
    'send fee': 'code: not needed',
    'send cents': 'model: always',
  });
  expect(table(inOrder({ read, price, cap: checks(Fee), send }))).toEqual({
    'send fee': 'code,model: always',
    'send cents': 'model: not always',
  });
});

test('a second draft needs a second look', () => {
  const states = (afterRewrite) => ({
    reading: at('read', 'checking'),
    checking: at('cap', [{ guard: maybe, target: 'paying' }, 'rewriting']),
    rewriting: at('read', afterRewrite),
    paying: at('pay', 'done'),
  });
  expect(table(machine({ read, cap, pay }, states('checking')))['paying iban']).toBe('model: always');
  expect(table(machine({ read, cap, pay }, states('paying')))['paying iban']).toBe('model: not always');
});

describe('in parallel regions', () => {
  const region = (...names) =>
    nest({
      ...Object.fromEntries(names.map((name, index) => [name, at(name, names[index + 1] ?? 'end')])),
      end: final,
    });
  const actors = {
    read,
    pay,
    cents: checks(Cents),
    iban: checks(Read.pick({ iban: true })),
    again: writes(Cents),
  };
  const around = (regions) =>
    table(
      machine(actors, {
        read: at('read', 'both'),
        both: parallel(regions, { onDone: 'pay' }),
        pay: at('pay', 'done'),
      }),
    );

  test('two gates share the work', () => {
    expect(around({ a: region('cents'), b: region('iban') })).toMatchObject({
      'pay cents': 'model: always',
      'pay iban': 'model: always',
    });
  });
  test("a gate may be shown the value before another region's model replaces it", () => {
    expect(around({ a: region('iban', 'cents'), b: region('again') })).toMatchObject({
      'pay cents': 'model: not always',
      'pay iban': 'model: always',
    });
  });
  test("an effect may start before another region's gate has passed", () => {
    expect(around({ a: region('iban', 'pay'), b: region('cents') })).toMatchObject({
      'both.a.pay cents': 'model: not always',
      'both.a.pay iban': 'model: always',
    });
  });
  test('an order that only stateIn enforces is left to the samples', () => {
    const waiting = nest({
      wait: { always: { guard: stateIn('#checked'), target: 'pay' } },
      pay: at('pay', 'end'),
      end: final,
    });
    const checking = nest({ cents: at('cents', 'end'), end: { ...final, id: 'checked' } });
    expect(around({ a: waiting, b: checking })['both.a.pay cents']).toBe('model: always?');
  });
});

describe('with children', () => {
  test("a child's gate counts for its parent, unless the child has replaced the value", () => {
    const child = (actors) => inOrder(actors, { input: Payment });
    expect(ibanAfter(child({ cap }))).toBe('model: always');
    expect(ibanAfter(child({ cap: checks(Cents) }))).toBe('model: not always');
    expect(ibanAfter(child({ review: asks(Payment, { editable: ['iban'] }) }))).toMatch(/not always/);
  });
  test("a child's region may replace the value before another region's gate is shown it", () => {
    const child = machine(
      { cap, look: computes(Order, z.object({})), clean: computes(Order, Read) },
      {
        both: parallel(
          {
            a: nest({ clean: at('clean', 'end'), end: final }),
            b: nest({ look: at('look', 'cap'), cap: at('cap', 'end'), end: final }),
          },
          { onDone: 'done' },
        ),
      },
      { input: Payment },
    );
    expect(ibanAfter(child)).toMatch(/not always/);
  });
  test("a fan-out's items are proved as far as their own steps write them", () => {
    const all = fanOut({ each: inOrder({ read, cap: checks(Cents), pay }), max: 3 });
    const states = { all: { invoke: { src: 'all', input: ({ context }) => [context], onDone: 'done' } } };
    expect(table(machine({ all }, states))).toEqual({
      'all/pay order': 'code: not needed?',
      'all/pay cents': 'model: always',
      'all/pay iban': 'model: not always',
    });
  });
});

test('a run that ends badly counts, if it has an output', () => {
  const states = { read: at('read', 'cap'), cap: at('cap', 'pay', 'failed'), pay: at('pay', 'done') };
  const actors = { read, cap, pay: computes(Order, z.object({ receipt: z.string() })) };
  expect(table(machine(actors, states, { output: Cents }))['null cents']).toBe('model: not always');
  expect(
    table(machine(actors, states, { output: Cents.extend({ receipt: z.string() }) }))['null cents'],
  ).toBe('model: always');
});

describe("what goes through a user's function is from samples", () => {
  test('in a setup() machine, every row', () => {
    const keep = (target, pick = (output) => output) => ({
      target,
      actions: assign(({ event }) => pick(event.output)),
    });
    const states = {
      wait: { on: { go: { target: 'read', actions: assign({ memo: ({ event }) => event.note }) } } },
      read: step('read', keep('review')),
      review: step('review', {
        target: 'pay',
        actions: assign({ cents: ({ event }) => event.output.value.cents }),
      }),
      pay: step('pay', 'done'),
      done: final,
    };
    const actors = {
      read,
      review: asks(Cents, { editable: ['cents'] }),
      pay: sends(Payment.extend({ memo: z.string(), fee: z.int() })),
    };
    const plain = createMachine(
      { ...nest(states), context: ({ input }) => ({ ...input, fee: 1 }) },
      { actors },
    );
    expect(
      table(
        workflow({ name: 'm', input: Order, events: { go: z.object({ note: z.string() }) }, machine: plain }),
      ),
    ).toEqual({
      'pay order': 'input: not needed?',
      'pay cents': 'model,person: always?',
      'pay iban': 'model: not always?',
      'pay memo': 'event: not needed?',
      'pay fee': 'code: not needed?',
    });
  });

  test('a gate that is given the value under another name', () => {
    const renaming = {
      invoke: { src: 'cap', input: ({ context }) => ({ account: context.iban }), onDone: 'pay' },
    };
    const actors = { read, cap: checks(z.object({ account: z.string() })), pay };
    expect(
      table(machine(actors, { read: at('read', 'cap'), cap: renaming, pay: at('pay', 'done') })),
    ).toEqual({
      'pay order': 'input: not needed',
      'pay cents': 'model: not always?',
      'pay iban': 'model: always?',
    });
  });

  test("a model's field that is renamed onto a trusted one, or raised in an event", () => {
    const swap = assign({ order: ({ context }) => context.iban });
    const states = (entry) => ({ read: at('read', 'pay'), pay: at('pay', 'done', undefined, { entry }) });
    expect(table(machine({ read, pay }, states(swap)))['pay order']).toBe('model: not always?');
    const actors = { read, pay: sends(z.object({ memo: z.string() })) };
    const raising = {
      entry: raise(({ context }) => ({ type: 'noted', memo: context.iban })),
      on: { noted: 'pay' },
    };
    const events = { noted: z.object({ memo: z.string() }) };
    expect(
      table(machine(actors, { read: at('read', 'raising'), raising, pay: at('pay', 'done') }, { events }))[
        'pay memo'
      ],
    ).toMatch(/model: not always\?/);
  });

  test('two routes that differ only in what was seen are both tried', () => {
    const all = ({ context }) => context;
    const states = {
      read: at('read', 'wait'),
      wait: { on: { check: 'cap', skip: 'slow' } },
      cap: at('cap', 'joined'),
      slow: { on: { skip: 'slower' } },
      slower: { on: { skip: 'joined' } },
      joined: { on: { skip: 'pay' } },
      pay: { invoke: { src: 'pay', input: all, onDone: 'done' } },
    };
    const events = { check: z.object({}), skip: z.object({}) };
    const actors = {
      read: writes(z.object({ ok: z.literal(true) })),
      cap: checks(z.object({ ok: z.boolean() })),
      pay: sends(z.object({ ok: z.boolean() })),
    };
    expect(table(machine(actors, states, { events }))['pay ok']).toBe('model: not always?');
  });

  test('an effect that no sample gets to is not called safe', () => {
    const never = ({ context }) => new Set().has(context.iban);
    const states = {
      read: at('read', [{ guard: never, target: 'pay' }, 'done']),
      pay: { invoke: { src: 'pay', input: ({ context }) => context, onDone: 'done' } },
    };
    expect(table(machine({ read, pay }, states))['pay iban']).toBe('model: not always?');
  });
});

test('on generated charts, the graph agrees with what all paths do', () => {
  const { tally, missed, overstated } = compareOnSeeds(20, 25);
  expect({ missed, overstated }).toEqual({ missed: [], overstated: [] });
  for (const kind of ['always', 'not always', 'not needed', 'lacking'])
    expect(tally[kind], kind).toBeGreaterThan(0);
});
