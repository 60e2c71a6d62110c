import { expect, it } from 'vitest';
import { approving, ask, invoicePdf, Transfer } from '../studio/fixtures/desk.ts';
import { as, problem, testApp, TOKENS } from './harness.ts';

const RULES = {
  editable: ['payee', 'amount'],
  count: ({ amount }) => (amount > 10_000 ? 2 : 1),
  eligible: (_who, { amount }) => amount <= 20_000,
};

async function asked(options = { tokens: TOKENS }) {
  const app = await testApp(options, { workflows: [approving('transfer', Transfer, RULES)] });
  const input = { payee: 'Harbour', amount: 20, pdf: invoicePdf(20_000) };
  const id = await ask(app.engine, 'transfer', input, { tenant: 'acme' });
  return { ...app, id, url: `/v1/approvals/${id}` };
}

it('previews changes as a decision would take them, and decides nothing', async () => {
  const { engine, post, id, url } = await asked();
  const preview = (value, name = 'finance') => post(`${url}/preview`, { value }, as(name));
  const before = await engine.approval(id);
  expect((await preview({ payee: ' kite ', amount: 12_000 })).body).toEqual({
    value: { payee: 'KITE', amount: 12_000 },
    count: 2,
  });
  expect((await preview({ payee: 'harbour' })).body).toEqual({ value: {}, count: 1 });
  expect(await preview({ amount: -1 })).toMatchObject(problem(422, 'invalid_input', /amount/));
  expect(await preview({ iban: 'XX' })).toMatchObject(problem(422, 'invalid_input', /Not editable/));
  expect(await preview({ amount: 30_000 })).toMatchObject(problem(403, 'not_eligible'));
  expect(await preview({}, 'reader')).toMatchObject(problem(403, 'forbidden'));
  expect(await engine.approval(id)).toEqual(before);

  const decide = async () => (await post(url, { decision: 'approve' }, as('finance'))).body.repeated;
  expect([await decide(), await decide()]).toEqual([undefined, true]);
  expect(await preview({})).toMatchObject(problem(409, 'approval_closed'));
});

it("does not preview another tenant's approval", async () => {
  const { post, url } = await asked({
    authenticate: () => ({ name: 'ann', scopes: ['approve'], tenant: 'kite' }),
  });
  expect(await post(`${url}/preview`, {})).toMatchObject(problem(404, 'approval_not_found'));
});

it('reads one approval without its large values', async () => {
  const { get, url } = await asked();
  const { body } = await get(`${url}?omit=true`, as('finance'));
  expect(body).toMatchObject({ input: { amount: 20, pdf: { omitted: expect.any(Number) } }, refusal: null });
});

it('refuses a request that was made for another caller, and says how one signs in', async () => {
  const { get } = await asked();
  const named = (name) => get('/v1/me', { ...as('finance'), 'Keelson-Caller': name });
  expect((await named('fin%61nce')).status).toBe(200);
  for (const name of ['ann', '%']) expect(await named(name)).toMatchObject(problem(401, 'unauthorized'));
  expect((await get('/v1/me')).body.details).toEqual({ tokens: true, authenticate: false });
});
