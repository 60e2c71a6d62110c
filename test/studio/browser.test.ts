import { once } from 'node:events';
import { serve as listen } from '@hono/node-server';
import { Hono } from 'hono';
import { check, createEngine, sqlite } from 'keelson';
import { createApp } from 'keelson/server';
import { expect, onTestFinished, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import documentIntake from '../../machines/document-intake.ts';
import researchBrief from '../../machines/research-brief.ts';
import weeklyReview from '../../machines/weekly-review.ts';
import { describeInBrowser } from '../support/browser.ts';
import { afterReading, checkOf, payOf, reviewOf, WRITTEN } from '../support/unseen-flows.ts';
import payout from './fixtures/payout.ts';
import { activeState, expectUsable, openPage, testEngine, testServer } from './harness.ts';

const MARKUP = '<img src=x onerror="document.title=1"><b id="injected">Pay $400</b>';
const PAYOUT = { payee: 'Brightside', amount: 1250.5 };

describeInBrowser('the studio', (browser) => {
  test('starts a run, watches it, approves it and scrubs it, and markup stays text', async () => {
    let answer;
    const delay = new Promise((resolve) => (answer = resolve));
    const engine = await testEngine(
      [documentIntake],
      [{ delay, text: MARKUP }, { json: { kind: 'contract', risk: 'high', reason: MARKUP } }],
    );
    const { page, problems, button, link, heading } = await openPage(
      browser(),
      (await testServer(engine)).url,
    );
    const expectOnlyText = async () => {
      await page.getByText(MARKUP).first().waitFor();
      expect(await page.locator('img, #injected').count()).toBe(0);
    };

    await link('document-intake').click();
    await link('Start a run').click();
    await button('Start').click();
    await page.getByText('Fill this in.').waitFor();
    await page.getByLabel('Name', { exact: true }).fill(MARKUP);
    const file = {
      name: 'deal.txt',
      mimeType: 'text/plain',
      buffer: Buffer.from(`\ufeff${MARKUP}`, 'utf16le'),
    };
    await page.getByLabel('Load from a file: Text').setInputFiles(file);
    await expect.poll(() => page.locator('textarea').inputValue(), { timeout: 20_000 }).toBe(MARKUP);
    await expectUsable(page);
    await button('Start').click();

    await heading('Running').waitFor();
    await activeState(page, 'classifying');
    answer();
    await activeState(page, 'reviewing');
    await page.locator('.k-box[data-state="classifying"]').click();
    await page.getByText('Repair 1 of 2').waitFor();
    await page.getByText(/^\$0\.0+\d+ for 2 calls/).waitFor();
    await expectOnlyText();
    await expectUsable(page);
    await page.keyboard.press('Escape');

    await link('Review').click();
    await page.getByText('This cannot be undone.').waitFor();
    await expectOnlyText();
    await page.getByLabel('Kind').selectOption('letter');
    await page.getByLabel('Comment').fill('Read it twice');
    await button('Approve').click();
    await button('Yes, approve').click();
    await link('See the run').click();
    await heading('Verified').waitFor();
    await page.getByText('Approved by local').waitFor();
    await expectUsable(page);
    const [{ id }] = (await engine.runs()).items;
    const log = await engine.log(id);
    expect(log.find(({ type }) => type === 'approval.decided')).toMatchObject({
      comment: 'Read it twice',
      value: { kind: 'letter', name: MARKUP },
    });

    const { seq } = log.find(({ type }) => type === 'model.called');
    await page.getByRole('slider').fill(String(seq));
    await page.waitForURL(`**?at=${seq}`);
    await page.reload();
    await activeState(page, 'classifying');
    expect(await page.locator('.k-box.visited[data-state="reviewing"]').count()).toBe(0);
    await button('To the end').click();
    await activeState(page, 'filed');
    expect(problems).toEqual([]);
  });

  test('shows findings and coverage, plays a path and steps by hand, under a prefix', async () => {
    const engine = await testEngine([payout]);
    const server = listen({
      fetch: new Hono().route('/flows', createApp(engine)).fetch,
      port: 0,
      hostname: '127.0.0.1',
    });
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}/flows`;
    const { page, problems, button, link, heading } = await openPage(browser(), url, 'workflows/payout', {
      colorScheme: 'dark',
      reducedMotion: 'no-preference',
    });

    await link('Values').click();
    await page.getByText('the input, a person (on samples, not proved)').waitFor();
    await link('Overview').click();
    await page.locator('.pin[data-state="explaining"]').click();
    await heading('Prompt').waitFor();
    await page.getByText('Warning: missing-why').first().waitFor();
    await expectUsable(page);

    await link('Paths').click();
    await page.locator('.k-arrow.uncovered[data-transition="telling:done:0"]').waitFor({ state: 'attached' });
    await page.getByRole('link', { name: /^1 paid/ }).click();
    // It plays by itself.
    await activeState(page, 'explaining');
    await button('To the end').click();
    await activeState(page, 'paid');
    await expectUsable(page);

    await link('Step by hand').click();
    for (const choice of [/CONFIRM/, 'explaining succeeds', 'reviewing is rejected']) {
      await page.locator('.choices a').filter({ hasText: choice }).first().click();
    }
    await heading('Failed').waitFor();
    await page.goBack();
    await link('reviewing is approved').waitFor();
    expect((await engine.runs()).items).toEqual([]);
    expect(problems).toEqual([]);
  });

  test('sends an event, retries with more budget, settles and cancels', async () => {
    const engine = await testEngine([payout], [{ json: { note: 'For December' } }]);
    const { page, button, link, heading } = await openPage(
      browser(),
      (await testServer(engine)).url,
      'workflows/payout/start',
    );
    const confirm = (name) => page.getByRole('dialog').getByRole('button', { name, exact: true }).click();

    await page.getByLabel('Payee', { exact: true }).fill('Brightside');
    await page.getByLabel('Amount').fill('9000');
    await button('Add to invoices').click();
    await page.getByLabel('Number', { exact: true }).fill('114');
    await page.getByLabel('Due').fill('2027-01-10 09:30');
    await button('Start').click();
    await page.locator('.field', { hasText: 'Amount' }).getByText('It must be at most 5,000.').waitFor();
    await page.getByLabel('Amount').fill('90');
    await button('Start').click();

    await button('Send an event').click();
    await page.getByLabel('Reference', { exact: true }).fill('A-17');
    await confirm('Send');
    await heading('Incomplete').waitFor();
    await button('Retry').click();
    await page.getByLabel(/^Model calls/).fill('1');
    await confirm('Retry');
    await link('Review').waitFor();
    const [approval] = (await engine.approvals()).items;
    expect(approval.input).toMatchObject({ amount: 90, invoices: [{ due: new Date('2027-01-10T09:30Z') }] });
    await engine.decide(approval.id, { decision: 'approve' });

    await button('Settle').click();
    await page.getByLabel(/^Yes/).check();
    await page.getByLabel('Receipt').fill('R-1');
    await confirm('Settle');
    await heading('Verified').waitFor();

    const other = await engine.start('payout', PAYOUT);
    await link('Runs').click();
    await page.getByRole('row', { name: /Verified/ }).waitFor();
    await expectUsable(page);
    await page.getByLabel('Outcome').selectOption('Waiting');
    await page.getByRole('row', { name: /Verified/ }).waitFor({ state: 'detached' });
    await link('payout').click();
    await button('Cancel run').click();
    await confirm('Cancel the run');
    await heading('Incomplete').waitFor();
    expect((await engine.get(other.id)).error.code).toBe('cancelled');
  });

  test('lets an approver sign in on a phone, and decide in plain words', async () => {
    const engine = await testEngine([payout], () => ({ json: { note: 'For December' } }));
    for (const payee of ['Brightside', 'Harbour']) {
      const { id } = await engine.start('payout', { ...PAYOUT, payee });
      await engine.send(id, { type: 'CONFIRM', reference: 'A-17' });
      await engine.wait(id);
      await engine.retry(id, { budget: { modelCalls: 1 } });
      await engine.wait(id);
    }
    const [first, second] = (await engine.approvals()).items;
    const secret = 'finance-secret-0123456789';
    const { url } = await testServer(engine, { tokens: [{ name: 'finance', scopes: ['approve'], secret }] });
    const { page, button, link, heading } = await openPage(browser(), url, '', { phone: true });

    await page.getByLabel('Access token').fill('wrong');
    await button('Sign in').click();
    await page.getByText('That token is not known here.').waitFor();
    await page.getByLabel('Access token').fill(secret);
    await button('Sign in').click();
    await page.getByRole('link', { name: /Amount: 1,250.50 Payee: Brightside/ }).click();
    await page.getByText('Sends the money by bank transfer').waitFor();
    expect(await page.locator('main').innerText()).toMatch(/^[^{}"]*1 day 23 hours left[^{}"]*$/);
    await expectUsable(page);

    await page.getByLabel('Amount').fill('1,200');
    await button('Approve').click();
    await page.getByText('can be read in two ways').waitFor();
    expect(await page.getByRole('dialog').count()).toBe(0);
    await page.getByLabel('Amount').fill('1200');
    await button('Approve').click();
    await button('Yes, approve').click();
    await heading('You approved this').waitFor();
    const decided = (await engine.log(first.runId)).find(({ type }) => type === 'approval.decided');
    expect(decided).toMatchObject({ by: 'finance', value: { amount: 1200 } });

    await link('Next request').click();
    await button('Reject').click();
    await button('Yes, reject').click();
    await heading('You rejected this').waitFor();
    expect((await engine.wait(second.runId)).error.code).toBe('approval_rejected');
    await button('Sign out').click();
    await heading('Sign in').waitFor();
  });

  test('shows an approver what failed and what a model wrote, and pays what they confirm', async () => {
    const paid = [];
    const Cents = z.object({ iban: z.string(), cents: z.number().transform((dollars) => dollars * 100) });
    const keep = { actions: assign(({ event }) => event.output.value) };
    const workflow = afterReading({
      checkingAccount: check({ input: z.any(), run: () => ({ pass: false, reason: MARKUP }) }),
      reviewing: [
        reviewOf({ input: Cents, editable: ['cents'], covers: ['paying'] }),
        { onDone: keep, onError: undefined },
      ],
      paying: payOf({ input: Cents, irreversible: true, run: ({ cents }) => paid.push(cents) }),
    });
    const engine = await testEngine([workflow], () => ({ json: { ...WRITTEN, cents: 50 } }));
    const { id, waitingFor } = await engine.wait((await engine.start('payment', {})).id);
    const { url } = await testServer(engine);
    const { page, problems, button, heading } = await openPage(
      browser(),
      url,
      `approvals/${waitingFor[0].id}`,
      { phone: true },
    );

    await page.getByText(MARKUP).waitFor();
    await page.getByText('It overrules any failed check').waitFor();
    const marked = () => page.locator('dt:has(.by-model)').allInnerTexts();
    expect(await marked()).toEqual(['IBAN\nFrom an AI model', 'Cents\nFrom an AI model']);
    expect(await page.getByLabel('Cents').inputValue()).toBe('5000');
    await expectUsable(page);
    await page.getByLabel('Cents').fill('4000');
    await expect.poll(marked).toEqual(['IBAN\nFrom an AI model']);
    await button('Approve').click();
    await page.getByRole('dialog').getByText('despite 1 failure').waitFor();
    await button('Yes, approve').click();
    await heading('You approved this').waitFor();
    expect((await engine.wait(id)).outcome).toBe('verified');
    expect(paid).toEqual([4000]);
    expect(await page.locator('#injected').count()).toBe(0);
    expect(problems).toEqual([]);
  });

  test('tells a second approver whose decision counted, and shows what left unseen', async () => {
    const workflow = afterReading({
      checking: checkOf(({ cents }) => cents > 0),
      paying: payOf(),
      reviewing: reviewOf(),
    });
    const engine = await testEngine([workflow], () => ({ json: WRITTEN }));
    const { id, waitingFor } = await engine.wait((await engine.start('payment', {})).id);
    const { url } = await testServer(engine);
    const { page, button, link, heading } = await openPage(browser(), url, `approvals/${waitingFor[0].id}`);
    await button('Approve').click();
    // The colleague's decision comes while this one is on its way.
    await page.route('**/v1/approvals/*', async (route) => {
      if (route.request().method() === 'POST')
        await engine.decide(waitingFor[0].id, { decision: 'approve', by: 'ann', comment: MARKUP });
      await route.continue();
    });
    await button('Yes, approve').click();
    await heading('This was decided before you').waitFor();
    const expectAnnsDecision = async () => {
      await page.getByText(/already approved by ann on/).waitFor();
      const text = await page.locator('.request').innerText();
      for (const part of [MARKUP, WRITTEN.iban]) expect(text).toContain(part);
      expect(text).not.toContain('is recorded');
    };
    await expectAnnsDecision();
    await expectUsable(page);
    await page.reload();
    await expectAnnsDecision();

    await link('See the run').click();
    await heading('Unseen values').waitFor();
    await page
      .getByText('iban, from the model step in reading, reached the effect in paying unseen.')
      .waitFor();
    await page.getByText('The check in checking was given iban, and did not read it.').waitFor();
    await page.getByText('Approved again by local').waitFor();
    await expectUsable(page);
    expect((await engine.get(id)).outcome).toBe('unverified');
  });

  test('streams a model’s text, and the chart answers to the keyboard', async () => {
    let finish;
    const model = {
      call(_request, { onText }) {
        // Text is never stored, so it is said until the page has seen it.
        const speaking = setInterval(() => onText('thinking aloud '), 20);
        return new Promise((resolve) => (finish = resolve)).finally(() => clearInterval(speaking));
      },
    };
    const engine = await createEngine({ workflows: [researchBrief], store: sqlite(':memory:'), model });
    onTestFinished(() => engine.close({ grace: 0 }));
    const { id } = await engine.start('research-brief', { topic: 'Backups' });
    const { page, problems, button, heading } = await openPage(
      browser(),
      (await testServer(engine)).url,
      `runs/${id}`,
    );
    await page.getByText('thinking aloud').waitFor();
    finish({ type: 'rejected', message: 'No' });
    await heading('Failed').waitFor();

    const width = async () => (await page.locator('.picture').boundingBox()).width;
    const fitted = await width();
    await page.locator('.k-box[tabindex="0"]').focus();
    await page.keyboard.press('Enter');
    await heading('planning').waitFor();
    await page.keyboard.press('+');
    await expect.poll(width).toBeCloseTo(fitted * 1.25, 0);
    await button('Fit the chart').click();
    await expect.poll(width).toBeCloseTo(fitted, 0);
    await page.locator('.k-box[tabindex="0"]').focus();
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('o');
    await page.locator('.k-box[data-state="researching/searching"]').waitFor();
    expect(problems).toEqual([]);
  });

  test('redraws on a reload, shows a load error, and finds its server again', async () => {
    const server = await testServer(await testEngine([payout]));
    const { page, button, link, heading } = await openPage(browser(), server.url, 'schedules');
    await heading('Nothing is scheduled').waitFor();

    server.swap(new Error('machines/payout.ts:3: Unexpected token'));
    await page.getByRole('alert').getByText('machines/payout.ts:3').waitFor();
    const engine = await testEngine([weeklyReview]);
    server.swap(engine);
    await link('weekly-review').waitFor();
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
    await button('Pause').click();
    await page.getByText('None until it is resumed.').waitFor();

    await server.close();
    await page.getByText('Disconnected.').waitFor();
    await expectUsable(page);
    await engine.resumeSchedule('weekly-review');
    await testServer(engine, { port: Number(new URL(server.url).port) });
    await button('Pause').waitFor();
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
  });
});
