import { approval, chart, check, effect, failedWith, failure, fanOut, llm, workflow } from 'keelson';
import * as testing from 'keelson/testing';
import { describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { review } from '../../src/explore/review.ts';
import { exportRun } from '../../src/testing/export-run.ts';
import { runPaths } from '../../src/testing/run-paths.ts';

/* Signatures, `once`, `concurrency`, `requireSeen` and providers, under `check`, paths, scenarios and evaluations. */

const { evaluation, fails, scriptedModel, testRun } = testing;
const AsyncFunction = (async () => {}).constructor;

const Payment = z.object({ invoice: z.string().min(1), cents: z.int().min(1) });
const Payments = z.object({ payments: z.array(Payment).max(3) });
const [small, large] = [5, 5000].map((cents) => ({ invoice: `i-${cents}`, cents }));
const done = { type: 'final' };

const payOf = (options = {}) => effect({ input: Payment, output: z.void(), run: () => {}, ...options });
const at = (src, onDone, onError?) => ({ invoke: { src, onDone, onError } });
const each = (src, onDone) => ({ invoke: { src, input: ({ context }) => context.payments, onDone } });

function flowOf(actors, states, { input = Payment, context, ...options } = {}) {
  const initial = Object.keys(states)[0];
  const machine = chart({ input, context, actors }).createMachine({ initial, states: { ...states, done } });
  return workflow({ name: 'desk', machine, ...options });
}

const errorsOf = (subject) =>
  review(subject, { prices: {} })
    .findings.filter(({ severity }) => severity === 'error')
    .map(({ rule, state }) => `${rule} ${state}`);

const execute = (source, names) => new AsyncFunction(...Object.keys(names), source)(...Object.values(names));

function replay({ run, log }, deskWorkflow) {
  const source = exportRun(run, log, './desk.js');
  const body = source.replace(/^import .*$/gm, '').replace(/^test\(/m, 'return test(');
  return execute(body, { ...testing, deskWorkflow, expect, test: (_name, run) => run() });
}

describe('several signatures', () => {
  /** The payment needs the names of both signers. */
  const signed = (options = {}) =>
    flowOf(
      {
        review: approval({ input: Payment, editable: ['cents'], count: 2, ...options }),
        pay: payOf({ input: z.object({ signers: z.array(z.string()).length(2) }) }),
      },
      {
        reviewing: at('review', {
          target: 'paying',
          actions: assign(({ event: { output } }) => ({ ...output.value, signers: output.signedBy })),
        }),
        paying: at('pay', 'done'),
      },
      { context: z.object({ signers: z.array(z.string()).optional() }) },
    );

  test.each([false, true])('are all given on a path, whoever is eligible (crash: %s)', async (crash) => {
    const subject = signed({ eligible: () => false });
    expect(errorsOf(subject)).toEqual([]);
    expect(await runPaths(subject, { crash })).toMatchObject({ failed: 0, uncovered: [] });
  });

  test('are all in the call that reproduces a path', async () => {
    const runs = [];
    const show = (run) => {
      runs.push(run);
      throw new Error('Show me');
    };
    const deskWorkflow = signed();
    const { results } = await runPaths(deskWorkflow, { expect: show });
    expect(runs.map(({ state }) => state)).toContain('done');
    for (const [index, { failure: failed }] of results.entries()) {
      const source = `${failed.message.split('To reproduce it:')[1]}\nreturn scenario.run;`;
      const { state, context } = runs[index];
      expect(await execute(source, { ...testing, deskWorkflow }), source).toMatchObject({ state, context });
    }
    const [first] = (await runPaths(signed({ eligible: () => false }), { expect: show })).results;
    expect(first.failure.message).toContain('that `eligible` admits');
  });

  test('stay few on a path, however many a sample asks for', async () => {
    const actors = { review: approval({ input: Payment, count: ({ cents }) => cents }) };
    const { results, failed } = await runPaths(
      flowOf(actors, { reviewing: at('review', 'done') }, { samples: [large] }),
      {
        expect: (_run, { log }) => expect(log.length).toBeLessThan(30),
      },
    );
    expect(results[0].path.input).toEqual(large);
    expect(failed).toBe(0);
  });

  test('are all given in an evaluation, where only the first person edits', async () => {
    const asked = [];
    const { passRate } = await evaluation({
      workflow: signed({ eligible: () => false }),
      cases: [{ input: large, state: 'done' }],
      decide({ count, input }) {
        asked.push(count);
        return { decision: 'approve', value: { cents: input.cents / 2 } };
      },
      score: ({ run }) => run.context.cents === 2500,
    }).run();
    expect(passRate.value).toBe(1);
    expect(asked).toEqual([2]);
  });

  test('do not shift the answers of auto in an exported run', async () => {
    const one = approval({ input: Payment, count: ({ cents }) => (cents > 100 ? 2 : 1), auto: () => true });
    const actors = { review: fanOut({ each: one, max: 3 }) };
    const subject = flowOf(actors, { reviewing: each('review', 'done') }, { input: Payments });
    const scenario = await testRun(subject, { input: { payments: [large, small] } });
    await scenario.approve({ by: 'ada' });
    expect(await scenario.approve({ by: 'bo' })).toMatchObject({ state: 'done' });
    await replay(scenario, subject);
  });

  test('are not skipped by a stand-in that approves', async () => {
    const { run } = await testRun(signed({ auto: () => false }), { input: small, steps: { review: true } });
    expect(run).toMatchObject({ state: 'reviewing', waitingFor: [{ type: 'approval' }] });
  });
});

test('an exported run says who started it, for an eligible rule that asks', async () => {
  const eligible = ({ name }, _value, { startedBy }) => name === startedBy;
  const subject = flowOf(
    { confirm: approval({ input: Payment, eligible }) },
    { confirming: at('confirm', 'done') },
  );
  const scenario = await testRun(subject, { input: small, by: 'ada' });
  expect(await scenario.approve({ by: 'ada' })).toMatchObject({ state: 'done' });
  await replay(scenario, subject);
});

describe('once', () => {
  const batch = (once) =>
    flowOf(
      { pay: fanOut({ each: payOf({ once }), max: 3 }) },
      { paying: each('pay', 'done') },
      {
        input: Payments,
        concurrency: { key: () => 'all', limit: 1 },
      },
    );
  const byInvoice = batch(({ invoice }) => invoice);

  test('a rule that gives no key fails the check and the paths', async () => {
    const subject = batch(({ invoiceId }) => invoiceId);
    expect(errorsOf(subject)).toEqual(['missing-input paying']);
    const reasons = (await runPaths(subject)).results.flatMap(({ failure: failed }) => failed?.reason ?? []);
    expect(reasons).toEqual([expect.stringContaining('The once key of "pay" failed')]);
  });

  test.each([false, true])('samples with the same key fail no path (crash: %s)', async (crash) => {
    expect(await runPaths(byInvoice, { crash })).toMatchObject({ failed: 0, uncovered: [] });
  });

  test('a key that one run uses twice fails a scenario, and a trial', async () => {
    const [apart, twice] = [{ payments: [small, large] }, { payments: [small, small] }];
    expect((await testRun(byInvoice, { input: apart })).run.state).toBe('done');
    expect((await testRun(byInvoice, { input: twice })).run.error.message).toContain('already applied');
    const cases = Object.entries({ apart, twice }).map(([id, input]) => ({ id, input, state: 'done' }));
    expect((await evaluation({ workflow: byInvoice, cases }).run()).failed).toEqual(['twice']);
  });

  test.each(['already_applied', 'effect_applied'])(
    'a sample %s names a run, as a real one does',
    async (code) => {
      const subject = flowOf(
        { pay: payOf({ once: ({ invoice }) => invoice, irreversible: true, unattended: 'A test' }) },
        {
          paying: at('pay', 'done', {
            guard: failedWith(code),
            target: 'done',
            actions: assign({ first: ({ event }) => failure(event).details.runId }),
          }),
        },
      );
      expect(await runPaths(subject)).toMatchObject({ failed: 0, uncovered: [] });
      const { run } = await testRun(subject, { input: small, steps: { pay: fails(code) } });
      expect(run.context.first).toEqual(expect.any(String));
    },
  );
});

const Text = z.object({ text: z.string() });
const reader = (model) =>
  llm({ why: 'Prose', input: Text, output: Payment, model, prompt: ({ text }) => text });

describe('an effect that fails with not_seen', () => {
  const retried = (gate, onError = { guard: failedWith('not_seen'), target: 'looking' }) =>
    flowOf(
      {
        read: reader('claude-haiku-5-5'),
        review: approval({ input: Payment, covers: ['pay'], auto: () => true }),
        pay: payOf({ irreversible: true, requireSeen: true }),
        gate,
      },
      {
        reading: at('read', 'reviewing'),
        reviewing: at('review', 'paying'),
        paying: at('pay', 'done', onError),
        looking: at('gate', 'paying'),
      },
      { input: Text },
    );
  const verify = check({
    input: Payment,
    maxVisits: 1,
    run: ({ invoice, cents }) => ({ pass: !!invoice && cents > 0 }),
  });

  test.each([
    ['a check', verify],
    ['a person', approval({ input: Payment })],
  ])('keeps its approval for after %s has seen the value', async (_, gate) => {
    expect(errorsOf(retried(gate))).toEqual([]);
    expect(await runPaths(retried(gate))).toMatchObject({ failed: 0, uncovered: [] });
  });

  test('does so in a run too, and any other failure uses the approval up', async () => {
    const { run } = await testRun(retried(verify), { input: { text: '' }, steps: { read: small } });
    expect(run.state).toBe('done');
    expect(errorsOf(retried(verify, { target: 'looking' }))).toContain('unapproved-effect paying');
  });
});

test("a provider's model needs a price only where it can be called", async () => {
  const subject = flowOf({ read: reader('local/qwen3') }, { reading: at('read', 'done') }, { input: Text });
  const input = { text: '' };
  const scenario = await testRun(subject, { input, steps: { read: small } });
  expect(scenario.run.state).toBe('done');
  await replay(scenario, subject);
  await expect(testRun(subject, { input, model: scriptedModel([]) })).rejects.toMatchObject({
    code: 'unknown_price',
  });
});
