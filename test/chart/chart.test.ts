import { describe, expect, test } from 'vitest';
import {
  assign,
  createActor,
  enqueueActions,
  fromPromise,
  setup,
  SimulatedClock,
  toPromise,
  waitFor,
} from 'xstate';
import { z } from 'zod';
import { approval, chart, check, code, effect, fanOut, judge, llm, workflow } from '../../src/index.ts';
import { testRun } from '../../src/testing/index.ts';

const Email = z.object({ order: z.string(), text: z.string() });
const Refund = z.object({ order: z.string(), cents: z.int() });
const email = { order: 'A-1', text: 'Please' };
const done = { type: 'final' };
const stay = { actions: [] };

const writer = (output, options = {}) =>
  llm({ why: 'Prose', input: Email, output, model: 'claude-haiku-5-5', prompt: () => '', ...options });
const giving = (output, value, input = z.object({})) => code({ input, output, run: () => value });
const read = writer(z.object({ cents: z.int() }));
const review = approval({ input: Refund, covers: ['pay'], editable: ['cents'] });
const pay = effect({
  input: Refund,
  output: z.object({ paid: z.int() }),
  irreversible: true,
  run: ({ cents }) => ({ paid: cents }),
});

/** A machine that runs its actors in order. */
function inOrder(actors, options = {}, root = {}) {
  const names = Object.keys(actors);
  const states = names.map((src, index) => [src, { invoke: { src, onDone: names[index + 1] ?? 'done' } }]);
  return chart({ input: Email, actors, ...options }).createMachine({
    initial: names[0],
    states: { ...Object.fromEntries(states), done },
    ...root,
  });
}
const run = (machine, options = {}) =>
  testRun(workflow({ name: 'm', machine }), { input: email, ...options });
const contextAfter = async (...given) => (await run(inOrder(...given))).run.context;

describe('the defaults', () => {
  test('carry a value from a model, past an edit, to an effect and the output', async () => {
    const machine = inOrder({ read, review, pay }, { output: z.object({ paid: z.int() }) });
    const scenario = await run(machine, { steps: { read: { cents: 900 } } });
    expect(scenario.run.context).toEqual({ ...email, cents: 900 });
    expect(await scenario.approve({ value: { cents: 700 } })).toMatchObject({
      outcome: 'verified',
      output: { paid: 700 },
      context: { cents: 700 },
    });
  });

  test('give a step only its own fields, so that a strict schema takes them', async () => {
    const input = z.strictObject({ order: z.string(), memo: z.string().optional() });
    const keys = code({
      input,
      output: z.object({ keys: z.array(z.string()) }),
      run: (given) => ({ keys: Object.keys(given) }),
    });
    expect(await contextAfter({ keys })).toMatchObject({ keys: ['order'] });
  });

  test('read what a pipe takes, and write what it gives', async () => {
    const input = z.object({ text: z.string() }).transform(({ text }) => text.length);
    const output = z
      .number()
      .transform((size) => ({ size }))
      .pipe(z.object({ size: z.int() }));
    expect(await contextAfter({ measure: code({ input, output, run: (size) => size }) })).toMatchObject({
      size: 6,
    });
  });

  test('erase a field that is absent from a later output, as all are from null', async () => {
    const Memo = z.object({ memo: z.string().optional() });
    const first = giving(Memo, { memo: 'old' });
    expect((await contextAfter({ first })).memo).toBe('old');
    expect((await contextAfter({ first, second: giving(Memo, {}) })).memo).toBeUndefined();
    expect((await contextAfter({ first, second: giving(Memo.nullable(), null) })).memo).toBeUndefined();
  });

  test('merge no scalar, list, verdict or result of a fan-out', async () => {
    const all = fanOut({ each: giving(z.object({ n: z.int() }), { n: 1 }), max: 1 });
    const actors = {
      scalar: giving(z.string(), 'text'),
      list: giving(z.array(z.object({ a: z.int() })), [{ a: 1 }]),
      cap: check({ input: Email, run: () => ({ pass: true, reason: 'fine' }) }),
      grade: judge({ input: Email, criteria: ['Fair'], model: 'claude-opus-5-6' }),
    };
    const steps = { grade: { verdicts: [{ pass: true, reason: 'fine' }] } };
    expect((await run(inOrder(actors), { steps })).run).toMatchObject({ state: 'done' });
    expect((await run(inOrder(actors), { steps })).run.context).toEqual(email);
    const machine = chart({ input: Email, actors: { all } }).createMachine({
      initial: 'all',
      states: { all: { invoke: { src: 'all', input: [{}], onDone: 'done' } }, done },
    });
    expect((await run(machine)).run.context).toEqual(email);
  });

  test.each([
    ['an assign', assign({ other: 1 })],
    ['a named assign', 'keep'],
    ['enqueueActions', enqueueActions(({ enqueue }) => enqueue.assign({ other: 1 }))],
  ])('give way to %s', async (_, actions) => {
    const machine = chart({
      input: Email,
      actors: { read },
      actions: { keep: assign({ other: 1 }) },
    }).createMachine({
      initial: 'reading',
      states: { reading: { invoke: { src: 'read', onDone: { target: 'done', actions } } }, done },
    });
    expect((await run(machine, { steps: { read: { cents: 1 } } })).run.context).toEqual({
      ...email,
      other: 1,
    });
  });

  test('come after the guards, and before the other actions', async () => {
    const saw = [];
    const note = ({ context }) => saw.push(context.cents) > 0;
    const machine = chart({ input: Email, actors: { read } }).createMachine({
      initial: 'reading',
      states: {
        reading: { invoke: { src: 'read', onDone: { guard: note, target: 'done', actions: note } } },
        done,
      },
    });
    await run(machine, { steps: { read: { cents: 5 } } });
    expect(saw).toEqual([undefined, 5]);
  });

  test("write a declared event's payload, under a wildcard too", async () => {
    const events = {
      'bank.paid': z.object({ receipt: z.string() }),
      'bank.late': z.object({ days: z.int() }),
      note: z.object({ memo: z.string() }),
    };
    const scenario = await run(
      chart({ input: Email, events }).createMachine({ on: { 'bank.*': stay, note: stay } }),
    );
    await scenario.send({ type: 'bank.paid', receipt: 'R' });
    await scenario.send({ type: 'bank.late', days: 2 });
    expect((await scenario.send({ type: 'note', memo: 'hi' })).context).toEqual({
      ...email,
      receipt: 'R',
      days: 2,
      memo: 'hi',
    });
    await expect(scenario.send({ type: 'bank.paid', receipt: 1 })).rejects.toMatchObject({
      code: 'invalid_input',
    });
  });

  test('leave a forbidden event forbidden', async () => {
    const machine = chart({ input: Email, events: { amend: z.object({ cents: z.int() }) } }).createMachine({
      initial: 'locked',
      on: { amend: stay },
      states: { locked: { on: { amend: {} }, after: { '1h': 'open' } }, open: {} },
    });
    const scenario = await run(machine);
    await expect(scenario.send({ type: 'amend', cents: 9 })).rejects.toMatchObject({
      code: 'event_not_accepted',
    });
    expect(scenario.run.context).toEqual(email);
  });

  test('begin each run with the defaults of `context`', async () => {
    let made = 0;
    const context = z.object({ tries: z.int().default(0), stamp: z.int().default(() => made++) });
    const machine = inOrder({ nothing: giving(z.void(), undefined, z.void()) }, { context });
    const [first, second] = [(await run(machine)).run, (await run(machine)).run];
    expect(first).toMatchObject({ state: 'done', context: { ...email, tries: 0 } });
    expect(second.context.stamp).toBe(first.context.stamp + 1);
  });

  test('keep track of what a model wrote, and of nothing else', async () => {
    const save = effect({ input: Refund, output: z.void(), run: () => {} });
    const { run: ended } = await run(inOrder({ read, save }, { output: Refund }), {
      steps: { read: { cents: 1 } },
    });
    expect(ended.unseen).toEqual([
      { state: 'save', field: 'cents', from: ['read'] },
      { state: null, field: 'cents', from: ['read'] },
    ]);
  });

  test("apply an editable field's transform once", async () => {
    const Dollars = z.object({ order: z.string(), cents: z.number().transform((dollars) => dollars * 100) });
    const actors = {
      read,
      review: approval({ input: Dollars, covers: ['pay'], editable: ['cents'] }),
      pay: effect({
        input: Dollars,
        output: z.object({ paid: z.int() }),
        irreversible: true,
        run: ({ cents }) => ({ paid: cents }),
      }),
    };
    for (const [value, paid] of [
      [undefined, 900],
      [{ cents: 700 }, 700],
    ]) {
      const scenario = await run(inOrder(actors), { steps: { read: { cents: 9 } } });
      expect((await scenario.approve({ value })).context.paid).toBe(paid);
    }
  });
});

describe('the machine', () => {
  test('runs under createActor, durations included', async () => {
    const clock = new SimulatedClock();
    const machine = chart({ input: Email, output: Refund, actors: { read }, delays: { pause: '1h' } })
      .createMachine({
        initial: 'reading',
        states: {
          reading: { invoke: { src: 'read', onDone: 'cooling' } },
          cooling: { after: { '3d': 'pausing' } },
          pausing: { after: { pause: 'done' } },
          done,
        },
      })
      .provide({ actors: { read: fromPromise(async ({ input }) => ({ cents: input.text.length })) } });
    const actor = createActor(machine, { input: email, clock }).start();
    await waitFor(actor, (snapshot) => snapshot.matches('cooling'));
    clock.increment(3 * 86_400_000 - 1);
    expect(actor.getSnapshot().value).toBe('cooling');
    clock.increment(1);
    expect(actor.getSnapshot().value).toBe('pausing');
    clock.increment(3_600_000);
    expect(await toPromise(actor)).toEqual({ order: 'A-1', cents: 6 });
  });

  test('gives its schemas to workflow(), whose own come first', () => {
    const events = { paid: z.object({}), internal: z.object({}) };
    const machine = inOrder({ read }, { output: Refund, events }).provide({});
    expect(workflow({ name: 'm', machine })).toMatchObject({ input: Email, output: Refund, events });
    expect(Object.keys(workflow({ name: 'm', machine, events: { paid: events.paid } }).events)).toEqual([
      'paid',
    ]);
  });

  test('is the child and the parent of setup() machines', async () => {
    const inner = inOrder({ read }, { output: Refund });
    const middle = workflow({
      name: 'middle',
      input: Email,
      output: z.object({ cents: z.int() }),
      machine: setup({ actors: { inner } }).createMachine({
        context: ({ input }) => input,
        output: ({ context }) => context,
        initial: 'inner',
        states: {
          inner: {
            invoke: {
              src: 'inner',
              input: ({ context }) => context,
              onDone: { target: 'done', actions: assign(({ event }) => event.output) },
            },
          },
          done,
        },
      }),
    });
    const { run: ended } = await run(inOrder({ middle }, { output: Refund }), {
      steps: { read: { cents: 4 } },
    });
    expect(ended).toMatchObject({
      output: { order: 'A-1', cents: 4 },
      unseen: [{ field: 'cents', from: ['middle/inner/read'] }],
    });
  });
});

describe('is refused when it is built', () => {
  const Bag = z.record(z.string(), z.string());
  const region = (src, onDone = 'end') => ({
    initial: 'at',
    states: { at: { invoke: { src, onDone } }, end: done },
  });
  const inParallel = (a, b) =>
    chart({ input: Email, actors: { read }, events: { go: z.object({ n: z.int() }) } }).createMachine({
      type: 'parallel',
      states: { a, b },
    });

  test.each([
    [
      'a model that writes a field of the input',
      () => inOrder({ read: writer(Refund) }),
      /the model of "read" would overwrite "order"/,
    ],
    [
      'an event that does',
      () => inOrder({ read }, { events: { moved: Refund } }, { on: { '*': stay } }),
      /the event "moved" would overwrite "order"/,
    ],
    [
      'regions that write one name',
      () => inParallel(region('read'), region('read')),
      /"a.at" and "b.at" run in parallel, and both write "cents"/,
    ],
    [
      "a default beside another region's assign",
      () => inParallel(region('read'), { entry: assign({ cents: 0 }) }),
      /both write "cents"/,
    ],
    [
      'a record as an input',
      () => inOrder({ work: giving(z.void(), undefined, Bag) }),
      /the input of "work" does not list its fields/,
    ],
    [
      'a string as an input',
      () => inOrder({ work: giving(z.void(), undefined, z.string()) }),
      /Give the invoke an `input`/,
    ],
    [
      'a fan-out with no input',
      () => inOrder({ all: fanOut({ each: read, max: 1 }) }),
      /Give the invoke an `input`/,
    ],
    [
      'a record as an output',
      () => inOrder({ work: giving(Bag, {}) }),
      /the output of "work" does not list its fields/,
    ],
    [
      'a loose object as an output',
      () => inOrder({ work: giving(z.looseObject({}), {}) }),
      /its own `assign`/,
    ],
    [
      "a record as the run's input",
      () => inOrder({ read }, { input: Bag }),
      /input does not list its fields/,
    ],
    [
      "a record as the run's output",
      () => inOrder({ read }, { output: Bag }),
      /output does not list its fields/,
    ],
    [
      'a context field with no default',
      () => inOrder({ read }, { context: z.object({ tries: z.int() }) }),
      /\.default\(\).*tries/,
    ],
    [
      'a field of both input and context',
      () => inOrder({ read }, { context: Email.partial() }),
      /"order" is a field of both/,
    ],
    [
      'an unknown actor',
      () => inOrder({ read }, {}, { invoke: { src: 'reed' } }),
      /not in actors. Did you mean read\?/,
    ],
    ['an unknown option', () => chart({ input: Email, types: {} }), /"types" is not an option/],
    [
      'an event that is no object',
      () => chart({ input: Email, events: { go: z.void() } }),
      /give z.object\(\{\}\)/,
    ],
    ['no input', () => chart({}), /input is required/],
    [
      'an event with no schema',
      () => chart({ input: Email, events: { go: {} } }),
      /events.go must be a Zod 4 schema/,
    ],
  ])('%s', (_, build, message) => {
    expect(build).toThrow(
      expect.objectContaining({ code: 'invalid_workflow', message: expect.stringMatching(message) }),
    );
  });

  test('but not code that refines the input, an own assign, or two regions that take one event', () => {
    const own = { target: 'end', actions: assign({ other: 1 }) };
    expect(() => [
      inOrder({ tidy: giving(Email, email) }),
      inParallel(region('read'), region('read', own)),
      inParallel(region('read', own), region('read', own)),
      inParallel({ on: { go: stay } }, { on: { go: stay } }),
    ]).not.toThrow();
  });
});
