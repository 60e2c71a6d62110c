import { check, code, createEngine, failedWith, fanOut, sqlite, workflow } from 'keelson';
import { describe, expect, onTestFinished, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { chain, drive, modelStep } from '../support/kernel.ts';
import { asks, finish, judges, Payment, PAYMENT, reads, sends, sequence, start, writes } from './flows.ts';

const write = writes();
const failing = check({ input: z.any(), run: () => ({ pass: false, reason: 'No such account' }) });
const passing = reads(z.any());
const pay = sends(Payment, { irreversible: true });
const review = (options = {}, input = Payment) => asks(input, { covers: ['pay'], ...options });
const keepApproved = { actions: assign(({ event }) => event.output.value) };

describe('a failed check', () => {
  test('is not cleared by another check, even on equal input', async () => {
    let calls = 0;
    const twice = check({ input: z.any(), run: () => ({ pass: ++calls > 1 }) });
    const states = { again: { invoke: { src: 'account', input: ({ context }) => context, onDone: 'done' } } };
    const { run } = await finish(sequence({ account: [twice, { onError: 'again' }] }, { states }));
    expect(run).toMatchObject({ outcome: 'partial', failures: [{ state: 'account', cleared: false }] });
  });

  test('is cleared when the same gate passes on another value', async () => {
    const account = check({ input: z.any(), run: ({ tries }) => ({ pass: tries > 0 }) });
    const onError = { target: 'account', reenter: true, actions: assign({ tries: 1 }) };
    const { run } = await finish(sequence({ account: [account, { onError }] }), { tries: 0 });
    expect(run).toMatchObject({ outcome: 'verified', failures: [{ cleared: true }] });
  });

  test('is listed to a person, whose approval clears it', async () => {
    const flow = drive(sequence({ account: [failing, { onError: 'ask' }], ask: asks(z.any()) }));
    const { opened } = await flow.finish();
    const failure = { code: 'check_failed', message: 'No such account', state: 'account', step: 'account' };
    expect(opened).toEqual([expect.objectContaining({ failures: [{ ...failure, cleared: false }] })]);
    flow.approve();
    expect(flow.run).toMatchObject({ outcome: 'verified', failures: [{ cleared: true }] });
  });

  test('is not cleared by an approval that was asked before it failed', async () => {
    const states = { a: chain(['ask']), b: chain(['account'], { account: { onError: 'done' } }) };
    const config = { type: 'parallel', initial: undefined, states: { ...states, done: { type: 'final' } } };
    const flow = drive(sequence({}, config, { actors: { ask: asks(z.any()), account: failing } }));
    await flow.finish('account');
    flow.approve();
    expect(flow.run).toMatchObject({ outcome: 'partial', failures: [{ cleared: false }] });
  });

  test('is not cleared by a rule that approves', async () => {
    const auto = asks(z.any(), { auto: () => true });
    const { run } = await finish(sequence({ account: [failing, { onError: 'auto' }], auto, passing }));
    expect(run.outcome).toBe('partial');
  });

  test("of one item is neither listed to another item's approver, nor cleared by them", async () => {
    const account = check({ input: z.any(), run: ({ n }) => ({ pass: n > 0 }) });
    const each = sequence({ account: [account, { onError: 'done' }], ask: asks(z.any()) });
    const all = fanOut({ each, max: 2, concurrency: 1 });
    const flow = drive(sequence({ all: [all, { input: [{ n: 0 }, { n: 1 }] }] }));
    await flow.finish();
    expect((await flow.finish()).opened).toMatchObject([{ item: [1], failures: [] }]);
    flow.approve();
    expect(flow.run.outcome).toBe('partial');
  });
});

describe('an item that failed', () => {
  const flaky = () => {
    let calls = 0;
    const run = () => {
      if (++calls === 1) throw new Error('The bank is down');
    };
    return sends(Payment, { run });
  };
  const twice = { input: [PAYMENT, PAYMENT] };
  const all = (each) => fanOut({ each, max: 2, tolerate: 1, concurrency: 1 });

  test.each([
    ['a step', flaky],
    ['a child', () => sequence({ pay: flaky() })],
    ['a child that catches it', () => sequence({ pay: [flaky(), { onError: 'done' }] })],
  ])('is not cleared by an equal item beside it, in %s', async (_, each) => {
    const { run } = await finish(sequence({ passing, all: [all(each()), twice] }));
    expect(run).toMatchObject({ outcome: 'partial', failures: [{ item: [0], cleared: false }] });
  });

  test('is cleared when a later round does it, at whatever index', async () => {
    const input = [{ ...PAYMENT, cents: 1 }, PAYMENT];
    const states = { again: { invoke: { src: 'all', input, onDone: 'done' } } };
    const flow = sequence({ passing, all: [all(flaky()), { input: [PAYMENT] }], again: passing }, { states });
    expect((await finish(flow)).run).toMatchObject({ outcome: 'verified', failures: [{ cleared: true }] });
  });
});

describe('a rejection', () => {
  test.each([
    ['a check', passing],
    ['another approval that lists it', asks(z.any())],
  ])('is not cleared by %s', async (_, later) => {
    const flow = await start(sequence({ first: [asks(z.any()), { onError: 'later' }], later }));
    await flow.reject();
    if (flow.run.status !== 'done') await flow.approve();
    expect(flow.run).toMatchObject({
      outcome: 'partial',
      failures: [{ code: 'approval_rejected', cleared: false }],
    });
  });

  test.each([
    ['a person', false, 'verified'],
    ['its rule', true, 'partial'],
  ])('when the same approval is then given by %s', async (_, byRule, outcome) => {
    let asked = 0;
    const ask = asks(z.any(), { auto: () => ++asked > 1 && byRule });
    const flow = await start(
      sequence({ ask: [ask, { onError: { target: 'ask', reenter: true } }], passing }),
    );
    await flow.reject();
    if (!byRule) await flow.approve();
    expect(flow.run.outcome).toBe(outcome);
  });
});

describe('two approvals of one payment', () => {
  const both = (second, options = {}, more = {}) =>
    start(
      sequence({
        first: review(),
        second: [review(options), second],
        ...more,
        pay: [pay, { onError: 'done' }],
      }),
      PAYMENT,
    );

  test('do not pay if the second is rejected', async () => {
    const flow = await both({ onError: 'pay' });
    await flow.approve();
    await flow.reject();
    expect(flow.sent).toEqual([]);
    expect(flow.run.failures.map(({ code }) => code)).toEqual(['approval_rejected', 'not_approved']);
  });

  test.each([
    ['a timer', { after: { '1d': 'pay' } }, {}, 'approval_skipped'],
    ['its expiry', { onError: 'pay' }, { expires: '1d' }, 'approval_expired'],
  ])('are partial if %s goes on without the second', async (_, second, options, code) => {
    const flow = await both(second, options);
    await flow.approve();
    expect(await flow.advance()).toMatchObject({ outcome: 'partial', failures: [{ code, state: 'second' }] });
  });

  test.each([
    ['a timer', { after: { '1d': 'third' } }, {}],
    ['an expiry', { onError: 'third' }, { expires: '1d' }],
  ])('are clean if %s escalates to a person who approves', async (_, second, options) => {
    const flow = await both(second, options, { third: review() });
    await flow.approve();
    await flow.advance();
    expect((await flow.approve()).outcome).toBe('verified');
  });

  test('list no failure if the first is passed over before any is given', async () => {
    const flow = await start(
      sequence({ first: [review(), { after: { '1d': 'second' } }], second: review(), pay }),
      PAYMENT,
    );
    await flow.advance();
    expect(await flow.approve()).toMatchObject({ outcome: 'verified', failures: [] });
  });

  test.each([
    ['keeps the value that the second replaced', {}, []],
    ['takes the edit', keepApproved, [{ ...PAYMENT, cents: 1 }]],
  ])('when the chart %s', async (_, second, sent) => {
    const flow = await both(second, { editable: ['cents'] });
    await flow.approve();
    await flow.approve({ value: { cents: 1 } });
    expect(flow.sent).toEqual(sent);
  });

  const cut = { value: { cents: 1 } };
  const editing = review({ editable: ['cents'] });
  const REPLACED = /a person replaced this value|cents differs/;

  test('do not pay the replaced value after the edited one', async () => {
    const states = { again: { invoke: { src: 'pay', input: PAYMENT, onDone: 'done' } } };
    const steps = { first: review(), second: [editing, keepApproved], pay, again: pay };
    const flow = await start(sequence(steps, { states }), PAYMENT);
    await flow.approve();
    expect((await flow.approve(cut)).error.message).toContain('a person replaced this value');
    expect(flow.sent).toEqual([{ ...PAYMENT, cents: 1 }]);
  });

  test('do not pay a value that a person replaced in a child', async () => {
    const flow = await start(sequence({ first: review(), child: sequence({ editing }), pay }), PAYMENT);
    await flow.approve();
    expect((await flow.approve(cut)).error.message).toMatch(REPLACED);
    expect(flow.sent).toEqual([]);
  });

  test('do not let a rule approve the value that a person replaced', async () => {
    const flow = await start(sequence({ editing, rule: review({ auto: () => true }), pay }), PAYMENT);
    expect((await flow.approve(cut)).error.message).toMatch(REPLACED);
    expect(flow.sent).toEqual([]);
  });

  test('do not pay the replaced amount after a third has approved the account', async () => {
    const amount = review({ editable: ['cents'] }, Payment.pick({ cents: true }));
    const account = review({}, Payment.pick({ iban: true }));
    const flow = await start(sequence({ first: review(), amount, account, pay }), PAYMENT);
    await flow.approve();
    await flow.approve(cut);
    expect((await flow.approve()).error.message).toMatch(REPLACED);
  });

  test('are about one payment if they differ only in a field that the effect lacks', async () => {
    const Request = Payment.extend({ role: z.string() });
    const ask = (role) => [review({ editable: ['cents'] }, Request), { input: { ...PAYMENT, role } }];
    const flow = await start(sequence({ first: ask('clerk'), second: ask('owner'), pay }), PAYMENT);
    await flow.approve();
    expect((await flow.approve(cut)).error.message).toMatch(REPLACED);
  });

  test('are two payments if one state asks both, though they are equal and the second is edited', async () => {
    const ask = { src: 'editing', input: PAYMENT, onDone: 'wait' };
    const states = { editing: { invoke: ask }, wait: { on: { again: 'editing', go: 'pay' } } };
    const flow = await start(sequence({ editing, pay }, { states }), PAYMENT);
    await flow.approve();
    await flow.send({ type: 'again' });
    await flow.approve(cut);
    await flow.send({ type: 'go' });
    expect(flow.sent).toEqual([PAYMENT]);
  });

  test('let a later person put back the value that the first replaced', async () => {
    const steps = { first: [editing, keepApproved], second: [editing, keepApproved], pay };
    const flow = await start(sequence(steps), PAYMENT);
    await flow.approve(cut);
    await flow.approve({ value: { cents: PAYMENT.cents } });
    expect(flow.sent).toEqual([PAYMENT]);
  });

  /** Each region asks about its own input, and then the chart pays the context. */
  const inRegions = (inputs) => {
    const region = (input, onError?) => ({
      initial: 'ask',
      states: {
        ask: {
          invoke: { src: 'editing', input, onDone: { target: 'end', ...keepApproved }, onError },
        },
        end: { type: 'final' },
      },
    });
    const both = {
      type: 'parallel',
      onDone: 'pay',
      states: { a: region(inputs[0]), b: region(inputs[1], 'end') },
    };
    return start(sequence({ both: pay, pay }, { states: { both } }, { actors: { editing } }));
  };

  test('in parallel regions do not pay what one approved after the other had cut it', async () => {
    const flow = await inRegions([PAYMENT, PAYMENT]);
    await flow.approve({ at: 'both.a.ask', ...cut });
    expect((await flow.approve()).error.message).toMatch(REPLACED);
    expect(flow.sent).toEqual([]);
  });

  test.each([
    ['the same payment', PAYMENT, undefined, []],
    ['the same payment, which the first edited', PAYMENT, cut, []],
    ['a payment of its own', { iban: 'XX11', cents: 7 }, undefined, [PAYMENT]],
  ])('in parallel regions, when one rejects %s', async (_, other, edit, sent) => {
    const flow = await inRegions([PAYMENT, other]);
    await flow.approve({ at: 'both.a.ask', ...edit });
    await flow.reject();
    expect(flow.sent).toEqual(sent);
  });

  const Account = Payment.pick({ iban: true });
  const Amount = Payment.pick({ cents: true });

  test.each([
    ['the account', Account, undefined],
    ['all', Payment, undefined],
    ['all, and the second edits', Payment, { cents: 1 }],
  ])('each bind their own fields, if the first is shown %s', async (_, shown, value) => {
    const paid = async (change) => {
      const flow = await start(
        sequence({
          first: review({}, shown),
          second: [review({ editable: ['cents'] }, Amount), keepApproved],
          pay: [pay, { input: ({ context }) => ({ ...context, ...change }) }],
        }),
        PAYMENT,
      );
      await flow.approve();
      await flow.approve({ value });
      return flow.run.error?.message ?? flow.sent;
    };
    expect(await paid({})).toEqual([{ ...PAYMENT, ...value }]);
    expect(await paid({ iban: 'XX11' })).toContain('iban differs');
  });

  test.each([
    [{ cents: 1 }, [{ ...PAYMENT, cents: 1 }]],
    [{ cents: 1, iban: 'XX11' }, []],
  ])('bind the account when %j changes and only the amount is asked again', async (change, sent) => {
    const flow = sequence({ first: review(), second: [review({}, Amount), { entry: assign(change) }], pay });
    expect((await finish(flow, PAYMENT)).sent).toEqual(sent);
  });

  test('that share out the fields leave nothing behind to bind the next payment', async () => {
    const other = { input: { ...PAYMENT, iban: 'XX11' } };
    const steps = { first: review({}, Account), second: review({}, Amount), pay, third: review({}, Amount) };
    const flow = sequence(steps, {
      states: {
        third: { invoke: { src: 'third', ...other, onDone: 'again' } },
        again: { invoke: { src: 'pay', ...other, onDone: 'done' } },
      },
    });
    expect((await finish(flow, PAYMENT)).sent).toEqual([PAYMENT, other.input]);
  });

  test.each(['pay', 'child'])("do not pay if a child rejects its parent's approval of %s", async (covers) => {
    const child = sequence({ second: [review(), { onError: 'pay' }], pay });
    const flow = await start(sequence({ first: review({ covers: [covers] }), child }), PAYMENT);
    await flow.approve();
    expect((await flow.reject()).error.code).toBe('not_approved');
    expect(flow.sent).toEqual([]);
  });

  const lines = [PAYMENT, PAYMENT, { iban: 'XX11', cents: 1 }];
  const payAll = [fanOut({ each: pay, max: 9, tolerate: 9 }), { input: lines }];
  const reviewEach = (input) => [fanOut({ each: review(), max: 9, tolerate: 9 }), { input }];

  test("lose only an item's own grant when it is rejected", async () => {
    const flow = await start(sequence({ first: reviewEach(lines), pay: payAll }));
    await flow.approve({ at: 'first[0]' });
    await flow.approve({ at: 'first[2]' });
    await flow.reject({ at: 'first[1]' });
    expect(flow.sent).toEqual([PAYMENT, lines[2]]);
  });

  test('keep an item that equals one that was edited', async () => {
    const first = [fanOut({ each: review({ editable: ['cents'] }), max: 2 }), { input: [PAYMENT, PAYMENT] }];
    const input = [PAYMENT, { ...PAYMENT, cents: 1 }];
    const flow = await start(sequence({ first, pay: [payAll[0], { input }] }));
    await flow.approve({ at: 'first[0]' });
    await flow.approve({ at: 'first[1]', value: { cents: 1 } });
    expect(flow.sent).toEqual(input);
  });

  test('each bind their own fields in a list', async () => {
    const shown = (schema) => [review({}, z.array(schema)), { input: lines }];
    const input = [PAYMENT, { ...PAYMENT, iban: 'XX00' }, lines[2]];
    const flow = sequence({ first: shown(Account), second: shown(Amount), pay: [payAll[0], { input }] });
    expect((await finish(flow)).sent).toEqual([PAYMENT, lines[2]]);
  });

  test.each([
    ['one by one', reviewEach(lines)],
    ['as a list', [review({}, z.array(Payment)), { input: lines }]],
  ])('lose the line that a second review rejects, if they were approved %s', async (_, first) => {
    const flow = await start(sequence({ first, second: reviewEach([lines[2]]), pay: payAll }));
    while (flow.run.state === 'first') await flow.approve({ at: 'first' });
    await flow.reject();
    expect(flow.sent).toEqual([PAYMENT, PAYMENT]);
  });
});

describe('an approved value', () => {
  const Mail = z.object({ to: z.string(), bcc: z.string().optional() });
  const mail = (shown, taken, change) =>
    sequence({
      review: [review({}, shown), { actions: assign(change) }],
      pay: sends(taken, { irreversible: true }),
    });

  test.each([
    ['added', Mail, Mail, { to: 'a' }, { bcc: 'x' }],
    ['removed', Mail, Mail, { to: 'a', bcc: 'x' }, { bcc: undefined }],
    ['added to a record', z.record(z.string(), z.string()), Mail, { to: 'a' }, { bcc: 'x' }],
    ['added to a union', z.union([Mail, Payment]), Mail, { to: 'a' }, { bcc: 'x' }],
    [
      "filled in by the effect's default",
      Mail,
      Mail.extend({ bcc: z.string().default('x') }),
      { to: 'a' },
      {},
    ],
  ])('does not allow an effect with a field %s', async (_, shown, taken, input, change) => {
    const { run, sent } = await finish(mail(shown, taken, change), input);
    expect(sent).toEqual([]);
    expect(run.error).toMatchObject({
      code: 'not_approved',
      message: expect.stringContaining('bcc differs'),
    });
  });

  test.each([
    ['the approval', Mail.omit({ bcc: true }), Mail],
    ['the effect', Mail, Mail.omit({ bcc: true })],
  ])('leaves free a field that %s does not have', async (_, shown, taken) => {
    expect((await finish(mail(shown, taken, {}), { to: 'a', bcc: 'x' })).sent).toHaveLength(1);
  });

  test('binds an absent field in each element of a list', async () => {
    const all = [
      fanOut({ each: sends(Mail, { irreversible: true }), max: 1 }),
      { input: [{ to: 'a', bcc: 'x' }] },
    ];
    const { run } = await finish(
      sequence({ review: [review({}, z.array(Mail)), { input: [{ to: 'a' }] }], pay: all }),
    );
    expect(run.error.message).toContain('bcc differs');
  });
});

describe('a schema that makes new schemas without end', () => {
  test('can be approved and paid', async () => {
    const tree = () => z.object({ parts: z.lazy(() => z.array(tree())) });
    const Tree = tree();
    const flow = sequence({ review: review({}, Tree), pay: sends(Tree, { irreversible: true }) });
    expect((await finish(flow, { parts: [] })).sent).toEqual([{ parts: [] }]);
  });

  test("can be the output of a step that is given a model's value", async () => {
    const chained = () =>
      z.looseObject({
        get next() {
          return chained().optional();
        },
      });
    const compute = code({ input: Payment, output: chained(), run: ({ iban }) => ({ [iban]: { fee: 1 } }) });
    const { run } = await finish(sequence({ write, compute, computeAgain: compute, pay: sends(z.any()) }));
    expect(run.error).toBeNull();
    expect(run.unseen.map(({ field }) => field)).toContain(PAYMENT.iban);
  });
});

describe('a Date', () => {
  const Due = z.object({ due: z.date() });
  const fifteenth = () => new Date('2030-01-15');
  const earlier = ({ due }) => due.setUTCDate(8);

  test('that a step changes is its own copy', async () => {
    const shift = code({ input: Due, output: z.number(), run: earlier });
    const flow = sequence({ review: review({}, Due), shift, pay: sends(Due, { irreversible: true }) });
    const test = await start(flow, { due: fifteenth() });
    expect(await test.approve()).toMatchObject({ outcome: 'verified', context: { due: fifteenth() } });
    expect(test.sent).toEqual([{ due: fifteenth() }]);
  });

  const changing = (config?) =>
    sequence(
      { review: [review({}, Due), { actions: assign({ at: ({ context }) => earlier(context) }) }] },
      config,
    );

  test.each([false, true])('cannot be changed by the chart (restarted: %s)', async (restart) => {
    const flow = await start(changing(), { due: fifteenth() });
    if (restart) await flow.restart();
    expect(await flow.approve()).toMatchObject({
      context: { due: fifteenth() },
      error: { code: 'chart_error', message: expect.stringContaining('Change a copy') },
    });
  });

  test('in a static context stays the same for later runs', async () => {
    const flow = workflow({ name: 'static', machine: changing({ context: { due: fifteenth() } }) });
    await finish(flow);
    expect((await start(flow)).run.context).toEqual({ due: fifteenth() });
  });

  test('cannot be changed by a reader of the run', async () => {
    const { run } = await start(changing(), { due: fifteenth() });
    expect(() => earlier(run.context)).toThrow('Change a copy');
    expect(run.context.due).toStrictEqual(fifteenth());
  });
});

describe('an edit to a field with a transform', () => {
  const times100 = z
    .number()
    .positive()
    .transform((dollars) => dollars * 100);
  const Plain = z.object({ amount: z.number() });
  const editing = (amount, taken?, input: unknown = 50) => {
    const shown = z.object({ amount });
    const steps = {
      review: [review({ editable: ['amount'] }, shown), keepApproved],
      pay: sends(taken ?? shown, { irreversible: true }),
    };
    return start(sequence(steps), { amount: input });
  };

  test.each([
    ['the effect takes a plain number', times100, Plain, 50, 4000],
    ['the effect has the same schema', times100, undefined, 50, 4000],
    ['the shown value is 0', z.number().transform((n) => n * 100), Plain, 0, 4000],
    ['it makes a number of text', z.string().transform((text) => Number(text) * 100), Plain, '50', '4000'],
    ['it is an overwrite', z.number().overwrite((n) => n * 100), Plain, 50, 4000],
    [
      'its bound is in other units',
      z
        .number()
        .max(100)
        .transform((n) => n * 100)
        .pipe(z.int().max(10_000)),
      undefined,
      50,
      4000,
    ],
  ])('is paid as confirmed when %s', async (_, amount, taken, input, edit) => {
    const flow = await editing(amount, taken, input);
    expect((await flow.approve({ value: { amount: edit } })).outcome).toBe('verified');
    expect(flow.sent).toEqual([{ amount: 4000 }]);
  });

  const Priced = z.object({ id: z.string(), amount: times100 });

  const approves = [review({}, Priced), keepApproved];
  const pays = sends(Priced, { irreversible: true });
  const FORTY = { id: 'a', amount: 40 };

  test('is paid once when a check before the approval has the same schema', async () => {
    const { run, sent } = await finish(sequence({ before: reads(Priced), approves, pay: pays }), FORTY);
    expect([run.outcome, sent]).toEqual(['verified', [{ id: 'a', amount: 4000 }]]);
  });

  const again = { states: { next: { on: { next: 'approves', end: 'done' } } } };

  test.each([
    ['"second"', sequence({ approves, second: approves, pay: pays })],
    [
      '"second"',
      sequence({ approves, second: [review({ auto: () => true }, Priced), keepApproved], pay: pays }),
    ],
    ['"limit"', sequence({ approves, limit: reads(Priced), pay: pays })],
    [
      '"book"',
      sequence({ approves, pay: pays, book: sends(Priced.extend({ memo: z.string().optional() })) }),
    ],
    ['"child"', sequence({ approves, pay: pays, child: sequence({ book: sends(z.array(Priced)) }) })],
    ['"approves"', sequence({ approves, pay: pays, next: passing }, again)],
    [
      "the workflow's output",
      workflow({
        name: 'flow',
        output: Priced,
        machine: sequence({ approves, pay: pays }, { output: ({ context }) => context }),
      }),
    ],
  ])('is not paid if %s would transform it again', async (other, flow) => {
    const { run, sent } = await finish(flow, FORTY);
    expect(run.error).toMatchObject({
      code: 'not_approved',
      message: expect.stringContaining(`as would ${other}.`),
    });
    expect(sent).toEqual([]);
  });

  test('shows and pays 500 dollars after 5 dollars to the same payee', async () => {
    const input = [5, 500].map((amount) => ({ id: 'a', amount }));
    const first = [fanOut({ each: review({}, Priced), max: 2, concurrency: 1 }), { input }];
    const { sent } = await finish(sequence({ first, pay: [fanOut({ each: pays, max: 2 }), { input }] }));
    expect(sent.map(({ amount }) => amount)).toEqual([500, 50_000]);
  });

  test('is transformed in the next round of a chart that passes on what it asked', async () => {
    const next = [sends(Priced), { input: { id: 'a', amount: 4000 } }];
    const steps = { first: review({}, Priced), pay: sends(Priced, { irreversible: true }), next };
    const { sent } = await finish(sequence(steps), { id: 'a', amount: 40 });
    expect(sent.map(({ amount }) => amount)).toEqual([4000, 400_000]);
  });

  test("does not take one line's dollars for another's cents", async () => {
    const input = [
      { id: 'a', amount: 1000 },
      { id: 'b', amount: 10 },
    ];
    const all = fanOut({ each: sends(Priced, { irreversible: true }), max: 2 });
    const steps = { first: [review({}, z.array(Priced)), { input }], pay: [all, { input }] };
    expect((await finish(sequence(steps))).sent.map(({ amount }) => amount)).toEqual([100_000, 1000]);
  });

  test('is transformed once without an edit too', async () => {
    const flow = await editing(times100);
    await flow.approve();
    expect(flow.sent).toEqual([{ amount: 5000 }]);
  });

  test.each([
    ['breaks its bounds', times100, 50, -1, 'amount: Too small'],
    ["breaks its pipe's bounds", times100.pipe(z.number().max(6000)), 50, 6001, 'amount: Too big'],
    ['would be capped', z.number().transform((n) => Math.min(n, 100)), 50, 4000, 'would change this to 100'],
    [
      'is in the units of the input',
      z.string().transform((text) => Number(text) * 100),
      '50',
      '40.00',
      'as it is shown: a number',
    ],
  ])('is refused if it %s', async (_, amount, input, edit, message) => {
    const flow = await editing(amount, Plain, input);
    await expect(flow.approve({ value: { amount: edit } })).rejects.toThrow(message);
    expect(flow.run.status).toBe('waiting');
  });

  test('is still tidied, and held to the refinements of the whole', async () => {
    const Order = z
      .object({ iban: z.string().trim().toUpperCase(), amount: times100, limit: z.number() })
      .refine(({ amount, limit }) => amount <= limit, 'Over the limit');
    const steps = { review: [review({ editable: ['iban', 'amount'] }, Order), keepApproved] };
    const flow = await start(sequence(steps), { iban: 'a', amount: 50, limit: 6000 });
    await expect(flow.approve({ value: { amount: 6001 } })).rejects.toThrow('Over the limit');
    expect((await flow.approve({ value: { iban: ' xx1 ', amount: 6000 } })).context).toEqual({
      iban: 'XX1',
      amount: 6000,
      limit: 6000,
    });
  });
});

describe('requireSeen', () => {
  const cents = reads(Payment, (value) => value.cents);

  test.each([
    [true, false],
    [['iban'], false],
    [['cents'], true],
  ])('%j, after a check that read only cents', async (requireSeen, runs) => {
    const { run, sent } = await finish(sequence({ write, cents, pay: sends(Payment, { requireSeen }) }));
    expect(sent).toHaveLength(runs ? 1 : 0);
    if (runs) return expect(run.unseen).toEqual([{ state: 'pay', field: 'iban', from: ['write'] }]);
    expect(run).toMatchObject({ outcome: 'failed', unseen: [] });
    expect(run.error).toMatchObject({
      code: 'not_seen',
      details: { unseen: [{ field: 'iban', from: ['write'] }] },
    });
  });

  test('can be caught, to ask a person', async () => {
    const onError = { guard: failedWith('not_seen'), target: 'ask' };
    const steps = {
      write,
      auto: review({ auto: () => true }),
      pay: [sends(Payment, { irreversible: true, requireSeen: true }), { onError }],
    };
    const states = { ask: { invoke: { src: 'ask', input: ({ context }) => context, onDone: 'pay' } } };
    const { run, sent } = await finish(sequence(steps, { states }, { actors: { ask: review() } }));
    expect(sent).toEqual([PAYMENT]);
    expect(run).toMatchObject({ outcome: 'verified', failures: [{ code: 'not_seen', cleared: true }] });
  });

  test.each([
    [['ibna'], 'no field of input'],
    [[], 'requireSeen is true, or a list'],
    ['iban', 'requireSeen is true, or a list'],
  ])('refuses %j', (requireSeen, message) => {
    expect(() => sends(Payment, { requireSeen })).toThrow(message);
  });

  test('refuses names where a transform hides the fields', () => {
    const renamed = Payment.transform(({ iban }) => ({ to: iban }));
    expect(() => sends(renamed, { requireSeen: ['iban'] })).toThrow('end the transform with .pipe()');
    const piped = renamed.pipe(z.object({ to: z.string() }));
    expect(() => sends(piped, { requireSeen: ['iban'] })).toThrow('no field of input');
  });
});

test('an approval names the fields that a model wrote, seen or not', async () => {
  const Order = Payment.extend({ order: z.string() });
  const machine = sequence({
    write: writes(PAYMENT, Payment, { offline: () => PAYMENT }),
    cents: reads(Payment, (value) => value.cents),
    ask: asks(Order),
  });
  const engine = await createEngine({ workflows: [machine], store: sqlite(':memory:'), offline: true });
  onTestFinished(() => engine.close());
  await engine.wait((await engine.start('flow', { order: 'A-1' })).id);
  expect((await engine.approvals()).items).toMatchObject([{ modelWritten: ['iban', 'cents'], failures: [] }]);
});

test('the log lists only what a judge was shown, and what a check left unread', async () => {
  const gate = judges(Payment, { prompt: ({ cents }) => `${cents}` });
  const { log } = await finish(sequence({ write, gate, cents: reads(Payment, (value) => value.cents) }));
  expect(
    log.filter(({ type }) => type === 'evidence').map(({ input, unseen }) => ({ input, unseen })),
  ).toEqual([
    { input: { cents: 5000 }, unseen: ['iban'] },
    { input: PAYMENT, unseen: ['iban'] },
  ]);
});

test('a failed effect that is retried lists its unseen field once', async () => {
  let calls = 0;
  const flaky = sends(Payment.pick({ iban: true }), {
    idempotent: true,
    retries: 1,
    run: () => {
      if (++calls === 1) throw new Error('Busy');
    },
  });
  const { run } = await finish(sequence({ write, flaky }));
  expect([calls, run.unseen]).toEqual([2, [{ state: 'flaky', field: 'iban', from: ['write'] }]]);
});

describe('a migration', () => {
  const version = (n, config = {}, migrate?) => {
    const actors = { write: modelStep(), hold: asks(z.object({})), pay: sends(z.any(), { run() {} }) };
    const keep = assign({ iban: ({ event }) => event.output });
    const machine = sequence({
      write: [actors.write, { actions: keep }],
      hold: actors.hold,
      pay: [actors.pay, config],
    });
    return workflow({ name: 'flow', version: n, machine, migrate });
  };

  test.each([
    ['keeps a field', (context) => context, ['iban']],
    ['renames it', ({ iban, ...rest }) => ({ ...rest, to: iban }), ['to']],
    ['drops it', ({ order }) => ({ order }), []],
  ])('that %s', async (_, change, fields) => {
    const flow = drive(version(1), { order: 'A-1' });
    await flow.finish();
    flow.deploy(version(2, {}, ({ state, context }) => ({ state, context: change(context) })));
    flow.approve();
    await flow.finish();
    expect(flow.run.unseen.map(({ field }) => field)).toEqual(fields);
  });

  test.each([
    ['an object', z.object({ to: z.string(), bcc: z.string().optional() })],
    ['a record', z.record(z.string(), z.string())],
  ])('that renames an approval of %s leaves its absent fields bound', async (_, Mail) => {
    const mail = (n, name, migrate?) => {
      const send = [sends(Mail, { irreversible: true, run() {} }), { input: { to: 'a', bcc: 'x' } }];
      const machine = sequence({ [name]: review({}, Mail), hold: asks(z.any()), pay: send });
      return workflow({ name: 'flow', version: n, machine, migrate });
    };
    const flow = drive(mail(1, 'review'), { to: 'a' });
    flow.approve();
    flow.deploy(mail(2, 'approve', (stored) => stored));
    flow.approve();
    expect(flow.run.error?.message).toContain('bcc differs');
  });

  test('that starts an effect gives it the taints of the context', async () => {
    const flow = drive(version(1), { order: 'A-1' });
    await flow.finish();
    flow.deploy(version(2, {}, ({ context }) => ({ state: 'pay', context })));
    flow.apply({ type: 'tick' });
    expect(flow.run.unseen).toEqual([{ state: 'pay', field: 'iban', from: ['write'] }]);
  });
});

test('what left unseen still counts after an older Keelson has advanced the run', async () => {
  const write = [modelStep(), { actions: assign({ iban: ({ event }) => event.output }) }];
  const flow = drive(sequence({ write, pay: sends(z.any(), { run() {} }), ask: asks(z.any()) }));
  await flow.work();
  flow.replace((run) => ({ ...run, seq: run.seq + 1 }));
  flow.approve();
  expect(flow.run).toMatchObject({ outcome: 'unverified', unseen: [{ state: 'pay', field: 'iban' }] });
});

describe.each([
  ['began', ({ unseen: _unseen, trackedTo: _trackedTo, ...run }) => run],
  ['advanced', (run) => ({ ...run, seq: run.seq + 1 })],
])('a run that an older Keelson %s', (_, aged) => {
  const older = async (steps) => {
    const flow = drive(
      sequence({
        write: [modelStep(), { actions: assign({ iban: ({ event }) => event.output }) }],
        ...steps,
      }),
    );
    flow.replace(aged);
    return flow.work();
  };

  test('finishes under the older rule', async () => {
    const steps = {
      account: [failing, { onError: 'other' }],
      other: reads(z.object({})),
      pay: sends(z.any(), { run() {} }),
    };
    expect(await older(steps)).toMatchObject({ outcome: 'verified', unseen: null });
  });

  test.each([
    [{}, 'failed'],
    [{ passing }, 'verified'],
  ])('meets requireSeen only after evidence', async (gates, outcome) => {
    expect((await older({ ...gates, pay: sends(z.any(), { requireSeen: true, run() {} }) })).outcome).toBe(
      outcome,
    );
  });
});
