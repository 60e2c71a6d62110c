import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeInBrowser } from '../support/browser.ts';
import { approving, ask, Batch, invoicePdf, payments, Transfer } from './fixtures/desk.ts';
import {
  expectUsable,
  hold,
  loseReply,
  NEW_YORK,
  openPage,
  pollNow,
  testEngine,
  testServer,
} from './harness.ts';

const HARBOUR = { payee: 'Harbour', amount: 18_400.5 };
const DECISIONS = '**/v1/approvals/*';

describeInBrowser("the studio's approvals", (browser) => {
  /** With `as`, that person is signed in. */
  async function desk(workflows, { as, ...options } = {}) {
    const engine = await testEngine(workflows);
    const { url } = await testServer(
      engine,
      as && { authenticate: () => ({ name: as, scopes: ['approve'] }) },
    );
    const open = async (address) => {
      const studio = await openPage(browser(), url, address, options);
      const decide = async (word) => {
        await studio.button(word).click();
        await studio.button(`Yes, ${word.toLowerCase()}`).click();
      };
      return { ...studio, decide, text: () => studio.page.locator('.request').innerText() };
    };
    return { engine, open };
  }

  /** One transfer, with its request open on the page. */
  async function request(options = {}, how = { as: 'bob' }) {
    const paid = [];
    const { engine, open } = await desk([approving('transfer', Transfer, options, paid)], how);
    const id = await ask(engine, 'transfer', HARBOUR);
    const studio = await open(`approvals/${id}`);
    await studio.button('Approve').waitFor();
    return { ...studio, engine, id, paid };
  }

  test.each([
    ['approval', 'Approve', {}, undefined],
    ['rejection', 'Reject', { as: 'bob' }, 'ann'],
  ])(
    'tell someone whose %s came second that it changed nothing, and what was done',
    async (noun, word, how, by) => {
      const { page, engine, id, heading, decide, text } = await request({}, how);
      await page.route(DECISIONS, async (route) => {
        // Without a sign-in, the colleague is `local` too.
        if (route.request().method() === 'POST')
          await engine.decide(id, { decision: 'approve', by: by ?? 'local' });
        await route.fallback();
      });
      await decide(word);
      await heading('This was decided before you').waitFor();
      for (const part of [
        `Your ${noun} changed nothing`,
        'The bank is told to pay',
        'cannot be undone',
        '18,400.50',
      ])
        expect(await text()).toContain(part);
    },
  );

  test('cannot be left while a decision is on its way', async () => {
    const { page, button, heading, decide } = await request();
    const release = await hold(page, DECISIONS, 'POST');
    await decide('Approve');
    await page.getByText('it cannot be called back').waitFor();
    expect(await button('Go back').isDisabled()).toBe(true);
    for (const key of ['Escape', 'Escape']) await page.keyboard.press(key);
    await page.getByRole('dialog').waitFor();
    release();
    await heading('You approved this').waitFor();
  });

  test('find out what became of a decision whose reply was lost', async () => {
    const { page, heading, decide, text } = await request();
    await loseReply(page, DECISIONS);
    await decide('Approve');
    await heading('You approved this').waitFor();
    expect(await text()).not.toContain('changed nothing');
  });

  test('say that a decision is in doubt, and that a rejection after it came too late', async () => {
    const { page, heading, decide, text } = await request();
    await hold(page, '**/v1/approvals/*?omit=true', 'GET');
    await loseReply(page, DECISIONS);
    await decide('Approve');
    await page.getByText('your decision may have been recorded').waitFor();
    await decide('Reject');
    await heading('You approved this').waitFor();
    expect(await text()).toContain('Your later rejection changed nothing.');
  });

  test('notice that an open request has closed, and download its attachment once', async () => {
    const { engine, open } = await desk([approving('transfer', Transfer, { shows: ['pdf'] })]);
    const pdf = invoicePdf(50_000);
    const id = await ask(engine, 'transfer', { ...HARBOUR, pdf });
    const { page, problems, button, link, heading } = await open(`approvals/${id}`);
    await button('View').click();
    const shown = await page.locator('iframe').getAttribute('src');
    expect(shown).toMatch(/^blob:/);
    const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()]);
    expect(download.suggestedFilename()).toBe(`transfer-${id.replace('.', '-')}-pdf.pdf`);
    expect(Buffer.concat(await (await download.createReadStream()).toArray()).toString('base64')).toBe(pdf);
    expect(problems.filter((problem) => !problem.startsWith('Loaded '))).toEqual([]);

    const polls = [/approvals\?/, /approvals\/\w/].map(async (url) =>
      (await page.waitForResponse(url)).text(),
    );
    await pollNow(page);
    for (const poll of await Promise.all(polls)) expect(poll).toContain('"pdf":{"omitted"');
    await button('Approve').click();
    await engine.decide(id, { decision: 'reject', by: 'ann' });
    await pollNow(page);
    await heading('This was rejected').waitFor();
    expect(await page.getByRole('dialog').count()).toBe(0);
  });

  test('never open an attachment as a page, whatever it starts with', async () => {
    const { engine, open } = await desk([
      approving('files', z.object({ page: z.base64(), posing: z.base64() })),
    ]);
    const html = '<script>top.document.title = "ran"</script>';
    const id = await ask(engine, 'files', { page: btoa(html), posing: btoa(`%PDF-${html}`) });
    const { page, button } = await open('approvals');
    await page.evaluate(() => {
      const make = URL.createObjectURL.bind(URL);
      window.types = [];
      URL.createObjectURL = (blob) => window.types.push(blob.type) && make(blob);
    });
    await page.locator(`[data-id="${id}"] a`).click();
    await expect.poll(() => page.evaluate('types')).toEqual(['application/octet-stream', 'application/pdf']);
    expect(await button('View').count()).toBe(1);
  });

  test('check changes before the confirmation, which shows them as they will be paid', async () => {
    const { page, paid, button, link, heading } = await request(
      { editable: ['payee', 'amount'] },
      { as: 'bob', phone: true },
    );
    await page.getByLabel('Amount').fill('60000');
    await button('Approve').click();
    await page.getByText('It must be at most 50,000.').waitFor();
    expect(await page.getByRole('dialog').count()).toBe(0);
    await page.getByLabel('Amount').fill('1200');
    await page.getByLabel('Payee').fill(' kite ');
    await link('All requests').click();
    await page.getByRole('link', { name: /Amount: 18,400.50 EUR/ }).click();
    await button('Approve').click();
    expect(await page.getByRole('dialog').innerText()).toMatch(
      /KITE[^]*1,200\s+was 18,400.50[^]*You decide as bob/,
    );
    await expectUsable(page);
    await button('Yes, approve').click();
    await heading('You approved this').waitFor();
    await expect.poll(() => paid).toMatchObject([{ payee: 'KITE', amount: 1200 }]);
  });

  test('let a union be changed to another of its arms', async () => {
    const paid = [];
    const method = z.discriminatedUnion('by', [
      z.object({ by: z.literal('card'), last4: z.string() }),
      z.object({ by: z.literal('bank'), iban: z.string() }),
    ]);
    const { engine, open } = await desk([
      approving('refund', z.object({ method }), { editable: ['method'] }, paid),
    ]);
    const { page, decide } = await open(
      `approvals/${await ask(engine, 'refund', { method: { by: 'card', last4: '4242' } })}`,
    );
    expect(await page.getByLabel('Last4').inputValue()).toBe('4242');
    await page.getByLabel('Method').selectOption('Bank');
    await page.getByLabel('IBAN').fill('XX00');
    await decide('Approve');
    await expect.poll(() => paid).toEqual([{ method: { by: 'bank', iban: 'XX00' } }]);
  });

  test('show 40 payments as a table, with their total and the row that was changed', async () => {
    const paid = [];
    const { engine, open } = await desk([approving('batch', Batch, { editable: ['payments'] }, paid)], {
      device: NEW_YORK,
    });
    const given = payments(40).with(3, { ...payments(4)[3], due: new Date('2026-11-01T06:30Z') });
    const { page, button, text } = await open(`approvals/${await ask(engine, 'batch', { payments: given })}`);
    await page.getByRole('link', { name: /40 items · Total amount: 118,004.00/ }).waitFor();
    await page.getByRole('row', { name: /^1 Supplier 1 .* Sun, Jan 10, 2027 .* 1,000.10$/ }).waitFor();
    await page.getByTitle('Change Payments 17').click();
    await page.getByLabel('Amount').fill('600.1');
    await page.getByRole('row', { name: /^17 Changed Supplier 17 .* 600.10 was 2,600.10$/ }).waitFor();
    expect(await text()).toContain('Total amount: 116,004.00 was 118,004.00');
    expect((await page.locator('.request').boundingBox()).height).toBeLessThan(2600);
    await expectUsable(page);
    await button('Approve').click();
    expect(await page.getByRole('dialog').innerText()).toMatch(/Supplier 17[^]*116,004.00/);
    await button('Yes, approve').click();
    await expect.poll(() => paid).toEqual([{ payments: given.with(16, { ...given[16], amount: 600.1 }) }]);
  });

  test('say who has signed, that a change voids their signature, and that it is signed anew', async () => {
    const { page, engine, id, paid, button, heading, text } = await request({
      count: 2,
      editable: ['amount'],
    });
    await page.getByText('It needs 2 signatures. Nobody has signed yet.').waitFor();
    await engine.decide(id, { decision: 'approve', by: 'ann' });
    await pollNow(page);
    await page.getByText('Signed so far by ann. 1 more person must sign.').waitFor();
    await page.getByLabel('Amount').fill('12000');
    await page.getByText('Your changes void the signature of ann.').waitFor();
    await button('Approve').click();
    expect(await page.getByRole('dialog').innerText()).toMatch(
      /void the signature of ann[^]*once all have signed/,
    );
    await loseReply(page, DECISIONS);
    await button('Yes, approve').click();
    await heading('You signed this').waitFor();
    expect(await text()).toContain('Signed so far by bob. 1 more person must sign.');
    expect(paid).toEqual([]);
  });

  test('lead from a request that a signer changed to the new one, which says what was changed', async () => {
    const { page, engine, id, button, link, heading, text } = await request({
      count: 2,
      editable: ['amount'],
    });
    await engine.decide(id, { decision: 'approve', by: 'ann', value: { amount: 12_000 } });
    await pollNow(page);
    await page.getByText('because ann changed its details').waitFor();
    await link('See the new request').click();
    await page.getByText('A signer has changed this since it was first asked: Amount.').waitFor();
    await button('Approve').click();
    await page.getByText('With your signature the work goes ahead.').waitFor();
    await button('Yes, approve').click();
    await heading('You approved this').waitFor();
    expect(await text()).toMatch(/approved by ann and bob[^]*12,000/);
  });

  test('count, search, filter and order 120 requests, show a new one, and keep the place', async () => {
    const workflows = [approving('transfer', Transfer), approving('urgent', Transfer, { expires: '1h' })];
    const { engine, open } = await desk(workflows, { as: 'bob', phone: true });
    const ids = [];
    for (let index = 0; index < 120; index++)
      ids.push(
        await ask(
          engine,
          'transfer',
          { payee: `Payee ${index}`, amount: 5000 + index },
          { labels: [`po:x${index}`] },
        ),
      );
    const { page, link, decide } = await open('approvals');
    const cards = page.locator('.request-card');
    const listed = () => page.locator('[data-id]').evaluateAll((all) => all.map(({ dataset }) => dataset.id));
    await page.getByText('120 open').waitFor();
    const order = await listed();
    const urgent = await ask(engine, 'urgent', HARBOUR);
    await page.getByText('121 open').waitFor();
    expect(await listed()).toEqual([...order, urgent]);

    for (const [search, found] of [
      ['payee 117', ids[117]],
      ['5,118', ids[118]],
      ['po:x119', ids[119]],
    ]) {
      await page.getByLabel('Search the requests').fill(search);
      await expect.poll(listed).toEqual([found]);
    }
    await page.getByText('1 of 121 open').waitFor();
    await expectUsable(page);
    await page.getByLabel('Search the requests').fill('');
    await page.getByLabel('Workflow').selectOption('Urgent');
    await expect.poll(listed).toEqual([urgent]);
    await page.getByLabel('Workflow').selectOption('');
    await page.getByLabel('Sort').selectOption('Newest first');
    await expect.poll(listed).toEqual([...order, urgent].reverse());
    await page.getByLabel('Sort').selectOption('By deadline');
    await expect
      .poll(async () => (await listed()).indexOf(order[0]) < 10 && (await listed())[0])
      .toBe(urgent);

    const sorted = await listed();
    await cards.nth(70).click();
    await decide('Approve');
    await link('Next request').click();
    await page.waitForURL(`**/approvals/${sorted[71]}?order=deadline`);
    await link('All requests').click();
    const top = async () => (await page.locator(`[data-id="${sorted[71]}"]`).boundingBox()).y;
    await expect.poll(async () => Math.abs((await top()) - 370)).toBeLessThan(250);
  });
});
