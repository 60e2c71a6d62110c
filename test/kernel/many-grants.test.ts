import fc from 'fast-check';
import { approval, effect, fanOut, workflow } from 'keelson';
import { expect, test } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { equal } from '../../src/core/data.ts';
import { advance } from '../../src/kernel/advance.ts';
import { isApproved } from '../../src/kernel/approved-values.ts';
import { selectGrants } from '../../src/kernel/grant-index.ts';
import { view } from '../../src/kernel/view.ts';
import { toWorkflow } from '../../src/workflow/define.ts';
import { range } from '../store/commits.ts';

test('the index leaves out no grant that approves a value, or that shares a field with it', () => {
  const leaf = fc.constantFrom(
    undefined,
    null,
    0,
    -0,
    1,
    '1',
    '',
    new Date(1),
    [1],
    [undefined],
    {},
    { a: undefined },
    { a: 1, b: 2 },
    { b: 2, a: 1 },
  );
  const value = fc.oneof(
    leaf,
    fc.dictionary(fc.constantFrom('a', 'b', ''), leaf),
    fc.dictionary(fc.constantFrom('a', 'b'), leaf),
  );
  const property = fc.property(fc.array(value, { minLength: 20, maxLength: 40 }), value, (values, input) => {
    const grants = values.map((each) => ({ frame: 0, covers: 'pay', value: each }));
    const among = (narrow, keep) =>
      expect(selectGrants({ run: { grants } }, [0], narrow).filter(keep)).toEqual(grants.filter(keep));
    among(
      (group) => group.agreeingWith(input),
      (grant) => isApproved(grant.value, input),
    );
    const shares = (grant, field) =>
      input?.[field] !== undefined && equal(grant.value?.[field], input[field]);
    among(
      (group) => group.sharing(input, ['a', 'b']),
      (grant) => shares(grant, 'a') || shares(grant, 'b'),
    );
  });
  fc.assert(property, { numRuns: 300 });
});

/** Two people approve each invoice, one by one, and then `paid` is paid. Counts how often a grant is looked at. */
function approveThenPay(invoices, paid) {
  const input = z.object({ id: z.number(), cents: z.number(), currency: z.string() });
  const each = (step) => fanOut({ each: step, max: 1000, tolerate: 1000 });
  const review = each(approval({ input, covers: ['pay'] }));
  const pay = each(effect({ input, output: z.any(), irreversible: true, run: () => null }));
  const machine = setup({ actors: { review, pay } }).createMachine({
    initial: 'first',
    states: {
      first: { invoke: { src: 'review', input: () => invoices, onDone: 'second' } },
      second: { invoke: { src: 'review', input: () => invoices, onDone: 'paying' } },
      paying: { invoke: { src: 'pay', input: () => paid, onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  const flow = toWorkflow(workflow({ name: 'many', machine, budget: { steps: 5000 } }));
  const apply = (before, next) => advance(flow, before, next, { now: 0, prices: {} }).run;
  const counted = new WeakSet();
  let looks = 0;
  let run = apply(undefined, { type: 'start', id: 'run' });
  while (!run.ended) {
    const [{ id: task, command }] = Object.values(run.tasks);
    const result = { type: 'value', value: null };
    run = apply(
      run,
      command.type === 'ask'
        ? { type: 'decision', task, decision: 'approve' }
        : { type: 'result', task, result },
    );
    const grant = run.grants.at(-1);
    if (!grant || counted.has(grant)) continue;
    const { by, covers } = grant;
    Object.defineProperties(grant, {
      by: { get: () => (looks++, by) },
      covers: { get: () => (looks++, covers) },
    });
    counted.add(grant);
  }
  return { run: view(run), looks };
}

const invoices = (count) => range(count, (id) => ({ id, cents: 500, currency: 'EUR' }));

test('items that were approved one by one are paid in any order, and a changed one is not', () => {
  const all = invoices(100);
  const { run } = approveThenPay(all, [...all.toReversed(), { ...all[99], cents: 501 }]);
  expect(run.failures).toMatchObject([
    { code: 'not_approved', item: [100], message: expect.stringContaining('cents differs') },
  ]);
});

test('the work for an item does not grow with the number of grants', () => {
  const [few, many] = [100, 300].map(
    (count) => approveThenPay(invoices(count), invoices(count)).looks / count,
  );
  expect(many).toBeLessThan(few * 1.2);
});
