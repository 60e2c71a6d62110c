import { hc, parseResponse } from 'hono/client';
import { createEngine, type Engine, type Run, type RunOf, sqlite } from 'keelson';
import { fakeClock, pending, scriptedModel, testPaths, testRun } from 'keelson/testing';
import { expect, expectTypeOf, onTestFinished, test } from 'vitest';
import { invoice, order, type Shop, shopApp } from './shop.ts';

async function open() {
  const calls: string[] = [];
  const shop: Shop = {
    pay: (iban, cents) => `receipt ${calls.push(`pay ${iban} ${cents}`)}`,
    note: (what) => void calls.push(what),
  };
  const answer = { iban: 'DE01', due: '2030-05-31T00:00:00Z', lines: [700, 500], total: 2100 };
  const engine = await createEngine({
    workflows: [invoice, order],
    store: sqlite(':memory:'),
    deps: { shop },
    model: scriptedModel([{ answer }]),
    clock: fakeClock(),
  });
  onTestFinished(() => engine.close());
  const app = shopApp(engine);
  const as = (user: string) =>
    hc<typeof app>('http://shop.test', { fetch: app.request, headers: { 'x-user': user } }).flows.v1;
  return { engine, calls, as };
}

const query = { wait: '30' };

testPaths(invoice);
testPaths(order);

test('an invoice is paid once a person has corrected its total', async () => {
  const { engine, calls, as } = await open();
  const approve = async (value: object) => {
    const { items } = await parseResponse(as('ann').approvals.$get());
    const param = { id: items[0]?.id ?? '' };
    return as('ann').approvals[':id'].$post({ param, query, json: { decision: 'approve', value } });
  };
  const { id } = await engine.start(invoice, { text: 'Facture 請求書' });
  expect((await engine.wait(id)).context.invoice?.total).toBe(2100);
  expect(await parseResponse(approve({ total: 1200 }))).toMatchObject({ state: 'reviewing' });

  const refused = await approve({ due: '01/06/2030' });
  expect(!refused.ok && (await refused.json()).detail).toContain('write a day as 2030-05-31');
  await approve({ due: '2030-06-01' });

  const run = await engine.wait(id);
  expect([run.outcome, run.output?.receipt, calls]).toEqual(['verified', 'receipt 1', ['pay DE01 1200']]);
  expect(run.context.invoice?.due).toEqual(new Date('2030-06-01'));
});

test("a webhook pays an order, and its sender sees none of the order's data", async () => {
  const { engine, as } = await open();
  const { id } = await engine.start(order, { id: 'secret' }, { key: '17' });
  const json = { type: 'paid', at: '2030-05-31' };
  const reply = await parseResponse(
    as('provider').runs[':id'].events.$post({ param: { id: 'order:17' }, query, json }),
  );
  expect(reply).toMatchObject({
    outcome: 'unverified',
    withheld: true,
    input: null,
    context: null,
    output: null,
  });
  expect((await engine.get(id)).output?.paidAt.toISOString()).toBe('2030-05-31T00:00:00.000Z');
});

test('a cancel releases the stock, and only a reader is told why', async () => {
  const { engine, calls, as } = await open();
  const { id } = await engine.start(order, { id: 'A' });
  await engine.wait(id);
  const cancel = (user: string) =>
    parseResponse(as(user).runs[':id'].cancel.$post({ param: { id }, query, json: { reason: 'Fraud' } }));
  expect((await cancel('ann')).error?.message).toBe('Cancelled by ann: Fraud');
  expect(JSON.stringify(await cancel('provider'))).not.toContain('Fraud');
  expect(calls).toEqual(['reserve A', 'release A']);
});

test('a payment that comes during the reminder is kept, and abandons nothing', async () => {
  const scenario = await testRun(order, {
    input: { id: 'A' },
    deps: { shop: { note() {} } },
    steps: { remind: pending() },
  });
  expect((await scenario.advance('2d')).state).toBe('open.reminding');
  await scenario.send({ type: 'paid', at: new Date(5) });
  const run = await scenario.finish('remind');
  expect([run.outcome, run.output?.paidAt.getTime()]).toEqual(['unverified', 5]);
});

// test/types compiles this folder too.
export async function types(engine: Engine): Promise<Run> {
  // @ts-expect-error: not the input of an order
  await engine.start(order, { text: '' });
  // @ts-expect-error: nor here
  await testRun(order, { input: { text: '' } });
  expectTypeOf((await engine.get('order:17')).output).toEqualTypeOf<Run['output']>();
  expectTypeOf((await engine.start('order', 1)).context).toEqualTypeOf<Run['context']>();
  for (const each of engine.workflows) await engine.start(each, 'anything');
  const id: RunOf<typeof order>['id'] = 'order:17';
  const run = await engine.get(id);
  expectTypeOf(run.output).toEqualTypeOf<{ readonly paidAt: Date } | null>();
  return run;
}
