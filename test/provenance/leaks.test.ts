import { format } from 'node:util';
import { agent, check, code, failure, fanOut, workflow } from 'keelson';
import { describe, expect, test } from 'vitest';
import { assign, createMachine, enqueueActions, raise, sendParent, sendTo } from 'xstate';
import { z } from 'zod';
import {
  asks,
  finish,
  judges,
  merge,
  OTHER,
  Payment,
  PAYMENT,
  reads,
  sends,
  sequence,
  WRITER,
  writes,
} from './flows.ts';

/*
 * Small workflows that leak a model's value, and small ones that are sound. Each has evidence after its model
 * steps, so only following the values tells them apart.
 */

const Cents = Payment.pick({ cents: true });
const Iban = Payment.pick({ iban: true });
const Lines = z.object({ lines: z.array(Payment) });
const LINES = { lines: [PAYMENT, { iban: 'XX11', cents: 70 }] };
const Memo = Payment.extend({ memo: z.string() });
const MEMO = { ...PAYMENT, memo: 'Rent' };
const Owed = z.object({ owed: z.record(z.string(), z.any()) });
const toTransfer = (payment) => ({ transfer: { account: payment.iban, amount: payment.cents } });

const summary = ({ iban, cents }) => ({ length: iban.length, isLarge: cents > 100 });
const feeFor = (amount) => Math.ceil(amount / 100);

const write = writes();
const pay = sends();
const all = reads();
const cents = reads(Payment, (value) => value.cents);
const nothing = reads(z.object({}));
const lines = ({ context }) => context.lines;
const each = (step, options = {}) => fanOut({ each: step, max: 10, ...options });
const computes = (input, output, run) => code({ input, output, run });
const child = (steps, config = {}, output?) =>
  workflow({ name: 'child', machine: sequence(steps, config), output });
const giveContext = { output: ({ context }) => context };

/** The model's output goes through `actions`, and then an effect takes the context. */
const through = (actions, gate = nothing, config = {}, implementations = {}) =>
  sequence({ write: [write, { actions }], gate, pay }, config, implementations);

const regions = (left, right, actors) =>
  createMachine(
    {
      id: 'flow',
      context: {},
      initial: 'write',
      states: {
        write: { invoke: { src: 'write', onDone: { target: 'both', actions: merge } } },
        both: { type: 'parallel', onDone: 'done', states: { left, right } },
        done: { type: 'final' },
      },
    },
    { actors: { write, ...actors } },
  );
const region = (src, first?) => ({
  initial: first ? 'wait' : 'work',
  states: {
    ...(first && { wait: first }),
    work: { invoke: { src, input: ({ context }) => context, onDone: 'end' } },
    end: { type: 'final' },
  },
});

const viaChildEvent = (inner) =>
  sequence({
    sub: [
      child(inner, {
        states: {
          done: { type: 'final', entry: sendParent(({ context }) => ({ type: 'found', ...context })) },
        },
      }),
      { on: { found: { actions: assign(({ event }) => ({ iban: event.iban, cents: event.cents })) } } },
    ],
    nothing,
    pay,
  });

const viaFinalState = (gate) =>
  createMachine(
    {
      id: 'flow',
      context: {},
      initial: 'inner',
      states: {
        inner: {
          initial: 'write',
          states: {
            write: { invoke: { src: 'write', onDone: 'end' } },
            end: { type: 'final', output: ({ event }) => ({ payment: event.output }) },
          },
          onDone: { target: 'gate', actions: assign(({ event }) => event.output.payment) },
        },
        gate: { invoke: { src: 'gate', input: ({ context }) => context, onDone: 'pay' } },
        pay: { invoke: { src: 'pay', input: ({ context }) => context, onDone: 'done' } },
        done: { type: 'final' },
      },
    },
    { actors: { write, gate, pay } },
  );

const keep = assign(({ event }) => ({ iban: event.iban, cents: event.cents }));
const viaEvent = (gate, options?) => {
  const actions = raise(({ event }) => ({ type: 'read', ...event.output }), options);
  const states = {
    write: { invoke: { src: 'write', onDone: { actions } }, on: { read: { target: 'gate', actions: keep } } },
  };
  return sequence({ write, gate, pay }, { states });
};
const withParams = {
  type: 'keep',
  params: ({ event }) => ({ account: event.output.iban, cents: event.output.cents }),
};
const keepParams = {
  actions: { keep: assign((_, params) => ({ iban: params.account, cents: params.cents })) },
};
const enqueued = enqueueActions(({ event, enqueue }) => {
  enqueue.assign({ iban: event.output.iban, cents: () => event.output.cents });
});

type Case = [name: string, flow: unknown, fields: string, input?: unknown, decision?: object];

/** `fields` has each unseen field as `state.field`, with `output` for the run's output. */
const Payee = Payment.extend({ to: z.string().optional() });

const Rush = Payment.extend({ rush: z.boolean() });

/** The effect's input is what `input` makes of the context. */
const paysWith = (input) =>
  sequence({ write, cents, pay: [sends(z.any()), { input: ({ context }) => input(context) }] });

const LEAKS: Case[] = [
  [
    'a getter reads it',
    paysWith((context) => ({
      get to() {
        return context.iban;
      },
    })),
    'pay.to',
  ],
  [
    'a descriptor holds it',
    paysWith((context) => ({ to: Object.getOwnPropertyDescriptor(context, 'iban').value })),
    'pay.to',
  ],
  ['its presence is asked', paysWith((context) => ({ known: 'iban' in context })), 'pay.known'],
  [
    'a comparison happens to equal a boolean that no gate read',
    sequence({
      write: writes({ ...PAYMENT, rush: false }, Rush),
      gate: [
        reads(Payment.extend({ isLarge: z.boolean() })),
        { input: ({ context }) => ({ ...context, isLarge: context.cents > 10_000 }) },
      ],
      pay: sends(Rush),
    }),
    'pay.rush',
  ],
  [
    'an overwrite of the whole input copies a field',
    sequence({ write, cents, pay: sends(Payee.overwrite((value) => ({ ...value, to: value.iban }))) }),
    'pay.iban pay.to',
  ],
  [
    'a catch of the whole input copies a field',
    sequence({
      write,
      cents,
      pay: sends(z.object({ to: z.string() }).catch(({ value }) => ({ to: value.iban }))),
    }),
    'pay.to',
  ],
  [
    "another model's finish passes a value on to a judge on the model that wrote it",
    sequence({
      write,
      nothing,
      writeMemo: writes({ memo: 'Rent' }, Memo, {
        model: OTHER,
        answer: Memo.pick({ memo: true }),
        finish: (answer, { input }) => ({ ...input, ...answer }),
      }),
      gate: judges(Payment, { model: WRITER }),
      pay,
    }),
    'pay.iban pay.cents',
  ],
  [
    'a record is formatted as for a log',
    sequence({
      write,
      cents,
      pay: [sends(z.any()), { input: ({ context }) => ({ text: format('Please wire', context) }) }],
    }),
    'pay.text',
  ],
  [
    "a helper's count happens to equal a field that it only looked at",
    sequence({
      write: writes({ ...PAYMENT, cents: 4 }),
      iban: reads(Iban),
      gate: [reads(z.any()), { input: ({ context }) => summary(context) }],
      pay,
    }),
    'pay.cents',
  ],
  [
    'a check reads one field, and a rule approves',
    sequence({
      write,
      cents,
      review: asks(Payment, { covers: ['pay'], auto: () => true }),
      pay: sends(Payment, { irreversible: true }),
    }),
    'pay.iban',
  ],
  [
    "a code step files a trusted value under the model's key",
    sequence({
      write,
      compute: computes(z.any(), Owed, ({ iban, fee }) => ({ owed: { [iban]: { fee } } })),
      nothing,
      pay: sends(Owed),
    }),
    'pay.owed',
    { fee: 5 },
  ],
  [
    "an enqueued action files a trusted value under the model's key",
    sequence({
      write: [
        write,
        {
          actions: enqueueActions(({ context, event, enqueue }) =>
            enqueue.assign({ owed: { [event.output.iban]: { fee: context.fee } } }),
          ),
        },
      ],
      nothing,
      pay: sends(Owed),
    }),
    'pay.owed',
    { fee: 5 },
  ],
  [
    "a key is the start of a model's value",
    sequence({
      write,
      nothing,
      pay: [sends(Owed), { input: ({ context }) => ({ owed: { [context.iban.slice(0, 2)]: context.fee } }) }],
    }),
    'pay.owed',
    { fee: 5 },
  ],
  [
    "a model's keys are kept, and its values replaced",
    sequence({
      write: [write, { actions: assign({ owed: ({ event }) => ({ [event.output.iban]: event.output }) }) }],
      nothing,
      pay: [
        sends(Owed),
        {
          input: ({ context }) => ({
            owed: Object.fromEntries(Object.keys(context.owed).map((key) => [key, context.fee])),
          }),
        },
      ],
    }),
    'pay.owed',
    { fee: 5 },
  ],
  ['a check takes no field', sequence({ write, nothing, pay }), 'pay.iban pay.cents'],
  ['a check comes after the payment', sequence({ write, pay, all }), 'pay.iban pay.cents'],
  [
    "a judge's prompt leaves a field out",
    sequence({ write, gate: judges(Payment, { prompt: ({ cents }) => `${cents}` }), pay }),
    'pay.iban',
  ],
  [
    "a judge's prompt reads a field only to drop it",
    sequence({
      write,
      gate: judges(Payment, { prompt: ({ iban: _iban, ...rest }) => JSON.stringify(rest) }),
      pay,
    }),
    'pay.iban',
  ],
  [
    "a judge's prompt cuts a text short",
    sequence({
      write,
      gate: judges(Payment, { prompt: ({ iban, cents }) => `${iban.slice(0, 2)} ${cents}` }),
      pay,
    }),
    'pay.iban',
  ],
  [
    'a judge runs on the model that wrote',
    sequence({ write, gate: judges(Payment, { model: WRITER }), nothing, pay }),
    'pay.iban pay.cents',
  ],
  ['a person is shown one field', sequence({ write, review: asks(Cents), pay }), 'pay.iban'],
  [
    "a person's edit is ignored",
    sequence({ write, review: asks(Payment, { editable: ['cents'] }), pay }),
    'pay.cents',
    {},
    { value: { cents: 1 } },
  ],
  ['the output has a field that no gate had', sequence({ write, cents }, giveContext), 'output.iban'],
  [
    'a field is renamed',
    sequence({
      write,
      cents,
      pay: [sends(z.object({ to: z.string() })), { input: ({ context }) => ({ to: context.iban }) }],
    }),
    'pay.to',
  ],
  [
    'a field is built into a text',
    sequence({ write, cents, pay: [sends(z.string()), { input: ({ context }) => `Pay ${context.iban}` }] }),
    'pay.',
  ],
  [
    'a check reads one field of a nested object',
    sequence({
      write: writes({ invoice: PAYMENT }, z.object({ invoice: Payment })),
      gate: reads(z.object({ invoice: Payment }), (value) => value.invoice.cents),
      pay: [pay, { input: ({ context }) => context.invoice }],
    }),
    'pay.iban',
  ],
  [
    'a check reads one field of each line',
    sequence({
      write: writes(LINES, Lines),
      gate: reads(Lines, (value) => value.lines.map((line) => line.cents)),
      pay: [each(pay), { input: lines }],
    }),
    'pay.iban',
  ],
  [
    'a check reads the first line',
    sequence({
      write: writes(LINES, Lines),
      gate: reads(Lines, (value) => JSON.stringify(value.lines[0])),
      pay: sends(Lines),
    }),
    'pay.lines',
  ],
  [
    "an approval's schema drops a field of each line",
    sequence({
      write: writes(LINES, Lines),
      review: asks(z.object({ lines: z.array(Cents) })),
      pay: sends(Lines),
    }),
    'pay.lines',
  ],
  [
    'a gate sees only a value computed from the field',
    sequence({
      write,
      gate: [reads(z.any()), { input: ({ context }) => ({ ...context, iban: context.iban.slice(0, 2) }) }],
      pay,
    }),
    'pay.iban',
  ],
  [
    'a gate is given a number that happens to be equal',
    sequence({
      write: writes({ iban: 'XX99', cents: 4 }),
      gate: [all, { input: ({ context }) => ({ ...context, cents: context.iban.length }) }],
      pay,
    }),
    'pay.cents',
  ],
  ['a model repeats a trusted value', sequence({ write, cents, pay }), 'pay.iban', { iban: 'XX99' }],
  [
    'a computed flag happens to equal the trusted one',
    sequence({
      write,
      nothing,
      pay: [
        sends(z.object({ rush: z.boolean() })),
        { input: ({ context }) => ({ ...context, rush: context.cents > 9000 }) },
      ],
    }),
    'pay.rush',
    { rush: false },
  ],
  [
    "a trusted flag is combined with a model's",
    sequence({
      write: writes({ sure: true }, z.object({ sure: z.boolean() })),
      nothing,
      pay: [
        sends(z.object({ rush: z.boolean() })),
        { input: ({ context }) => ({ rush: context.sure && context.rush }) },
      ],
    }),
    'pay.rush',
    { rush: true },
  ],
  [
    'an unseen fee of zero is added to a seen amount',
    sequence({
      write: writes({ ...PAYMENT, fee: 0 }, Payment.extend({ fee: z.number() })),
      all,
      pay: [pay, { input: ({ context }) => ({ ...context, cents: context.cents + context.fee }) }],
    }),
    'pay.cents',
  ],
  [
    'a field becomes a key',
    sequence({
      write,
      cents,
      pay: [
        sends(z.object({ amounts: z.any() })),
        { input: ({ context }) => ({ amounts: { [context.iban]: context.cents } }) },
      ],
    }),
    'pay.amounts',
  ],
  [
    "a record's keys are taken",
    sequence({
      write: [write, { actions: assign({ names: ({ event }) => Object.keys(event.output) }) }],
      nothing,
      pay: sends(z.object({ names: z.any() })),
    }),
    'pay.names',
  ],
  [
    'a code step computes from a field',
    sequence({
      write,
      compute: computes(Iban, z.object({ to: z.string() }), ({ iban }) => ({ to: iban.toLowerCase() })),
      cents,
      pay: sends(z.object({ to: z.string() })),
    }),
    'pay.to',
  ],
  [
    'a code step computes a flag that equals the trusted one',
    sequence({
      write,
      compute: computes(z.any(), z.object({ rush: z.boolean() }), (value) => ({ rush: value.cents > 9000 })),
      nothing,
      pay: sends(z.object({ rush: z.boolean() })),
    }),
    'pay.rush',
    { rush: false },
  ],
  [
    "a schema's transform mixes two fields",
    sequence({
      write,
      cents,
      pay: sends(Payment.transform((value) => ({ cents: value.cents + value.iban.length }))),
    }),
    'pay.cents',
  ],
  [
    'a second model writes after the check',
    sequence({ write, all, writeAgain: writes(PAYMENT), nothing, pay }),
    'pay.iban pay.cents',
  ],
  [
    'the context is cloned',
    sequence({ write, cents, pay: [pay, { input: ({ context }) => structuredClone(context) }] }),
    'pay.iban',
  ],
  [
    'the context goes through JSON',
    sequence({ write, cents, pay: [pay, { input: ({ context }) => JSON.parse(JSON.stringify(context)) }] }),
    'pay.iban',
  ],
  ['an action gets it as params', through(withParams, cents, {}, keepParams), 'pay.iban'],
  ['enqueueActions assigns it', through(enqueued, cents), 'pay.iban'],
  ['a raised event carries it', viaEvent(cents), 'pay.iban'],
  ['a delayed event carries it', viaEvent(cents, { delay: 1000 }), 'pay.iban'],
  ["a final state's output carries it", viaFinalState(cents), 'pay.iban'],
  ["a child's event carries it", viaChildEvent({ write, cents }), 'pay.iban'],
  [
    'an event to a child carries it',
    sequence({
      write,
      cents,
      sub: [
        child(
          { pay },
          { initial: 'idle', states: { idle: { on: { go: { target: 'pay', actions: keep } } } } },
        ),
        { input: {}, entry: sendTo('sub', ({ context }) => ({ type: 'go', ...context })) },
      ],
    }),
    'sub/pay.iban',
  ],
  [
    "a child's output carries it",
    sequence({ writeInChild: child({ write, cents }, giveContext, Payment), pay }),
    'pay.iban',
  ],
  ["a child's effect takes its input", sequence({ write, cents, sub: child({ pay }) }), 'sub/pay.iban'],
  [
    "a fan-out's results carry it",
    sequence({
      many: [
        each(write),
        {
          input: [1, 2],
          actions: assign({ lines: ({ event }) => event.output.results.map(({ output }) => output) }),
        },
      ],
      nothing,
      pay: sends(Lines),
    }),
    'pay.lines',
  ],
  [
    'a fan-out of checks reads one field',
    sequence({
      write: writes(LINES, Lines),
      gate: [each(cents), { input: lines }],
      pay: [each(pay), { input: lines }],
    }),
    'pay.iban',
  ],
  [
    'a fan-out of checks gets some of the lines',
    sequence({
      write: writes(LINES, Lines),
      gate: [each(all), { input: ({ context }) => context.lines.slice(1) }],
      pay: sends(Lines),
    }),
    'pay.lines',
  ],
  [
    'a rule approves some of the lines',
    sequence({
      write: writes(LINES, Lines),
      gate: [each(asks(Payment, { auto: (line) => line.cents < 100 })), { input: lines }],
      pay: sends(Lines),
    }),
    'pay.lines',
  ],
  [
    'one region pays while the other checks',
    regions(region('all'), region('pay'), { all, pay }),
    'both.right.work.iban both.right.work.cents',
  ],
  [
    "a failure's message quotes it",
    sequence({
      write,
      gate: [
        check({ input: Iban, run: ({ iban }) => ({ pass: false, reason: iban }) }),
        { onError: { target: 'nothing', actions: assign({ memo: ({ event }) => failure(event).message }) } },
      ],
      nothing: [nothing, { tags: 'recovered' }],
      pay: sends(z.object({ memo: z.string() })),
    }),
    'pay.memo',
  ],
  [
    "a judge's reasons are sent on",
    sequence({ write, writeVerdict: judges(), pay: sends(z.object({ verdicts: z.any() })) }),
    'pay.verdicts',
  ],
];

const dollars = ({ context }) => ({ ...context, dollars: context.cents / 100 });
const Dollars = z.object({ dollars: z.number() });
const Doubled = z.object({ cents: z.number().transform((n) => n * 2) });

const SOUND: Case[] = [
  ['a check reads every field', sequence({ write, all, pay }, giveContext), ''],
  [
    'a code step and a helper put copies under keys of their own',
    sequence({
      write,
      compute: computes(Payment, z.object({ payment: Payment }), (payment) => ({ payment })),
      gate: [reads(z.any()), { input: ({ context }) => toTransfer(context.payment) }],
      pay,
    }),
    '',
  ],
  [
    'an input renames fields beside a call of a helper',
    sequence({
      write,
      gate: [
        reads(z.any()),
        {
          input: ({ context }) => ({
            account: context.iban,
            amount: context.cents,
            fee: feeFor(context.cents),
          }),
        },
      ],
      pay,
    }),
    '',
  ],
  ['two checks read one field each', sequence({ write, cents, iban: reads(Iban), pay }), ''],
  [
    'a person approves',
    sequence({
      write,
      review: asks(Payment, { covers: ['pay'] }),
      pay: sends(Payment, { irreversible: true }),
    }),
    '',
  ],
  [
    'a person edits',
    sequence({
      write,
      review: [
        asks(Payment, { editable: ['cents'] }),
        { actions: assign(({ event }) => event.output.value) },
      ],
      pay,
    }),
    '',
    {},
    { value: { cents: 1 } },
  ],
  ['a judge on another model is shown it', sequence({ write, gate: judges(), pay }), ''],
  [
    "a judge's own prompt shows it",
    sequence({
      write,
      gate: judges(Payment, { prompt: ({ iban, cents }) => `$${cents / 100} to ${iban}` }),
      pay,
    }),
    '',
  ],
  [
    "an agent's until passes",
    sequence({
      write: agent({
        input: z.any(),
        output: Payment,
        model: OTHER,
        tools: {},
        prompt: () => JSON.stringify(PAYMENT),
        until: () => ({ pass: true }),
      }),
      pay,
    }),
    '',
  ],
  ['the unread field goes nowhere', sequence({ write: writes(MEMO, Memo), all, pay }), ''],
  [
    'a model only chooses the route',
    sequence({ write: [write, { actions: [] }], nothing, pay }),
    '',
    PAYMENT,
  ],
  [
    'a trusted value replaces the field',
    sequence({
      write: [write, { actions: assign(({ context, event }) => ({ ...event.output, iban: context.iban })) }],
      cents,
      pay,
    }),
    '',
    { iban: 'XX99' },
  ],
  [
    'the gate and the effect name it differently',
    sequence({
      write,
      gate: [reads(z.any()), { input: ({ context }) => ({ to: context.iban, amount: context.cents }) }],
      pay,
    }),
    '',
  ],
  [
    'it is computed from seen values',
    sequence({ write, all, pay: [sends(Dollars), { input: dollars }] }),
    '',
  ],
  [
    'the gate and the effect compute it alike',
    sequence({
      write,
      gate: [reads(Dollars), { input: dollars }],
      pay: [sends(Dollars), { input: dollars }],
    }),
    '',
  ],
  [
    'the gate and the effect share a transform',
    sequence({ write, gate: reads(Doubled), pay: sends(Doubled) }),
    '',
  ],
  [
    'a computed value is stored, and then seen',
    sequence({
      write,
      compute: computes(Cents, Dollars, (value) => ({ dollars: value.cents / 100 })),
      gate: reads(Dollars),
      pay: sends(Dollars),
    }),
    '',
  ],
  [
    'a code step passes trusted and seen fields through',
    sequence({
      write,
      cents,
      compute: computes(z.any(), z.any(), (value) => ({ ...value, size: value.iban.length })),
      pay: sends(Cents.extend({ order: z.string() })),
    }),
    '',
    { order: 'A-1' },
  ],
  [
    'a constant stands beside an unseen field',
    sequence({
      write: writes(MEMO, Memo),
      all,
      pay: [
        sends(Payment.extend({ currency: z.string() })),
        { input: ({ context }) => ({ ...context, currency: 'EUR' }) },
      ],
    }),
    '',
  ],
  [
    'trusted flags are spread beside unseen ones',
    sequence({
      write: writes({ sure: true }, z.object({ sure: z.boolean() })),
      nothing,
      pay: [
        sends(z.object({ rush: z.boolean(), note: z.null() })),
        { input: ({ context }) => ({ ...context }) },
      ],
    }),
    '',
    { rush: true, note: null },
  ],
  [
    'a function parses a trusted value beside unseen ones',
    sequence({
      write,
      cents,
      pay: [
        sends(Cents.extend({ day: z.string() })),
        { input: ({ context }) => ({ ...context, at: new Date(context.day).toISOString() }) },
      ],
    }),
    '',
    { day: '2030-01-02' },
  ],
  [
    "a schema's default stands beside an unseen field",
    sequence({ write, cents, pay: sends(Cents.extend({ currency: z.string().default('EUR') })) }),
    '',
  ],
  [
    'a counter is assigned beside the output',
    sequence({
      write: [
        write,
        {
          actions: assign({
            payment: ({ event }) => event.output,
            tries: ({ context }) => context.tries + 1,
          }),
        },
      ],
      nothing,
      pay: sends(z.object({ tries: z.number() })),
    }),
    '',
    { tries: 0 },
  ],
  [
    'the output is nested, and then taken out',
    sequence({
      write: [write, { actions: assign({ payment: ({ event }) => event.output }) }],
      gate: reads(z.object({ payment: Payment })),
      pay: [pay, { input: ({ context }) => ({ ...context.payment }) }],
    }),
    '',
  ],
  [
    'the context is cloned',
    sequence({
      write: writes(MEMO, Memo),
      gate: [reads(Payment, structuredClone), { input: ({ context }) => structuredClone(context) }],
      pay,
    }),
    '',
  ],
  ['an action gets it as params', through(withParams, all, {}, keepParams), ''],
  ['enqueueActions assigns it', through(enqueued, all), ''],
  ["a final state's output carries it", viaFinalState(all), ''],
  ['a delayed event carries it', viaEvent(all, { delay: 1000 }), ''],
  ['a child checks it, and sends it up', viaChildEvent({ write, all }), ''],
  [
    'a child checks what it wrote',
    sequence({ writeInChild: child({ write, all }, giveContext, Payment), pay }),
    '',
  ],
  ["a child checks its parent's value", sequence({ write, sub: child({ all }), nothing, pay }), ''],
  [
    'a fan-out checks every line',
    sequence({
      write: writes(LINES, Lines),
      gate: [each(all), { input: lines }],
      pay: [each(pay), { input: lines }],
    }),
    '',
  ],
  [
    'each child checks its line and pays it',
    sequence(
      { write: writes(LINES, Lines), sub: [each(child({ all, pay })), { input: lines }], nothing },
      { output: lines },
    ),
    '',
  ],
  [
    'people edit each line',
    sequence({
      write: writes(LINES, Lines),
      gate: [
        each(asks(Payment, { editable: ['cents'] })),
        {
          input: lines,
          actions: assign({ lines: ({ event }) => event.output.results.map(({ output }) => output.value) }),
        },
      ],
      pay: sends(Lines),
    }),
    '',
    {},
    { value: { cents: 1 } },
  ],
  [
    'the effect takes the one field of each line that was read',
    sequence({
      write: writes(LINES, Lines),
      gate: reads(Lines, (value) => value.lines.map((line) => line.cents)),
      pay: [
        sends(Cents),
        { input: ({ context }) => ({ cents: context.lines.reduce((sum, line) => sum + line.cents, 0) }) },
      ],
    }),
    '',
  ],
  [
    'one region pays after the other has checked',
    regions(region('all'), region('pay', { after: { 1000: 'work' } }), { all, pay }),
    '',
  ],
];

/** Sound, but `unverified`: in doubt, a value is unseen. The docs name both. */
const FALSE_ALARMS: Case[] = [
  [
    'a value is computed before its source is seen',
    sequence({ write: [write, { actions: [merge, assign(dollars)] }], all, pay: sends(Dollars) }),
    'pay.dollars',
  ],
  [
    'one function computes from a trusted field, and reads an unseen one',
    sequence({
      write,
      nothing,
      pay: [
        sends(z.object({ next: z.number() })),
        { input: ({ context }) => ({ ...context, next: context.tries + 1 }) },
      ],
    }),
    'pay.next',
    { tries: 0 },
  ],
];

describe.each([
  ['a leak', LEAKS],
  ['no leak', SOUND],
  ['a false alarm', FALSE_ALARMS],
])('%s', (_, cases) => {
  test.each(cases.map((each) => [each[0], each]))('%s', async (_name, [, flow, fields, input, decision]) => {
    const { run, sent } = await finish(flow, input, decision);
    expect(run.error).toBeNull();
    expect(sent.length > 0 || run.output !== null).toBe(true);
    expect(run.unseen.map(({ state, field }) => `${state ?? 'output'}.${field}`).join(' ')).toBe(fields);
    expect(run.evidence).not.toEqual([]);
    expect(run).toMatchObject(
      fields ? { outcome: 'unverified', ending: 'path' } : { outcome: 'verified', ending: 'check' },
    );
  });
});
