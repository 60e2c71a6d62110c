import { approval, chart, effect, llm, StepError, workflow } from 'keelson';
import { backtest, scriptedModel } from 'keelson/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';

const Bill = z.object({ invoice: z.string(), amount: z.number() });
const inTurn = { concurrency: { key: () => 'all', limit: 1 } };
const never = () => new Promise(() => {});
const unchanged = (stored) => stored;

function paying(pay, { input, ...options } = {}) {
  const machine = chart({ input: Bill, actors: { pay } }).createMachine({
    initial: 'paying',
    states: {
      paying: { invoke: { src: 'pay', ...(input && { input }), onDone: 'paid' } },
      paid: { type: 'final' },
    },
  });
  return workflow({ name: 'payable', machine, ...options });
}

describe('an idempotent payment that the bank took, and that failed its run', () => {
  const toCents = ({ state, context }) => ({ state, context: { ...context, amount: context.amount * 100 } });

  test.each([
    ['timed out', never],
    ['lost its connection', () => Promise.reject(new Error('ECONNRESET'))],
  ])('keeps its idempotency key through a migration and a retry: it %s', async (_how, firstReply) => {
    const { open, advance } = cluster();
    const bank = new Map();
    const payable = (version, reply) =>
      paying(
        effect({
          input: Bill,
          output: z.void(),
          idempotent: true,
          retries: 0,
          timeout: '5s',
          run: ({ amount }, { idempotencyKey }) => {
            if (!bank.has(idempotencyKey)) bank.set(idempotencyKey, version === 1 ? amount * 100 : amount);
            return reply();
          },
        }),
        { version, migrate: toCents },
      );
    const old = await open(payable(1, firstReply));
    const { id } = await old.start('payable', { invoice: 'a', amount: 40 });
    await advance('10s');
    expect(await old.get(id)).toMatchObject({ status: 'done', retryable: true });
    old.kill();

    const engine = await open(payable(2, () => {}));
    await engine.retry(id);
    await advance('1s');
    expect([...bank.values()]).toEqual([4000]);
  });

  test('is not retried under a new key after a migration to another state and step', async () => {
    const [{ open, advance }, keys] = [cluster(), []];
    const run = (_bill, { idempotencyKey }) => (keys.push(idempotencyKey), never());
    const pay = effect({ input: Bill, output: z.void(), idempotent: true, retries: 0, timeout: '5s', run });
    const old = await open(paying(pay));
    const { id } = await old.start('payable', { invoice: 'a', amount: 40 });
    await advance('10s');
    old.kill();
    const machine = chart({ input: Bill, actors: { wire: pay } }).createMachine({
      initial: 'wiring',
      states: { wiring: { invoke: { src: 'wire', onDone: 'paid' } }, paid: { type: 'final' } },
    });
    const migrate = ({ context }) => ({ state: 'wiring', context });
    const engine = await open(workflow({ name: 'payable', machine, version: 2, migrate }));
    await expect(engine.retry(id)).rejects.toMatchObject({ code: 'needs_migration' });
    expect(keys).toHaveLength(1);
  });
});

describe('a payment that has not started, when version 2 converts to cents on the way to the effect', () => {
  const inCents = ({ context }) => ({ invoice: context.invoice, amount: context.amount * 100 });
  const Converted = Bill.extend({ amount: z.number().transform((dollars) => dollars * 100) });
  const unsure = () => Promise.reject(new StepError('No answer.', { uncertain: true }));

  async function paidAfter({ once, options, schema = Bill, input }) {
    const [{ open, advance }, cents] = [cluster(), []];
    const pay = (input, run) => effect({ input, output: z.void(), once, run });
    const old = await open(paying(pay(Bill, unsure), options));
    const first = await old.start('payable', { invoice: 'a', amount: 1 });
    await advance('1s');
    const second = await old.start('payable', { invoice: 'a', amount: 40 });
    await advance('1s');
    await old.cancel(first.id);
    expect((await old.get(second.id)).waitingFor).toMatchObject([{ type: 'turn' }]);
    old.kill();

    const inV2 = pay(schema, ({ amount }) => void cents.push(amount));
    const engine = await open(paying(inV2, { ...options, input, version: 2, migrate: unchanged }));
    await advance('1s');
    await engine.settle(first.id, { applied: false });
    await advance('1s');
    return cents;
  }
  const once = ({ invoice }) => invoice;

  test('in its input function, and it is in line for its turn', async () => {
    expect(await paidAfter({ options: inTurn, input: inCents })).toEqual([4000]);
  });
  test('in its input function, and it waits for its once key', async () => {
    expect(await paidAfter({ once, input: inCents })).toEqual([4000]);
  });
  test('in its schema, and it waits for its once key', async () => {
    expect(await paidAfter({ once, schema: Converted })).toEqual([4000]);
  });
});

test('a payment that waits for its once key is not made with an input that a migration has replaced, in whatever field', async () => {
  const [{ open, advance }, paid] = [cluster(), []];
  const Noted = Bill.extend({ memo: z.string() });
  function payable(run, options = {}) {
    const review = approval({ input: Bill, covers: ['pay'] });
    const pay = effect({ input: Noted, output: z.void(), irreversible: true, once: (b) => b.invoice, run });
    const machine = chart({ input: Noted, actors: { review, pay } }).createMachine({
      initial: 'reviewing',
      states: {
        reviewing: { invoke: { src: 'review', onDone: 'paying' } },
        paying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: { type: 'final' },
      },
    });
    return workflow({ name: 'payable', machine, ...options });
  }
  const old = await open(payable(() => Promise.reject(new StepError('No answer.', { uncertain: true }))));
  const ids = [];
  for (const memo of ['first', 'second']) {
    const { id, waitingFor } = await old.start('payable', { invoice: 'a', amount: 40, memo });
    await old.decide(waitingFor[0].id, { decision: 'approve', by: 'ann' });
    await advance('1s');
    ids.push(id);
  }
  await old.cancel(ids[0]);
  old.kill();
  const migrate = ({ state, context }) => ({
    state,
    context: { ...context, memo: context.memo.toUpperCase() },
  });
  const engine = await open(payable(({ amount }) => void paid.push(amount), { version: 2, migrate }));
  await advance('1s');
  await engine.settle(ids[0], { applied: false });
  await advance('1s');
  expect([(await engine.get(ids[1])).error.code, paid]).toEqual(['not_approved', []]);
});

describe("a fork's given output, when the step's output schema changes", () => {
  const Letter = z.object({ text: z.string() });
  const Amount = z.object({ amount: z.number() });
  const model = scriptedModel(() => ({ answer: { amount: 4000 } }));

  function refund(output, paid, options = {}) {
    const actors = {
      read: llm({ input: Letter, output, model: 'claude-haiku-5-5', prompt: ({ text }) => text }),
      review: approval({ input: Amount, covers: ['pay'], auto: ({ amount }) => amount < 100 }),
      pay: effect({
        input: Amount,
        output: z.void(),
        irreversible: true,
        run: (b) => void paid.push(b.amount),
      }),
    };
    const machine = chart({ input: Letter, actors }).createMachine({
      initial: 'reading',
      states: {
        reading: { invoke: { src: 'read', onDone: 'reviewing' } },
        reviewing: { invoke: { src: 'review', onDone: 'paying' } },
        paying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: { type: 'final' },
      },
    });
    return workflow({ name: 'refund', machine, ...options });
  }
  const Positive = z.object({ amount: z.number().positive() });

  test('is not used by a fork in line if the new schema refuses it', async () => {
    const [{ open, advance }, paid] = [cluster(), []];
    const old = await open(refund(Amount, paid, inTurn), { model });
    const source = await old.wait((await old.start('refund', { text: '40.00' })).id);
    const fork = await old.fork(source.id, { at: 'reading', output: { amount: -40 } });
    old.kill();
    const engine = await open(refund(Positive, paid, { ...inTurn, version: 2, migrate: unchanged }), {
      model,
    });
    await engine.cancel(source.id);
    await advance('1s');
    expect([(await engine.get(fork.id)).error.code, paid]).toEqual(['invalid_output', []]);
  });

  test('does not make a backtest say "same" if the new schema refuses it', async () => {
    const { open, advance } = cluster();
    const engine = await open(refund(Amount, []), { model });
    const source = await engine.wait((await engine.start('refund', { text: '40.00' })).id);
    const fork = await engine.fork(source.id, { at: 'reading', output: { amount: -40 } });
    await advance('1s');
    const { changed, undecided } = await backtest({ workflows: [refund(Positive, [])], from: engine });
    expect([...changed, ...undecided].map(({ id }) => id)).toContain(fork.id);
  });
});
