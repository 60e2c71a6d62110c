import { approval, chart, code, workflow } from 'keelson';
import { sequence, testRun } from 'keelson/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { casesFromRuns } from '../../src/evaluate/cases/from-runs.ts';
import { labelsIn } from '../../src/evaluate/cases/labels.ts';

const Amount = z.object({ amount: z.number() });

/** A rejection at either desk has the amount read again. */
async function start(amounts, second = Amount) {
  const actors = {
    read: code({ input: z.object({}), output: Amount, maxVisits: 3, run: () => ({ amount: 0 }) }),
    first: approval({ input: Amount, editable: ['amount'] }),
    second: approval({ input: second, editable: ['amount'] }),
  };
  const machine = chart({ input: z.object({}), actors }).createMachine({
    initial: 'reading',
    states: {
      reading: { invoke: { src: 'read', onDone: 'first' } },
      first: { invoke: { src: 'first', onDone: 'second', onError: 'reading' } },
      second: { invoke: { src: 'second', onDone: 'done', onError: 'reading' } },
      done: { type: 'final' },
    },
  });
  const flow = workflow({ name: 'desks', machine });
  const read = sequence(...amounts.map((amount) => ({ amount })));
  const scenario = await testRun(flow, { input: {}, steps: { read } });
  const labels = () => labelsIn(scenario.log, ({ step }) => step === 'read', flow).map((each) => each.labels);
  return { scenario, labels, flow };
}

test('the last correction is the label', async () => {
  const { scenario, labels } = await start([45]);
  await scenario.approve({ value: { amount: 40 } });
  await scenario.approve({ value: { amount: 35 } });
  expect(labels()).toEqual([{ amount: 35 }]);
});

test('a later rejection takes a label away, and the next visit gets its own', async () => {
  const { scenario, labels } = await start([45, 50]);
  await scenario.approve();
  await scenario.reject();
  await scenario.approve();
  expect(labels()).toEqual([{}, { amount: 50 }]);
});

test("a correction in cents is no label for a step's dollars", async () => {
  const { scenario, labels } = await start([0], z.object({ amount: z.number().transform((n) => n * 100) }));
  await scenario.approve();
  await scenario.approve({ value: { amount: 4500 } });
  expect(labels()).toEqual([{}]);
});

test('of two visits with one input, the later is the case', async () => {
  const { scenario, flow } = await start([45, 50]);
  await scenario.approve();
  await scenario.reject();
  await scenario.approve();
  const engine = { runs: async () => ({ items: [scenario.run], next: null }), log: async () => scenario.log };
  const found = [];
  for await (const each of casesFromRuns(flow, 'read').read(engine, {})) found.push(each);
  expect(found).toMatchObject([
    { kind: 'repeated' },
    { kind: 'approved', case: { expected: { amount: 50 } } },
  ]);
});

test('a note names who changed each field, and who only signed', async () => {
  const Claim = Amount.extend({ kind: z.string() });
  const actors = {
    read: code({ input: z.object({}), output: Claim, run: () => ({ amount: 45, kind: 'meal' }) }),
    review: approval({ input: Claim, editable: ['amount', 'kind'], count: 2 }),
  };
  const machine = chart({ input: z.object({}), actors }).createMachine({
    initial: 'reading',
    states: {
      reading: { invoke: { src: 'read', onDone: 'reviewing' } },
      reviewing: { invoke: { src: 'review', onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  const flow = workflow({ name: 'claims', machine });
  const scenario = await testRun(flow, { input: {} });
  await scenario.approve({ by: 'ann', value: { kind: 'travel' } });
  await scenario.approve({ by: 'bob', value: { amount: 40 } });
  await scenario.approve({ by: 'cy' });
  const engine = { runs: async () => ({ items: [scenario.run], next: null }), log: async () => scenario.log };
  const { value } = await casesFromRuns(flow, 'read').read(engine, {}).next();
  expect(value.case.note).toBe('Corrected by bob: amount. Corrected by ann: kind. Approved by cy');
});
