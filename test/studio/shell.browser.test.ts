import { expect, test } from 'vitest';
import weeklyReview from '../../machines/weekly-review.ts';
import { describeInBrowser } from '../support/browser.ts';
import { approving, ask, Transfer } from './fixtures/desk.ts';
import { expectUsable, openPage, pollNow, testEngine, testServer } from './harness.ts';

const ALL = ['read', 'run', 'approve'];

describeInBrowser("the studio's shell", (browser) => {
  /** `session.user` is who the host application says is signed in. */
  async function hosted(user) {
    const engine = await testEngine([approving('transfer', Transfer), weeklyReview]);
    const id = await ask(engine, 'transfer', { payee: 'Harbour', amount: 20 }, { tenant: 'acme' });
    const session = { user };
    const { url } = await testServer(engine, { authenticate: () => session.user });
    return { engine, id, session, open: (address, options) => openPage(browser(), url, address, options) };
  }

  test("sends someone who is signed out to the application's sign-in, and asks for no token", async () => {
    const { session, open } = await hosted(undefined);
    const { page, button, heading } = await open('approvals');
    await page.getByText('Sign in to the application').waitFor();
    expect(await page.locator('input').count()).toBe(0);
    session.user = { name: 'ann', scopes: ['approve'] };
    await button('I have signed in').click();
    await heading('Approvals').waitFor();
  });

  test('decides nothing under another name than the one that it shows', async () => {
    const { engine, id, session, open } = await hosted({ name: 'Zoë + Ann', scopes: ALL });
    const { page, button } = await open(`approvals/${id}`);
    await button('Approve').click();
    await page.route('**/v1/approvals/*', (route) => {
      if (route.request().method() === 'POST') session.user = { name: 'bob', scopes: ALL };
      return route.fallback();
    });
    await button('Yes, approve').click();
    await page.getByText('You are now signed in as bob, not Zoë + Ann.').waitFor();
    expect(await page.locator('.top-bar .me').innerText()).toBe('bob');
    expect((await engine.approvals()).items).toHaveLength(1);
  });

  test('offers nothing that the scopes forbid', async () => {
    const { id, session, open } = await hosted({ name: 'ann', scopes: ['read'], tenant: 'acme' });
    const { page, link, heading } = await open(`runs/${id.split('.')[0]}`);
    const visit = (address) => page.evaluate((hash) => (location.hash = hash), `#/${address}`);
    const actions = () => page.locator('main button.button').allInnerTexts();
    await link('See the request').waitFor();
    expect([await actions(), await link('Schedules').count()]).toEqual([[], 0]);
    await link('See the request').click();
    await page.getByText('does not let you decide it').waitFor();
    expect(await actions()).toEqual([]);
    await visit('workflows/transfer/start');
    await page.getByText('does not let you start a run').waitFor();

    session.user = { name: 'ann', scopes: ['approve'] };
    await visit('runs');
    await page.reload();
    await heading('Your sign-in does not let you see this').waitFor();
    expect(await page.getByRole('navigation').count()).toBe(0);
  });

  test('warns while a list cannot be read again', async () => {
    const { open } = await hosted({ name: 'ann', scopes: ALL });
    const { page, link } = await open('runs');
    await link('transfer · acme').waitFor();
    await page.route('**/v1/runs?*', (route) => route.fulfill({ status: 502, body: 'Bad gateway' }));
    const warning = page.getByText('This page could not be updated.');
    await pollNow(page);
    await warning.waitFor();
    await page.unrouteAll();
    await pollNow(page);
    await warning.waitFor({ state: 'detached' });
  });

  test('takes a double click on Pause as one, though Resume is there by the second', async () => {
    const { engine, open } = await hosted({ name: 'ann', scopes: ALL });
    const { page, button, link } = await open('schedules');
    const posts = [];
    page.on(
      'request',
      (request) => request.method() === 'POST' && posts.push(request.url().split('/').at(-1)),
    );
    await button('Pause').click();
    await button('Resume').hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await link('Runs').click();
    await link('transfer · acme').waitFor();
    expect(posts).toEqual(['pause']);
    expect(await engine.schedules()).toMatchObject([{ paused: true }]);
  });

  test('fits a phone of 360 pixels, where nothing covers the request', async () => {
    const { id, open } = await hosted({
      name: 'annabel.featherstonehaugh@accounts-payable.example.com',
      scopes: ALL,
    });
    const { page, button } = await open(`approvals/${id}`, { phone: true, colorScheme: 'dark' });
    await button('Approve').waitFor();
    await expectUsable(page);
    const box = (selector) => page.locator(selector).boundingBox();
    const [name, theme, main, nav] = await Promise.all(
      ['.me', '.top-bar .icon-button', 'main', 'nav'].map(box),
    );
    expect(name.x + name.width).toBeLessThanOrEqual(theme.x);
    expect(theme.x + theme.width).toBeLessThanOrEqual(360);
    expect(main.y + main.height).toBeLessThanOrEqual(nav.y);
    const comment = await box('label.card');
    expect((await box('.decide')).y).toBeGreaterThan(comment.y + comment.height);
  });
});
