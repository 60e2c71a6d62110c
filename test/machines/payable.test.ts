import { readdirSync, readFileSync } from 'node:fs';
import { backtest, scriptedModel } from 'keelson/testing';
import { expect, onTestFinished, test } from 'vitest';
import documentIntake from '../../machines/document-intake.ts';
import payable from '../../machines/payable.ts';
import { cluster } from '../engine/cluster.ts';
import { tempFolder } from '../faults/processes.ts';

const invoice = (name, vendor = 'V-100') => ({
  vendor,
  text: readFileSync(`samples/payable/${name}.txt`, 'utf8'),
});
const finance = (by, more = {}) => ({ decision: 'approve', by, roles: ['finance'], ...more });

async function desk(options = {}) {
  const [{ open, clock, settle }, outFolder, told] = [cluster(), tempFolder(), []];
  const deps = { outFolder, notify: (text) => void told.push(text) };
  const engine = await open([payable, documentIntake], { offline: true, deps, lease: '100d', ...options });
  // Whatever a test makes of its runs, a backtest of the same code must follow them.
  onTestFinished(async () => {
    const { changed, undecided } = await backtest({ workflows: [payable], deps, from: engine });
    expect([...changed, ...undecided]).toEqual([]);
  });
  const submit = async (input, more = {}) =>
    engine.wait((await engine.start(payable, input, { by: 'sam', ...more })).id);
  const decide = async (run, decision) =>
    engine.wait((await engine.decide(run.waitingFor.find(({ id }) => id).id, decision)).id);
  const settled = ({ context }) =>
    engine.deliver(payable, { type: 'settled' }, { labels: [`payment:${context.payment}`] });
  const payments = () =>
    readdirSync(outFolder, { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.json'))
      .map((name) => JSON.parse(readFileSync(`${outFolder}/${name}`, 'utf8')));
  return { engine, clock, settle, submit, decide, settled, payments, told };
}

test('a small invoice that matches its order is paid, and never again', async () => {
  const { engine, submit, settled, payments } = await desk();
  const first = await submit(invoice('small'));
  const copy = await submit({
    vendor: ' v-100',
    text: invoice('small').text.replace('2041', 'INV 2041').replace('PO-', 'po '),
  });
  expect([first.state, copy.waitingFor]).toEqual(['settling', [{ type: 'turn' }]]);
  expect((await settled(first)).run).toMatchObject({ state: 'paid', outcome: 'verified' });
  expect((await engine.wait(copy.id)).state).toBe('duplicate');
  expect((await engine.runs({ labels: ['invoice:INV 2041'] })).items).toMatchObject([
    { error: { code: 'already_applied', details: { runId: first.id } } },
  ]);
  expect(payments()).toMatchObject([{ amount: 1250.5, currency: 'EUR', iban: 'XX00111122223333444455' }]);
});

test.each([
  [invoice('new-account', 'V-200'), 'is not the account'],
  [invoice('small', 'V-200'), 'has 0 orders'],
  [invoice('small', 'V-300'), 'no vendor'],
  [{ vendor: 'V-100', text: invoice('small').text.replace('1,250.50', '1,250.51') }, 'asks for 1250.51 EUR'],
  [{ vendor: 'V-100', text: invoice('small').text.replace('EUR', 'GBP') }, 'asks for 1250.5 GBP'],
  [{ vendor: 'V-100', text: `${invoice('small').text}Follows po 7002.` }, 'names several orders'],
])('an invoice that does not match is not paid: %#', async (input, reason) => {
  const { submit, payments } = await desk();
  expect(await submit(input)).toMatchObject({
    state: 'mismatched',
    failures: [{ message: expect.stringContaining(reason) }],
  });
  expect(payments()).toEqual([]);
});

test('nothing is paid on part of a number, for another tenant, or on a PDF that nobody saw', async () => {
  const read = {
    invoice: '1',
    order: 'PO-7001',
    amount: 1250.5,
    currency: 'EUR',
    iban: 'XX00111122223333444455',
  };
  const model = scriptedModel([{ answer: read }, { answer: read }, { answer: read }]);
  const { submit, payments } = await desk({ offline: false, model });
  expect((await submit({ vendor: 'V-100', text: 'Order PO-70011' })).state).toBe('mismatched');
  expect((await submit(invoice('small'), { tenant: 'acme' })).state).toBe('mismatched');
  expect((await submit({ vendor: 'V-100', pdf: btoa('%PDF-1.7') })).state).toBe('reviewing.waiting');
  expect(payments()).toEqual([]);
});

test('a large one needs two people who see it, and reminds them after a day', async () => {
  const { engine, clock, settle, submit, decide, settled, payments, told } = await desk();
  const run = await submit(invoice('large'));
  await expect(decide(run, finance('sam'))).rejects.toMatchObject({ code: 'not_eligible' });
  await decide(run, finance('ann'));
  await clock.advance('1d', settle);
  expect(told).toEqual([expect.stringContaining('Invoice 2042 of V-100')]);
  expect((await engine.approvals()).items).toMatchObject([
    { signedBy: ['ann'], input: { text: invoice('large').text } },
  ]);
  expect(payments()).toEqual([]);
  const { run: paid } = await settled(await decide(run, finance('bob')));
  expect(paid).toMatchObject({ outcome: 'verified', evidence: [{ kind: 'check' }, { by: 'ann, bob' }] });
  expect(payments()).toMatchObject([{ amount: 18_400 }]);
});

test('a rejection with a comment goes back to the model, and one without ends the run', async () => {
  const read = {
    invoice: '2O42',
    order: 'PO-7002',
    amount: 18_400,
    currency: 'EUR',
    iban: 'XX00111122223333444455',
  };
  const model = scriptedModel([{ answer: read }, { answer: { ...read, invoice: '2042' } }]);
  const { submit, decide } = await desk({ offline: false, model });
  const again = await decide(
    await submit(invoice('large')),
    finance('ann', { decision: 'reject', comment: 'That is a zero' }),
  );
  expect(JSON.stringify(model.requests[1].messages)).toContain('That is a zero');
  expect(again.labels).toEqual(['vendor:V-100', 'invoice:2042']);
  expect(await decide(again, finance('bob', { decision: 'reject' }))).toMatchObject({
    state: 'rejected',
    outcome: 'failed',
  });
});

test('document-intake shows its approver the document', async () => {
  const { engine } = await desk();
  const text = 'This agreement binds both parties to pay a penalty.';
  await engine.wait((await engine.start(documentIntake, { name: 'Agreement', text })).id);
  expect((await engine.approvals()).items).toMatchObject([{ shows: ['text', 'pdf'], input: { text } }]);
});

test('its chart is under 70 lines', () => {
  expect(
    /machine: chart\([^]*/.exec(readFileSync('machines/payable.ts', 'utf8'))[0].split('\n').length,
  ).toBeLessThan(70);
});
