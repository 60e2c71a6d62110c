import fc from 'fast-check';
import { code, effect, fanOut, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';

/* Generated workflows that pay invoices, and deploys after which the same run should go on. */

export const CENTS = 4000;

const payment = fc.record({
  mode: fc.constantFrom('once', 'idempotent', 'retried'),
  inside: fc.constantFrom('', '', '', 'fanOut', 'child', 'fanOut of children'),
});
const region = fc.record({
  before: fc.array(fc.constantFrom('code', 'mail'), { maxLength: 1 }),
  payments: fc.array(payment, { minLength: 1, maxLength: 2 }),
  after: fc.array(fc.constantFrom('code', 'mail'), { maxLength: 1 }),
  leaves: fc.boolean(),
});
/** With `twins`, all payments are the same actor. */
export const shapes = fc.record({
  regions: fc.array(region, { minLength: 1, maxLength: 2 }),
  twins: fc.constantFrom(false, false, true),
});
export const edits = fc.record({
  type: fc.constantFrom(
    'state',
    'parent',
    'actor',
    'both',
    'code',
    'mail',
    'remove',
    'move',
    'cents',
    'bump',
  ),
  region: fc.nat(5),
  at: fc.nat(5),
  to: fc.nat(5),
});

/** A plan is a workflow as data. An invoke's `id` stays the same whatever a deploy calls it. */
export function planOf({ regions, twins }) {
  let count = 0;
  const other = (type) => ({ id: ++count, type, actor: `${type}${count}` });
  const pay = (given) => {
    const { mode, inside } = twins ? { ...regions[0].payments[0], inside: '' } : given;
    const id = ++count;
    const invokes = [{ id: ++count, type: 'pay', mode, actor: 'pay' }];
    const child = inside.includes('child') ? { id: ++count, state: 'paying', invokes } : undefined;
    const invoices = inside.includes('fanOut') ? [`${id}a`, `${id}b`] : [`${id}`];
    return { id, type: 'pay', mode, inside, child, invoices, actor: twins ? 'pay' : `pay${id}` };
  };
  const planned = regions.map(({ before, payments, after, leaves }) => ({
    id: ++count,
    state: 'paying',
    invokes: [...before.map(other), ...payments.map(pay), ...after.map(other)],
    leaves: leaves && payments.length === 1,
  }));
  return { version: 1, unit: 'dollars', parent: 'open', regions: planned, count };
}

export const regionsOf = (plan) =>
  plan.regions.flatMap((each) => [each, ...each.invokes.flatMap(({ child }) => child ?? [])]);
export const invoicesOf = (plan) =>
  plan.regions.flatMap(({ invokes }) => invokes.flatMap(({ invoices }) => invoices ?? []));

export function edited(before, changes) {
  const plan = structuredClone(before);
  for (const { type, region, at, to } of changes) {
    const id = ++plan.count;
    const target = pick(regionsOf(plan), region);
    const { invokes } = target;
    const [payments, others] = [true, false].map((is) =>
      invokes.filter(({ type }) => (type === 'pay') === is),
    );
    const put = (invoke) => invokes.splice(to % (invokes.length + 1), 0, invoke);
    const take = () => invokes.splice(invokes.indexOf(pick(others, at)), 1)[0];
    if (type === 'state' || type === 'both') target.state = `state${id}`;
    if (type === 'actor' || type === 'both') pick(payments, at).actor = `wire${id}`;
    if (type === 'parent') plan.parent = `parent${id}`;
    if (type === 'code' || type === 'mail') put({ id, type, actor: `${type}${id}` });
    if (type === 'remove' && others.length > 0) take();
    if (type === 'move' && others.length > 0) put(take());
    // The docs ask for a new version when the context changes its meaning.
    if (type === 'cents' || type === 'bump') plan.version++;
    if (type === 'cents') plan.unit = 'cents';
  }
  return plan;
}

export const pick = (list, at) => list[at % list.length];

const Bill = z.object({ invoice: z.string(), unit: z.string(), amount: z.number() });
const inUnit = (unit, { invoice }) => ({ invoice, unit, amount: unit === 'cents' ? CENTS : CENTS / 100 });

export function inputOf(plan) {
  const bills = invoicesOf(plan).map((invoice) => [invoice, inUnit(plan.unit, { invoice })]);
  return { bills: Object.fromEntries(bills), receipts: {} };
}

/** `world.pay` and `world.mail` are what the effects do. */
export function build(plan, world, budget) {
  const { version, unit, parent, regions } = plan;
  const convert = (bill) => (bill.unit === unit ? bill : { ...bill, unit, amount: bill.amount * 100 });

  function actorOf({ type, mode, inside, child }) {
    if (type === 'code') return code({ input: z.any(), output: z.any(), run: () => null });
    if (type === 'mail') return effect({ input: z.any(), output: z.any(), timeout: '1m', run: world.mail });
    const idempotent = mode !== 'once';
    const each = child
      ? childOf(child)
      : effect({
          input: Bill,
          output: z.string(),
          idempotent,
          retries: mode === 'retried' ? 1 : 0,
          timeout: '1m',
          run: (bill, { idempotencyKey }) => world.pay(bill, idempotencyKey, idempotent),
        });
    return inside?.includes('fanOut') ? fanOut({ each, max: 2, concurrency: 1 }) : each;
  }
  const actorsOf = (list) =>
    Object.fromEntries(list.flatMap(({ invokes }) => invokes.map((each) => [each.actor, actorOf(each)])));

  function childOf(child) {
    const invoke = child.invokes.map(({ type, actor, id }) => ({
      src: actor,
      input: ({ context }) => (type === 'pay' ? context : id),
    }));
    const machine = setup({ actors: actorsOf([child]) }).createMachine({
      context: ({ input }) => input,
      initial: child.state,
      states: { [child.state]: { invoke, after: { 86_400_000: 'done' } }, done: { type: 'final' } },
    });
    const migrate = ({ context }) => ({ state: child.state, context: convert(context) });
    return workflow({ name: 'child', version, migrate, machine });
  }

  function invokeOf({ id, type, actor, inside, invoices }, leaves) {
    if (type !== 'pay') return { src: actor, input: () => id };
    const bills = ({ context }) => invoices.map((invoice) => context.bills[invoice]);
    const receipts = ({ context, event }) => ({ ...context.receipts, [invoices[0]]: event.output });
    return {
      src: actor,
      input: inside.includes('fanOut') ? bills : (args) => bills(args)[0],
      onDone: { ...(leaves && { target: 'paid' }), ...(!inside && { actions: assign({ receipts }) }) },
    };
  }

  const states = regions.map(({ id, state, invokes, leaves }) => {
    const invoke = invokes.map((each) => invokeOf(each, leaves));
    return [`region${id}`, { initial: state, states: { [state]: { invoke }, ...(leaves && { paid: {} }) } }];
  });
  const machine = setup({ actors: actorsOf(regions) }).createMachine({
    context: ({ input }) => input,
    initial: parent,
    states: {
      [parent]: { type: 'parallel', states: Object.fromEntries(states), on: { CLOSE: 'done' } },
      done: { type: 'final' },
    },
  });
  function migrate({ state, context }) {
    const [stored] = Object.values(state);
    const now = regions.map(({ id, state }) => [
      `region${id}`,
      stored[`region${id}`] === 'paid' ? 'paid' : state,
    ]);
    const bills = Object.entries(context.bills).map(([invoice, bill]) => [invoice, convert(bill)]);
    return {
      state: { [parent]: Object.fromEntries(now) },
      context: { ...context, bills: Object.fromEntries(bills) },
    };
  }
  return workflow({ name: 'payables', version, budget, migrate, machine });
}
