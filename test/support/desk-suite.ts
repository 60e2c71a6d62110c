import { approval } from 'keelson';
import { describe, expect, vi } from 'vitest';
import { z } from 'zod';
import { ANSWER, ask, flow, think, until, work } from './engine-flows.ts';

export const codeOf = (promise) =>
  promise.then(
    () => 'accepted',
    ({ code }) => code,
  );

/** Temporal's lists lag behind its runs. */
const soon = (check) => vi.waitFor(check, { timeout: 20_000, interval: 50 });
const keysOf = async (page) => (await page).items.map(({ key }) => key).sort();
const byNumber = { labels: ({ input }) => [input?.number && `invoice:${input.number}`] };

const review = (options = {}) =>
  approval({
    input: z.object({ amount: z.number(), document: z.string().optional() }),
    editable: ['amount'],
    shows: ['document'],
    count: ({ amount }) => (amount > 100 ? 2 : 1),
    eligible: ({ name, roles }, { amount }, { startedBy }) =>
      name !== startedBy && roles.includes(amount > 1000 ? 'director' : 'finance'),
    ...options,
  });
const signature = (by, more = {}) => ({ decision: 'approve', by, roles: ['finance'], ...more });

/** What every `Engine` must do for many people and tenants. */
export function deskSuite(it) {
  describe('tenants and labels', () => {
    it('gives each tenant its own keys, and tells steps and models whose run it is', async (open) => {
      const calls = [];
      const model = { call: async (_, { call }) => (calls.push(call), ANSWER) };
      const tell = work((_, { tenant, startedBy }) => [tenant ?? null, startedBy ?? null]);
      const engine = await open(flow({ think: think(), tell }), { model });
      const a = await engine.start('flow', 1, { key: 'k', tenant: 'a', by: 'ann', labels: ['x'] });
      expect(await engine.wait('flow@a:k')).toMatchObject({
        id: a.id,
        tenant: 'a',
        startedBy: 'ann',
        output: ['a', 'ann'],
      });
      expect(calls).toMatchObject([{ tenant: 'a', labels: ['x'] }]);

      const [b, none] = [
        await engine.start('flow', 2, { key: 'k', tenant: 'b' }),
        await engine.start('flow', 3, { key: 'k' }),
      ];
      expect(new Set([a.id, b.id, none.id]).size).toBe(3);
      expect((await engine.start('flow', 2, { key: 'k', tenant: 'b' })).id).toBe(b.id);
      expect(await engine.wait('flow:k')).toMatchObject({ id: none.id, tenant: null, output: [null, null] });
      expect(await codeOf(engine.get('flow@c:k'))).toBe('run_not_found');
    });

    it('finds runs by tenant, and by the labels that they were given or have computed', async (open) => {
      const labels = ({ last }) => [last && `invoice:${last}`];
      const engine = await open(flow({ read: work(), waiting: until('GO') }, { labels }));
      const odd = "o'ü%\n\u0000";
      for (const [key, tenant, number] of [
        ['one', 'a', 1],
        ['two', 'a', 2],
        ['three', 'b', 1],
      ])
        await engine.wait((await engine.start('flow', number, { key, tenant, labels: [odd, key] })).id);
      await soon(async () => {
        expect(await keysOf(engine.runs({ labels: ['invoice:1'] }))).toEqual(['one', 'three']);
        expect(await keysOf(engine.runs({ tenant: 'a' }))).toEqual(['one', 'two']);
        expect(await keysOf(engine.runs({ tenant: 'a', labels: [odd, 'invoice:1'] }))).toEqual(['one']);
      });
      expect(await keysOf(engine.runs({ labels: ['invoice:'] }))).toEqual([]);
      const first = await engine.runs({ labels: [odd], limit: 2 });
      const rest = await engine.runs({ labels: [odd], limit: 2, cursor: first.next });
      expect(await keysOf({ items: [...first.items, ...rest.items] })).toEqual(['one', 'three', 'two']);
      expect((await engine.get('flow@a:two')).labels).toEqual([odd, 'two', 'invoice:2']);
    });

    it('refuses a tenant or labels that could match more than was meant', async (open) => {
      const engine = await open(flow({ waiting: until('GO') }));
      const bad = [
        { tenant: '' },
        { tenant: null },
        { tenant: 'a:b' },
        { labels: 'x' },
        { labels: [''] },
        { label: 'x' },
      ];
      for (const options of bad) {
        const calls = [engine.start('flow', 1, options), engine.runs(options), engine.approvals(options)];
        expect(await Promise.all(calls.map(codeOf)), JSON.stringify(options)).toEqual(
          Array(3).fill('invalid_request'),
        );
      }
    });

    it('lists why a run ended in a failed state', async (open) => {
      const failing = work(() => Promise.reject(new Error('No such order.')));
      const caught = () => ({
        invoke: { src: failing, input: () => null, onDone: 'end', onError: 'refused' },
      });
      const choosing = () => ({
        always: [{ guard: ({ context }) => context.input, target: 'end' }, 'refused'],
      });
      const refused = () => ({ type: 'final', tags: 'failed' });
      const engine = await open([flow({ caught, refused }), flow({ choosing, refused }, { name: 'plain' })]);
      for (const name of ['flow', 'plain']) await engine.wait((await engine.start(name)).id);
      await soon(async () => {
        const { items } = await engine.runs({ outcome: 'failed' });
        expect(Object.fromEntries(items.map(({ workflow, error }) => [workflow, error]))).toEqual({
          flow: { code: 'step_failed', message: 'No such order.', state: 'caught' },
          plain: { code: 'failed_state', message: expect.stringContaining('"refused"'), state: 'refused' },
        });
      });
    });
  });

  describe('signatures', () => {
    async function asked(open, amount, options?) {
      const told = [];
      const engine = await open(flow({ review: review(options) }), {
        onApproval: ({ id }) => void told.push(id),
      });
      const run = await engine.wait(
        (await engine.start('flow', { amount, document: 'Text' }, { by: 'sam' })).id,
      );
      return { engine, run, told, id: run.waitingFor[0]?.id };
    }

    it('needs two different, eligible people, and changes nothing for anyone else', async (open) => {
      const { engine, run, id, told } = await asked(open, 500);
      const others = [
        signature('sam'),
        signature(' SAM'),
        signature('eve', { roles: [] }),
        signature(undefined),
        signature('eve', { roles: [], decision: 'reject' }),
      ];
      for (const decision of others) expect(await codeOf(engine.decide(id, decision))).toBe('not_eligible');
      expect(await codeOf(engine.decide(id, signature('eve', { roles: 'finance-intern' })))).toBe(
        'invalid_request',
      );
      expect(await engine.get(run.id)).toEqual(run);

      for (const decision of [
        signature('ann'),
        signature('ann'),
        signature('Ann', { value: { amount: 500 } }),
      ]) {
        const signed = await engine.decide(id, decision);
        expect(signed).toMatchObject({
          status: 'waiting',
          evidence: [],
          open: { id, count: 2, signedBy: ['ann'] },
        });
        expect(signed.approval).toBeUndefined();
      }
      expect(await engine.approval(id)).toMatchObject({
        count: 2,
        signedBy: ['ann'],
        shows: ['document'],
        startedBy: 'sam',
      });

      const approval = { status: 'decided', decision: 'approve', by: 'bob', signedBy: ['ann', 'bob'] };
      expect(await engine.decide(id, signature('bob'))).toMatchObject({
        approval,
        outcome: 'verified',
        evidence: [{ by: 'ann, bob' }],
      });
      expect(await engine.decide(id, signature('ann'))).toMatchObject({ approval });
      expect(await codeOf(engine.decide(id, signature('sam')))).toBe('approval_closed');
      await soon(() => expect(told).toEqual([id]));
    });

    it('ends with one rejection', async (open) => {
      const { engine, id } = await asked(open, 500);
      await engine.decide(id, signature('ann'));
      const run = await engine.decide(id, signature('bob', { decision: 'reject' }));
      expect(run).toMatchObject({ outcome: 'failed', error: { code: 'approval_rejected' }, evidence: [] });
    });

    it("refuses a signer's repeat once the signature is void", async (open) => {
      const { engine, run, id } = await asked(open, 500);
      await engine.decide(id, signature('ann'));
      expect((await engine.decide(id, signature('ann\u200B'))).open.signedBy).toEqual(['ann']);
      const edit = signature('bob', { value: { amount: 600 } });
      const { open: next } = await engine.decide(id, edit);
      expect((await engine.approval(next.id)).edited).toEqual(['amount']);
      expect(await codeOf(engine.decide(id, signature('ann')))).toBe('approval_closed');
      await engine.cancel(run.id);
      expect(await codeOf(engine.decide(id, edit))).toBe('approval_closed');
    });

    it('asks anew after an edit, which voids earlier signatures and keeps the deadline', async (open) => {
      const { engine, run, id } = await asked(open, 500, { expires: '1d' });
      await engine.decide(id, signature('ann'));
      expect(await codeOf(engine.decide(id, signature('bob', { value: { amount: 5000 } })))).toBe(
        'not_eligible',
      );
      expect(await codeOf(engine.decide(id, signature('bob', { value: { document: '' } })))).toBe(
        'invalid_input',
      );

      const edit = signature('bob', { value: { amount: 600 } });
      const { open: next } = await engine.decide(id, edit);
      expect(next).toEqual({ id: expect.not.stringMatching(`${id}$`), count: 2, signedBy: ['bob'] });
      expect((await engine.decide(id, edit)).open).toEqual(next);
      expect(await engine.approval(next.id)).toMatchObject({
        input: { amount: 600 },
        expiresAt: run.waitingFor[0].expiresAt,
      });
      await expect(engine.decide(id, signature('cy'))).rejects.toMatchObject({
        code: 'approval_closed',
        details: { status: 'withdrawn', reason: 'edited', replacedBy: next.id },
      });
      expect((await engine.decide(next.id, signature('ann'))).output).toMatchObject({
        value: { amount: 600 },
        signedBy: ['bob', 'ann'],
      });
    });

    it('lets a rule approve only what needs one signature', async (open) => {
      const { engine, run } = await asked(open, 500, { auto: () => true });
      expect(run.waitingFor).toMatchObject([{ type: 'approval' }]);
      expect((await engine.wait((await engine.start('flow', { amount: 5 })).id)).output).toMatchObject({
        auto: true,
      });
    });

    it('keeps what a person cannot decide out of their inbox, and counts what is in it', async (open) => {
      const engine = await open(flow({ review: review() }));
      const ids = {};
      for (const [key, amount, by] of [
        ['own', 5, 'ann'],
        ['signed', 500],
        ['high', 5000],
        ['a', 6],
        ['b', 7],
      ])
        ids[key] = (
          await engine.wait((await engine.start('flow', { amount }, { key, by })).id)
        ).waitingFor[0].id;
      await engine.decide(ids.signed, signature('ann'));
      await soon(async () => expect((await engine.approvals({ count: true, limit: 1 })).total).toBe(5));

      const inbox = { approver: { name: 'ann', roles: ['finance'] }, limit: 1, count: true };
      const first = await engine.approvals(inbox);
      const second = await engine.approvals({ ...inbox, cursor: first.next });
      expect([first.total, second.total, second.next]).toEqual([2, 2, null]);
      expect([...first.items, ...second.items].map(({ id }) => id).sort()).toEqual([ids.a, ids.b].sort());
    });

    it('searches approvals and runs, and orders approvals by deadline', async (open) => {
      const named = (name, expires) => flow({ [`${name}Review`]: ask({ expires }) }, { name, ...byNumber });
      const engine = await open([named('never'), named('late', '2d'), named('soon', '1d')]);
      for (const name of ['never', 'late', 'soon'])
        await engine.wait(
          (await engine.start(name, { number: `N_${name}` }, { key: `Key-${name}`, tenant: `co-${name}` }))
            .id,
        );
      const found = async (filter) => (await engine.approvals(filter)).items.map(({ workflow }) => workflow);
      await soon(async () => expect(await found({ order: 'deadline' })).toEqual(['soon', 'late', 'never']));
      const { next, items } = await engine.approvals({ order: 'deadline', limit: 2 });
      expect(await found({ order: 'deadline', cursor: next })).toEqual(['never']);
      expect(await codeOf(engine.approvals({ cursor: next }))).toBe('invalid_request');
      for (const search of ['key-LATE', 'n_late', 'laterev', items[1].id])
        expect(await found({ search }), search).toEqual(['late']);
      for (const search of ['%', 'N_l_te', 'co-late']) expect(await found({ search }), search).toEqual([]);
      const runs = async (filter) => (await engine.runs(filter)).items.map(({ workflow }) => workflow);
      for (const filter of [
        { search: 'key-LATE' },
        { search: items[1].runId },
        { search: 'n_l', tenant: 'co-late' },
      ])
        expect(await runs(filter), filter.search).toEqual(['late']);
      for (const filter of [{ search: '%' }, { search: 'co-late' }, { search: 'late', tenant: 'co-soon' }])
        expect(await runs(filter), filter.search).toEqual([]);
      expect(await found({ labels: ['invoice:N_soon'], tenant: 'co-soon' })).toEqual(['soon']);
      expect(await found({ labels: ['invoice:N_soon'], tenant: 'co-late' })).toEqual([]);
    });
  });

  describe('deliver', () => {
    it('sends to the one unfinished run with the labels, once for each key', async (open) => {
      const engine = await open(flow({ waiting: until('PAID') }, byNumber));
      const start = (tenant, number, labels?) => engine.start('flow', { number }, { tenant, labels });
      const [a, b, thief] = [await start('a', 1), await start('b', 1), await start('c', 0, ['invoice:2'])];
      await soon(async () => expect((await engine.runs()).items).toHaveLength(3));
      const deliver = (options, type = 'PAID') =>
        engine.deliver('flow', { type }, { labels: ['invoice:1'], ...options });

      await expect(deliver()).rejects.toMatchObject({
        code: 'ambiguous',
        details: { runIds: expect.arrayContaining([a.id, b.id]) },
      });
      expect(await codeOf(deliver({ labels: ['invoice:2'] }))).toBe('run_not_found');
      expect(await codeOf(deliver({ tenant: 'c' }))).toBe('run_not_found');
      expect(await codeOf(deliver({ labels: [] }))).toBe('invalid_request');
      expect(await codeOf(deliver({ tenant: 'a' }, 'PAYED'))).toBe('event_not_accepted');

      for (const _ of [1, 2])
        expect(await deliver({ tenant: 'a', key: 'k' })).toMatchObject({
          run: { id: a.id, status: 'done' },
          heldUntil: null,
        });
      expect((await deliver({ key: 'k' })).run.id).toBe(b.id);
      expect((await deliver({ tenant: 'c', labels: ['invoice:2'] })).run.id).toBe(thief.id);
    });
  });
}
