import { describe, expect, test } from 'vitest';
import { assign, createMachine, not, stateIn } from 'xstate';
import { z } from 'zod';
import { prove } from '../../../src/check/prove.ts';
import { createEngine, failedWith, sqlite, workflow } from '../../../src/index.ts';
import { final, nest, parallel, step } from '../charts.ts';
import {
  asks,
  at,
  Cents,
  checks,
  computes,
  findings,
  found,
  inOrder,
  machine,
  Order,
  Payment,
  Read,
  sends,
  writes,
} from './charts.ts';

const [read, cap, pay] = [writes(), checks(), sends()];
const load = async (given) => {
  const workflows = [workflow({ name: 'm', machine: given })];
  await (await createEngine({ workflows, store: sqlite(':memory:') })).close();
};

/** The same states as a setup() machine, which hands the whole context to each step and keeps each output. */
function plain(actors) {
  const names = Object.keys(actors);
  const keep = assign(({ event }) => event.output?.value ?? event.output ?? {});
  const states = names.map((name, index) => [
    name,
    step(name, { target: names[index + 1] ?? 'done', actions: keep }),
  ]);
  const config = { ...nest({ ...Object.fromEntries(states), done: final }), context: ({ input }) => input };
  return workflow({ name: 'm', input: Order, machine: createMachine(config, { actors }) });
}

describe('unseen-value', () => {
  const on = (given) => found('unseen-value', given);

  test('names the field, its model step and the route', () => {
    expect(findings('unseen-value', inOrder({ read, cap: checks(Cents), pay }))).toEqual([
      {
        rule: 'unseen-value',
        severity: 'warning',
        state: 'pay',
        basis: 'graph',
        message: expect.stringContaining('"pay" can get `iban` from the model in "read"'),
        path: ['read: read succeeds → cap', 'cap: cap succeeds → pay'],
      },
    ]);
  });
  test('finds a gate that comes too late, or on another route, and the output', () => {
    expect(on(inOrder({ read, pay, cap }))).toEqual(['warning pay graph']);
    const small = ({ event }) => event.output.cents < 100;
    const states = {
      read: at('read', [{ guard: small, target: 'pay' }, 'cap']),
      cap: at('cap', 'pay'),
      pay: at('pay', 'done'),
    };
    expect(on(machine({ read, cap, pay }, states))).toEqual(['warning pay graph']);
    expect(on(inOrder({ read, cap: checks(Cents) }, { output: Read }))).toEqual(['warning done graph']);
  });
  test('is silent with no gate at all, and about the output of a run that fails', () => {
    expect(on(inOrder({ read, pay }, { output: Read }))).toEqual([]);
    expect(
      on(
        machine(
          { read, cap },
          { read: at('read', 'cap'), cap: at('cap', 'done', 'failed') },
          { output: Read },
        ),
      ),
    ).toEqual([]);
  });
  test('is an error, gate or none, where requireSeen names the field and the graph proves it', async () => {
    const strict = (requireSeen) => sends(Payment, { requireSeen });
    expect(on(inOrder({ read, pay: strict(['iban']) }))).toEqual(['error pay graph']);
    await expect(load(inOrder({ read, pay: strict(true) }))).rejects.toThrow(
      /unseen-value in "pay".*not_seen/,
    );
    await load(inOrder({ read, cap: checks(Cents), pay: strict(['cents']) }));
    expect(on(plain({ read, pay: strict(true) }))).toEqual(['warning pay samples']);
  });
  test('leaves a chart that catches not_seen, and then asks a person', async () => {
    const states = {
      read: at('read', 'pay'),
      pay: at('pay', 'done', { guard: failedWith('not_seen'), target: 'ask' }),
      ask: at('ask', 'pay'),
    };
    const given = machine({ read, ask: asks(), pay: sends(Payment, { requireSeen: true }) }, states);
    expect(on(given)).toEqual([]);
    await load(given);
  });
  test('counts a parent that catches not_seen, and no guard that catches all else', () => {
    const strict = sends(Payment, { requireSeen: true });
    const around = (inner, guard) =>
      on(
        machine(
          { read, ask: asks(), inner },
          {
            read: at('read', 'pay'),
            pay: at('inner', 'done', { guard, target: 'ask' }),
            ask: at('ask', 'pay'),
          },
        ),
      );
    expect(around(inOrder({ strict }, { input: Payment }), failedWith('not_seen'))).toEqual([]);
    expect(around(strict, not(failedWith('not_seen')))).toEqual(['error pay graph']);
  });
  test('goes by samples in a setup() machine', () => {
    expect(on(plain({ read, cap: checks(Cents), pay }))).toEqual(['warning pay samples']);
    expect(on(plain({ read, cap, pay }))).toEqual([]);
  });
});

describe('missing-input', () => {
  const on = (states, options = {}, actors = {}) =>
    found(
      'missing-input',
      machine(
        { read, pay, look: computes(Order, z.object({ n: z.int() })), ...actors },
        { ...states, pay: at('pay', 'done') },
        options,
      ),
    );
  const isRare = (value) => new Set().has(value);

  test('is proved on a route that no sample takes', async () => {
    const states = {
      look: at('look', [{ guard: ({ event }) => isRare(event.output.n), target: 'pay' }, 'read']),
      read: at('read', 'pay'),
    };
    expect(on(states)).toEqual(['error pay graph', 'error pay graph']);
    await expect(load(inOrder({ pay, read }))).rejects.toThrow(/missing-input in "pay": "pay" needs `cents`/);
  });
  const hasRareOrder = ({ context }) => isRare(context.order);
  test.each([
    hasRareOrder,
    (args) => hasRareOrder(args),
    ({ event, ...rest }) => !!event && hasRareOrder(rest),
    not((...args) => !hasRareOrder(...args)),
  ])('is a warning behind a guard that may read the context (%#)', (guard) => {
    const states = {
      route: { always: [{ guard, target: 'pay' }, 'read'] },
      read: at('read', 'pay'),
    };
    expect(on(states)).toEqual(['warning pay graph', 'warning pay graph']);
  });
  test('trusts a guard that names the field, a counter, and visit_limit', () => {
    const Only = { pay: sends(Cents) };
    const guarded = (guard) => ({
      route: { always: [{ guard, target: 'pay' }, 'read'] },
      read: at('read', 'count'),
      count: { entry: assign({ tries: ({ context }) => context.tries + 1 }), always: 'route' },
    });
    const options = { context: z.object({ tries: z.int().default(0) }) };
    expect(
      on(
        guarded(({ context }) => context.cents !== undefined),
        options,
        Only,
      ),
    ).toEqual([]);
    expect(
      on(
        guarded(({ context }) => context.tries > 1),
        options,
        Only,
      ),
    ).toEqual([]);
    const looping = {
      read: at('read', 'cap', { guard: failedWith('visit_limit'), target: 'pay' }),
      cap: at('cap', 'pay', 'read'),
    };
    expect(on(looping, {}, { read: writes(Read, { maxVisits: 2 }), cap })).toEqual([]);
  });
  test('is left to the samples where another region may have written the field', () => {
    const regions = {
      a: nest({ read: at('read', 'end'), end: final }),
      b: nest({ wait: { on: { go: 'send' } }, send: at('pay', 'end'), end: final }),
    };
    const states = { both: parallel(regions, { onDone: 'pay' }) };
    expect(on(states, { events: { go: z.object({}) } })).toEqual(['error both.b.send samples']);
  });
  test.each([
    ['catch', Cents.catch({ cents: 0 })],
    ['preprocess', z.preprocess((value) => ({ cents: value.cents ?? 0 }), Cents)],
  ])('leaves a schema that takes anything: %s', (_, input) =>
    expect(found('missing-input', inOrder({ pay: sends(input), read }))).toEqual([]),
  );
  test('follows regions to their join, and the output', () => {
    const region = (src) => nest({ at: at(src, 'end'), end: final });
    const actors = { cents: writes(Cents), iban: writes(Read.omit({ cents: true })) };
    expect(
      on({ both: parallel({ a: region('cents'), b: region('iban') }, { onDone: 'pay' }) }, {}, actors),
    ).toEqual([]);
    expect(found('missing-input', inOrder({ read: writes(Cents) }, { output: Read }))).toEqual([
      'error done graph',
    ]);
  });
});

describe('stale-check', () => {
  const review = asks(Payment, { covers: ['pay'], editable: ['cents'] });
  const irreversible = sends(Payment, { irreversible: true });

  test.each([inOrder, plain])('finds an amount that is capped, and then edited (%#)', (build) => {
    expect(findings('stale-check', build({ read, cap, review, pay: irreversible }))).toMatchObject([
      {
        severity: 'warning',
        state: 'review',
        message: expect.stringContaining('change `cents` in "review" after "cap" has passed'),
      },
    ]);
    expect(found('stale-check', build({ read, cap, review, again: cap, pay: irreversible }))).toEqual([]);
    expect(found('stale-check', build({ read, cap: checks(Order), review, pay: irreversible }))).toEqual([]);
  });
  test('follows the edit into what code makes of it', () => {
    const Fee = z.object({ fee: z.int() });
    const edit = asks(Payment, { editable: ['cents'] });
    const actors = { read, cap, edit, price: computes(Cents, Fee) };
    expect(found('stale-check', inOrder({ ...actors, send: sends(Fee) }))).toEqual(['warning edit graph']);
    expect(found('stale-check', inOrder({ ...actors, again: checks(Fee), send: sends(Fee) }))).toEqual([]);
  });
  test('finds an edit of what a checked total was computed from', () => {
    const Count = z.object({ count: z.int() });
    const total = computes(Count, Cents);
    const actors = {
      read: writes(Count),
      total,
      cap: checks(Cents),
      edit: asks(Count, { editable: ['count'] }),
      anew: total,
    };
    expect(found('stale-check', inOrder({ ...actors, pay: sends(Cents) }))).toEqual(['warning edit graph']);
    expect(found('stale-check', inOrder({ ...actors, again: checks(Cents), pay: sends(Cents) }))).toEqual([]);
  });
  test('finds a check that runs beside the approval', () => {
    const region = (src) => nest({ at: at(src, 'end'), end: final });
    const states = {
      read: at('read', 'both'),
      both: parallel({ a: region('cap'), b: region('review') }, { onDone: 'pay' }),
      pay: at('pay', 'done'),
    };
    expect(found('stale-check', machine({ read, cap, review, pay: irreversible }, states))).toEqual([
      'warning both.b.at graph',
    ]);
  });
  test('looks into children', () => {
    const child = (actors) => inOrder(actors, { input: Payment, output: Cents });
    const edit = asks(Payment, { editable: ['cents'] });
    expect(found('stale-check', inOrder({ read, vet: child({ cap }), edit, pay }))).toEqual([
      'warning edit graph',
    ]);
    expect(found('stale-check', inOrder({ read, cap, ask: child({ edit }), pay }))).toEqual([
      'warning ask/edit graph',
    ]);
    expect(found('stale-check', inOrder({ read, cap, edit, rest: child({ cap, pay }) }))).toEqual([]);
  });
});

describe('skipped-approval', () => {
  const ask = asks(Order, { covers: ['pay'], expires: '1d' });
  const actors = { ask, pay: sends(Order, { irreversible: true }) };
  const on = (states) => found('skipped-approval', machine(actors, { ...states, pay: at('pay', 'done') }));
  const expired = (target) => ({ guard: failedWith('approval_expired'), target });

  test('finds a way past the second approval', () => {
    expect(on({ first: at('ask', 'second'), second: at('ask', 'pay', expired('pay')) })).toEqual([
      'warning pay graph',
    ]);
  });
  test('leaves escalation, and a second approval that is not always asked', () => {
    expect(on({ first: at('ask', 'pay', expired('boss')), boss: at('ask', 'pay') })).toEqual([]);
    expect(
      on({ first: at('ask', 'second'), second: at('ask', 'pay', expired('boss')), boss: at('ask', 'pay') }),
    ).toEqual([]);
    expect(
      on({
        first: at('ask', [{ guard: ({ context }) => context.order === 'big', target: 'second' }, 'pay']),
        second: at('ask', 'pay'),
      }),
    ).toEqual([]);
  });
});

test('a guard may read the context through its parameters, so its route may be closed', () => {
  const guard = { type: 'isLarge', params: ({ context }) => ({ order: context.order }) };
  const guards = { isLarge: ({ event }, { order }) => event.type === order };
  const states = { route: { always: [{ guard, target: 'pay' }, 'done'] }, pay: at('pay', 'done') };
  expect(found('missing-input', machine({ pay: sends(Cents) }, states, { guards }))).toEqual([
    'warning pay graph',
  ]);
});

describe('no-default-branch', () => {
  const output = z.object({
    kind: z.enum(['a', 'b']),
    n: z.int().min(0),
    score: z.number(),
    ok: z.boolean(),
    list: z.array(z.string()),
    memo: z.string().optional(),
    tip: z.number().optional(),
    fee: z.number().nullable(),
  });
  const look = computes(Order, output);
  const [blocked, LIMIT] = [new Set(['DE00']), 5];
  const warns = (...guards) => {
    const route = { always: guards.map((guard) => ({ guard, target: 'done' })) };
    const named = {
      isOk: ({ context }) => context.ok,
      isOver({ context }, { limit }) {
        return context.n > limit;
      },
    };
    return (
      found('no-default-branch', machine({ look }, { look: at('look', 'route'), route }, { guards: named }))
        .length > 0
    );
  };
  const over = (limit) => ({ type: 'isOver', params: { limit } });

  test.each([
    [({ context }) => !blocked.has(context.order)],
    [({ context }) => context.kind === 'a'],
    [({ context }) => context.score > 5, ({ context }) => context.score < 5],
    [({ context }) => context.score >= 5, ({ context }) => context.score <= 4],
    [({ context }) => context.n > LIMIT, ({ context }) => context.n < LIMIT],
    [({ context }) => context.memo === 'x', ({ context }) => context.memo === undefined],
    [({ context }) => context.ok && context.n > 0, ({ context }) => !context.ok],
    [({ context }) => context.tip > 5, ({ context }) => context.tip <= 5],
    [over(2), not(over(1))],
  ])('warns of gap %#', (...guards) => expect(warns(...guards)).toBe(true));

  test.each([
    [({ context }) => !blocked.has(context.order), ({ context }) => blocked.has(context.order)],
    [({ context }) => context.kind === 'a', ({ context: { kind } }) => 'b' === kind],
    [({ context }) => context.score > 5, (args) => 5 >= args.context.score],
    [({ context }) => context.n >= 5, ({ context }) => context.n <= 4],
    [({ context }) => context.n === 0, ({ context }) => context.n > 0],
    [({ context }) => context.n > LIMIT, ({ context }) => LIMIT >= context.n],
    [({ context }) => context.list.length === 0, ({ context }) => context.list.length > 0],
    [({ context }) => context.ok === true, ({ context }) => context.ok === false],
    [({ context }) => context.ok && context.n > 0, ({ context }) => !context.ok || context.n === 0],
    [({ context }) => context.tip > 5, ({ context }) => !(context.tip > 5)],
    [({ context }) => context.fee > 5, ({ context }) => context.fee <= 5],
    ['isOk', not('isOk')],
    [over(1), not(over(1))],
  ])('accepts whole set %#', (...guards) => expect(warns(...guards)).toBe(false));

  test("reads a step's output for its onDone", () => {
    const branches = (...kinds) => kinds.map((guard) => ({ guard, target: 'done' }));
    const [a, b] = [({ event }) => event.output.kind === 'a', ({ event }) => event.output.kind === 'b'];
    expect(found('no-default-branch', machine({ look }, { look: at('look', branches(a)) }))).toEqual([
      'warning look graph',
    ]);
    expect(found('no-default-branch', machine({ look }, { look: at('look', branches(a, b)) }))).toEqual([]);
  });
  test('leaves an always that waits for an event or another region', () => {
    const until = (guard) => nest({ wait: { always: { guard, target: 'end' } }, end: final });
    const working = nest({ look: at('look', 'end'), end: { ...final, id: 'looked' } });
    const beside = (guard) =>
      found(
        'no-default-branch',
        machine({ look }, { both: parallel({ a: until(guard), b: working }, { onDone: 'done' }) }),
      );
    expect([beside(({ context }) => context.ok), beside(stateIn('#looked'))]).toEqual([[], []]);
    expect(beside(({ context }) => !blocked.has(context.order))).toEqual(['warning both.a.wait graph']);
    const options = { events: { paid: Cents }, root: { on: { paid: { actions: [] } } } };
    expect(
      found(
        'no-default-branch',
        machine(
          {},
          { wait: { always: { guard: ({ context }) => context.cents > 0, target: 'done' } } },
          options,
        ),
      ),
    ).toEqual([]);
  });
});

describe('unused-output', () => {
  const on = (actions, actors = {}) =>
    found(
      'unused-output',
      machine(
        { read, pay: sends(Payment.partial()), ...actors },
        { read: at('read', { target: 'pay', actions }), pay: at('pay', 'done') },
      ),
    );

  test('finds each field that is left behind and read later', () => {
    expect(on(assign({ cents: ({ event }) => event.output.cents }))).toEqual(['warning read graph']);
    expect(on(assign(({ event }) => ({ cents: event.output.cents })))).toEqual(['warning read graph']);
    expect(on(assign({ seen: true }), { read: asks(Order, { editable: ['order'] }) })).toEqual([
      'warning read graph',
    ]);
  });
  test('leaves an assign that may keep all, a field that nothing reads, and a guarded input', () => {
    expect(on(assign(({ event }) => ({ ...event.output })))).toEqual([]);
    expect(on(assign({ cents: 1 }), { pay: sends(Cents) })).toEqual([]);
    expect(on(assign({ cents: 1, iban: '' }), { read: writes(Payment) })).toEqual([]);
  });
});

describe('repeated-transform', () => {
  const dollars = () => z.object({ cents: z.number().transform((amount) => amount * 100) });
  const Dollars = dollars();
  const on = (actors) => found('repeated-transform', inOrder(actors));
  const review = asks(Dollars, { covers: ['pay'], editable: ['cents'] });
  const irreversible = sends(Dollars, { irreversible: true });

  test('finds dollars that would become cents twice', () => {
    const Whole = Cents.transform(({ cents }) => ({ cents: cents * 100 })).pipe(Cents);
    expect([
      on({ read: writes(Dollars), pay: sends(Dollars.partial()) }),
      on({ read: writes(dollars()), pay: sends(dollars()) }),
      on({ read: writes(Whole), pay: sends(Whole) }),
      on({ read: writes(Dollars), tidy: computes(Cents, Cents), pay: sends(Dollars) }),
    ]).toEqual(Array(4).fill(['warning pay graph']));
  });
  test('leaves only the effect that takes an approved value as it is', () => {
    expect(on({ read, review, pay: irreversible })).toEqual([]);
    const price = asks(Dollars, { editable: ['cents'] });
    expect([
      on({ read, price, release: asks(Order, { covers: ['pay'] }), pay: irreversible }),
      on({ read, review, pay: sends(dollars(), { irreversible: true }) }),
    ]).toEqual([['error pay graph'], ['error pay graph']]);
  });
  const after = (first, second) => {
    const [shown, taken] = [z.object({ cents: first }), z.object({ cents: second })];
    const actors = { review: asks(shown, { editable: ['cents'] }), pay: sends(taken) };
    const findings = prove(
      workflow({ name: 'm', machine: inOrder(actors, { input: z.object({ cents: z.any() }) }) }),
    );
    return findings
      .filter(({ rule }) => rule === 'repeated-transform')
      .map(({ severity }) => severity)
      .join();
  };
  const times = (factor) => z.number().transform((amount) => amount * factor);
  const tidy = z.string().transform((text) => text.trim());
  const failing = z.number().transform(async () => Promise.reject(new Error('No rate')));
  test.each([
    ['one conversion in other words', times(100), z.number().transform((d) => 100 * d), 'error'],
    ['one conversion in each element', z.array(times(100)), z.array(times(100)), 'error'],
    ['two conversions', times(100), times(1.19), 'warning'],
    ['a transform of text', tidy, tidy, 'warning'],
    ['a transform that waits, and fails', failing, failing, 'warning'],
    ['rounding', z.number().transform(Math.round), z.number().transform(Math.round), ''],
    ['other parts', z.object({ a: times(2), b: z.int() }), z.object({ a: z.int(), b: times(2) }), ''],
  ])('after an approval, judges %s', (_, first, second, severity) =>
    expect(after(first, second)).toBe(severity),
  );
  test('is an error where it would change what a person confirmed', async () => {
    expect(on({ read, review, cap: checks(Dollars), pay: irreversible })).toEqual(['error cap graph']);
    await expect(load(inOrder({ read, review, second: review, pay: irreversible }))).rejects.toThrow(
      /repeated-transform in "second"/,
    );
  });
});
