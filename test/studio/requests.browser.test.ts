import { join } from 'node:path';
import { approval, chart, createEngine, effect, sqlite, StepError, workflow } from 'keelson';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { approvalLines } from '../../src/cli/print/run.ts';
import { describeInBrowser } from '../support/browser.ts';
import { scratch } from '../server/harness.ts';
import { approving, ask, Transfer } from './fixtures/desk.ts';
import { expectUsable, loseReply, openPage, pollNow, testEngine, testServer } from './harness.ts';

const HARBOUR = { payee: 'Harbour', amount: 900 };
const Amount = z.object({ amount: z.number() });

/** Asks in the state `asking`, and then pays. */
const paying = (asking, options = {}, pay = {}) =>
  workflow({
    name: 'transfer',
    ...options,
    machine: chart({
      input: Amount,
      actors: {
        review: approval({ input: Amount, covers: ['pay'] }),
        pay: effect({ input: Amount, output: z.void(), irreversible: true, run() {}, ...pay }),
      },
    }).createMachine({
      initial: asking,
      states: {
        [asking]: { invoke: { src: 'review', onDone: 'paying' } },
        paying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: { type: 'final' },
      },
    }),
  });

describeInBrowser('what the studio says of a request or a settlement', (browser) => {
  async function open(engine, address, scopes = ['approve']) {
    const { url } = await testServer(engine, { authenticate: () => ({ name: 'ann', scopes }) });
    const studio = await openPage(browser(), url, address);
    return { ...studio, dialog: studio.page.locator('dialog[open]') };
  }

  /** A request that was asked under one version, with `next` deployed since. */
  async function redeployed(next) {
    const db = join(scratch(), 'runs.db');
    const old = await createEngine({ workflows: [paying('reviewing')], store: sqlite(db) });
    const id = await ask(old, 'transfer', { amount: 5 });
    await old.close();
    const engine = await createEngine({
      workflows: [next],
      store: sqlite(db),
      logger: { info() {}, warn() {}, error() {} },
    });
    onTestFinished(() => engine.close({ grace: 0 }));
    const runId = id.split('.')[0];
    await expect.poll(async () => (await engine.get(runId)).waitingFor[0]?.id).not.toBe(id);
    return { engine, id };
  }

  test('warns that a fork may pay again, as does a fork of that one', async () => {
    const engine = await testEngine([approving('transfer', Transfer)]);
    const source = await engine.decide(await ask(engine, 'transfer', HARBOUR), { decision: 'approve' });
    await engine.wait(source.id);
    const fork = await engine.fork(source.id, { at: 'paying', repeatEffects: true, by: 'olga' });
    const [{ id }] = (await engine.wait(fork.id)).waitingFor;
    const { page, button, dialog } = await open(engine, `approvals/${id}`);
    await page.locator('.request-card').getByText('May pay or send twice').waitFor();
    await button('Approve').click();
    for (const part of [page.locator('.request .notice').first(), dialog])
      expect(await part.innerText()).toMatch(new RegExp(`second time.*${source.id}, made by olga`, 's'));
    await expectUsable(page);
    expect(JSON.stringify(approvalLines(await engine.approval(id), true, 200))).toMatch(
      /made by olga.*may repeat/,
    );

    const second = await engine.wait((await engine.fork(fork.id, { at: 'reviewing' })).id);
    expect((await engine.approval(second.waitingFor[0].id)).repeatEffects).toBe(true);
  });

  test('does not say that a fork went ahead, when its source had paid', async () => {
    const engine = await testEngine([approving('transfer', Transfer)]);
    const first = await ask(engine, 'transfer', HARBOUR);
    const fork = await engine.wait((await engine.fork(first.split('.')[0], { at: 'reviewing' })).id);
    await engine.wait((await engine.decide(first, { decision: 'approve' })).id);
    const { page, button } = await open(engine, `approvals/${fork.waitingFor[0].id}`);
    await button('Approve').click();
    await button('Yes, approve').click();
    await page.getByText('It was not carried out').waitFor();
  });

  test('sums wide rows, folds none that have no sum, and shows empty text as that', async () => {
    const wide = Object.fromEntries('a b c d e f g h'.split(' ').map((name) => [name, name]));
    const rows = (more) => Array.from({ length: 8 }, (_, index) => more(index + 1));
    const Rows = z.array(z.looseObject({}));
    const engine = await testEngine([
      approving('batch', z.object({ wide: Rows, other: Rows, note: z.string() })),
    ]);
    const id = await ask(engine, 'batch', {
      wide: rows((amount) => ({ ...wide, amount })),
      other: rows((betrag) => ({ betrag })),
      note: '',
    });
    const { page, button, dialog } = await open(engine, `approvals/${id}`);
    await button('Approve').click();
    expect(await dialog.innerText()).toMatch(/Total amount: 36.*Empty text/s);
    expect(await dialog.locator('tbody tr').count()).toBe(8);
    await expectUsable(page);
  });

  test('does not call a signature late whose reply was lost', async () => {
    const engine = await testEngine([approving('transfer', Transfer, { count: 2 })]);
    const id = await ask(engine, 'transfer', HARBOUR);
    const { page, button, heading } = await open(engine, `approvals/${id}`);
    await loseReply(page, '**/v1/approvals/*');
    await button('Approve').click();
    await button('Yes, approve').click();
    await expect.poll(async () => (await engine.approval(id)).signedBy).toEqual(['ann']);
    await engine.decide(id, { decision: 'reject', by: 'bo' });
    await pollNow(page);
    await heading('This was rejected').waitFor();
    expect(await page.getByText('changed nothing').count()).toBe(0);
  });

  test('does not count a signer twice, whose changes come to nothing', async () => {
    const engine = await testEngine([approving('transfer', Transfer, { count: 2, editable: ['payee'] })]);
    const id = await ask(engine, 'transfer', HARBOUR);
    await engine.decide(id, { decision: 'approve', by: 'ann' });
    const { page, button, dialog } = await open(engine, `approvals/${id}`);
    await page.getByLabel('Payee').fill('harbour');
    await button('Approve').click();
    expect(await dialog.innerText()).toContain('The work goes ahead once all have signed.');
  });

  test('offers no decision on a stranded run', async () => {
    const { engine, id } = await redeployed(paying('deciding'));
    const { page, button } = await open(engine, `approvals/${id}`);
    await page.getByText('Nobody can decide this for now').waitFor();
    expect(await button('Approve').count()).toBe(0);
  });

  test('leads to the request that a migration asked again, and says that its figures mix charts', async () => {
    const migrate = () => ({ state: 'deciding', context: { amount: 10 } });
    const { engine, id } = await redeployed(paying('deciding', { version: 2, migrate }));
    const { page, link, button } = await open(engine, `approvals/${id}`, ['approve', 'read']);
    await page.getByText('the workflow was changed while it waited').waitFor();
    await link('See the new request').click();
    await button('Approve').waitFor();
    await page.evaluate(() => void (location.hash = '#/workflows/transfer/stats'));
    await page.getByText('include runs under 1 other chart').waitFor();
  });

  test('does not offer to run an effect of a cancelled run again', async () => {
    const output = z.object({ cents: z.number().transform((dollars) => dollars * 100) });
    const run = () => Promise.reject(new StepError('No answer', { uncertain: true }));
    const engine = await testEngine([paying('reviewing', {}, { output, run })]);
    const { id } = await engine.decide(await ask(engine, 'transfer', { amount: 5 }), { decision: 'approve' });
    expect((await engine.wait(id)).waitingFor[0].resumes).toBeUndefined();
    await engine.cancel(id);
    const { page, button, dialog } = await open(engine, `runs/${id}`, ['read', 'run']);
    await button('Settle').click();
    await page.getByLabel('Yes. Record its output').check();
    expect(await dialog.innerText()).toMatch(/does not run it again.*Its schema converts this/s);
  });
});
