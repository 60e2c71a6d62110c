import { expectTypeOf, test } from 'vitest';
import { createMachine, setup } from 'xstate';
import { z } from 'zod';
import {
  type CancelEvent,
  type ChartEvents,
  createEngine,
  defineConfig,
  type Deps,
  type Engine,
  type EventOf,
  type OutsideEvent,
  type Run,
  type RunOf,
  sqlite,
  workflow,
} from 'keelson';
import { createTemporalEngine } from 'keelson/temporal';
import { testRun } from 'keelson/testing';

// test/scenarios/shop.ts declares them in Register.
declare const deps: Deps;
declare const engine: Engine;
declare const received: OutsideEvent;

const events = {
  paid: z.object({ at: z.string().transform((text) => new Date(text)), note: z.string().default('') }),
  withdrawn: z.object({}),
};
const machine = setup({
  types: {} as { events: ChartEvents<typeof events> | CancelEvent | { type: 'raised' } },
}).createMachine({
  on: {
    paid: { actions: ({ event }) => void expectTypeOf(event.at).toEqualTypeOf<Date>() },
    withdrawn: { actions: ({ event }) => void expectTypeOf(event).toEqualTypeOf<{ type: 'withdrawn' }>() },
  },
});
const order = workflow({ name: 'order', machine, events });

test('declared deps cannot be left out where steps will run', async () => {
  const options = { workflows: [order], store: sqlite(':memory:') };
  await createEngine({ ...options, deps });
  await createEngine({ ...options, worker: 'none' });
  // @ts-expect-error Steps would get no deps.
  await createEngine(options);
  // @ts-expect-error Nor here.
  await createEngine({ ...options, worker: 'own' });
  // @ts-expect-error Nor here.
  await createTemporalEngine({ workflows: [order], address: 'localhost:7233' });
  // @ts-expect-error Nor on the command line.
  defineConfig({});
  defineConfig({ deps });
});

test('a scenario takes only the deps that it uses, which may be none', async () => {
  await testRun(order);
  await testRun(order, { deps: { shop: {} } });
  // @ts-expect-error There is no such dependency.
  await testRun(order, { deps: { mailer: {} } });
});

test("a typed run takes only its workflow's events, as their schemas read them", async () => {
  const { id } = await engine.wait((await engine.start(order)).id);
  expectTypeOf(await engine.send(id, { type: 'paid', at: '2030-05-31' })).toEqualTypeOf<
    RunOf<typeof order>
  >();
  await engine.send(id, { type: 'withdrawn' }, { key: 'a' });
  // @ts-expect-error There is no such event.
  await engine.send(id, { type: 'payed', at: '2030-05-31' });
  // @ts-expect-error The schema reads text.
  await engine.send(id, { type: 'paid', at: new Date() });
  // @ts-expect-error Its field is missing.
  await engine.send(id, { type: 'paid' });
  // @ts-expect-error Only the chart itself has this one.
  await engine.send(id, { type: 'raised' });

  const tested = await testRun(order);
  await tested.send({ type: 'paid', at: '2030-05-31' });
  // @ts-expect-error There is no such event.
  await tested.send({ type: 'payed', at: '2030-05-31' });
});

test('without schemas, the events are those of the machine', async () => {
  const unchecked = workflow({ name: 'a', machine });
  expectTypeOf<EventOf<typeof unchecked>['type']>().toEqualTypeOf<'paid' | 'withdrawn' | 'raised'>();
  const untyped = workflow({ name: 'a', machine: createMachine({}) });
  await engine.send((await engine.start(untyped)).id, { type: 'anything', more: 1 });
  const declared = workflow({ name: 'a', machine: createMachine({}), events });
  expectTypeOf<EventOf<typeof declared>['type']>().toEqualTypeOf<'paid' | 'withdrawn'>();
});

test('an id or an event that is known only when the program runs is taken', async () => {
  const run = await engine.start(order);
  expectTypeOf(await engine.send('order:17', { type: 'anything', more: 1 })).toEqualTypeOf<Run>();
  await engine.send(run.id, received);
  await engine.send(run.id, JSON.parse('{}'));
  await engine.send((await engine.start('order')).id, { type: 'anything' });
  expectTypeOf(run).toExtend<Run>();
  // @ts-expect-error An event has a type.
  await engine.send('order:17', { at: 1 });
});

test("a test's deps may hold values of any type", async () => {
  const audit: unknown[] = [];
  await testRun(order, { deps: { audit } });
});
