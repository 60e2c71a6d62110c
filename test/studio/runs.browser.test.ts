import { join } from 'node:path';
import { effect, sqlite } from 'keelson';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { parseTokens } from '../../server/tokens.ts';
import researchBrief from '../../machines/research-brief.ts';
import { keelson } from '../cli/cli.ts';
import { oneStep, scratch } from '../server/harness.ts';
import { describeInBrowser } from '../support/browser.ts';
import { audit, claim, deploy, refund } from './fixtures/refund.ts';
import {
  activeState,
  expectUsable,
  loseReply,
  marked,
  openPage,
  pollNow,
  testEngine,
  testServer,
} from './harness.ts';

/** A run that waits in `reviewing`, and an engine that has taken it over under other code. */
async function redeployed(next, first = {}) {
  const db = join(scratch(), 'runs.db');
  const old = await deploy([refund(first)], { store: sqlite(db) });
  const { id } = await claim(old, 'Ada');
  await old.close();
  const engine = await deploy([refund(next)], { store: sqlite(db) });
  await expect
    .poll(async () => (await engine.log(id)).some(({ type }) => type === 'run.upgraded'))
    .toBe(true);
  return { engine, id, db, url: (await testServer(engine)).url };
}

/** The mail server is down until `mend` is called. */
async function outage(options = {}) {
  let isDown = true;
  const paid = [];
  const tell = () => {
    if (isDown) throw new Error('The mail server is down');
  };
  const engine = await deploy([refund({ paid, tell })]);
  return { engine, paid, mend: () => (isDown = false), url: (await testServer(engine, options)).url };
}

describeInBrowser('runs in the studio', (browser) => {
  test('lights no check that was inserted behind a run, here, in the API or on the command line', async () => {
    const branches = [{ guard: ({ event }) => event.output.amount > 10, target: 'screening' }, 'reviewing'];
    const { id, db, url } = await redeployed({
      states: {
        reading: { invoke: { src: 'read', onDone: branches } },
        screening: { invoke: { src: 'fraud', onDone: 'reviewing' } },
      },
    });
    const { page, link, problems } = await openPage(browser(), url, `runs/${id}`);
    await activeState(page, 'reviewing');
    expect(await marked(page, 'visited')).toEqual(['reading', 'reviewing']);
    expect(await marked(page, 'taken')).toEqual(['reading:done:1']);
    await expectUsable(page);

    const svg = await (await fetch(`${url}/v1/runs/${id}/diagram`)).text();
    expect([...svg.matchAll(/k-arrow[^"]* taken" data-transition="(.*?)"/g)].map(([, each]) => each)).toEqual(
      ['reading:done:1'],
    );
    expect((await keelson(['diagram', '--run', id, '--db', db])).stdout).toBe(svg);

    await page.getByText('The workflow changed during this run').waitFor();
    await link('See the earlier chart').click();
    await expect.poll(() => marked(page, 'taken')).toEqual(['reading:done:0']);
    expect(await page.locator('[data-state="screening"]').count()).toBe(0);
    expect(problems).toEqual([]);
  });

  test('does not call a workflow changed whose guard was only written otherwise, as by a bundler', async () => {
    const guarded = (guard) => ({
      states: { reading: { invoke: { src: 'read', onDone: [{ guard, target: 'reviewing' }, 'reviewing'] } } },
    });
    const { id, url } = await redeployed(
      guarded(({ event: e }) => e.output.amount > 10),
      guarded(({ event }) => event.output.amount > 10),
    );
    const { page } = await openPage(browser(), url, `runs/${id}`);
    await page.getByText('the same states and steps').waitFor();
    expect(await page.getByText('The workflow changed').count()).toBe(0);
  });

  test('keeps the kinds of earlier steps, and the links of evidence, after a migration', async () => {
    const { engine, id, url } = await redeployed({
      version: 2,
      migrate: ({ context }) => ({ state: 'signing', context }),
      states: {
        reading: null,
        reviewing: null,
        paying: null,
        telling: null,
        paid: null,
        declined: null,
        parsing: { invoke: { src: 'read', onDone: 'signing' } },
        signing: { invoke: { src: 'review', onDone: 'signed' } },
        signed: { type: 'final' },
      },
    });
    await engine.decide((await engine.wait(id)).waitingFor[0].id, { decision: 'approve', by: 'ann' });
    const { page, heading } = await openPage(browser(), url, `runs/${id}`);
    await activeState(page, 'signed');
    expect(await marked(page, 'visited')).toEqual(['signed', 'signing']);
    await page.locator('.invocation', { hasText: 'reading' }).locator('.icon-model').waitFor();
    await page.getByText('Approved by ann').click();
    await page.getByText('Was approved by ann').waitFor();
    await page.locator('.k-box[aria-pressed="true"][data-state="signing"]').waitFor();
    await page.locator('.invocation', { hasText: 'reading' }).click();
    await heading('reading').waitFor();
    await page.locator('.panel').getByText('Claims are free text').waitFor();
  });

  test('sees someone else’s retry, and keeps the error from before it', async () => {
    const { engine, url, mend } = await outage();
    const { id } = await claim(engine, 'Ada', {});
    const { page, heading } = await openPage(browser(), url, `runs/${id}`);
    await heading('Failed').waitFor();
    mend();
    await engine.retry(id, { by: 'bob' });
    await pollNow(page);
    await activeState(page, 'paid');
    await page.getByRole('link', { name: /Retried by bob.*The mail server is down/ }).waitFor();
    await expectUsable(page);
    await page.locator('.invocation', { hasText: 'retried' }).click();
    await page.locator('.transcript').getByText('The mail server is down').waitFor();
    await expectUsable(page);
  });

  test('marks the failures inside a closed fan-out', async () => {
    const engine = await deploy([audit]);
    const lines = Array.from({ length: 12 }, (_, index) => ({ cents: index - 1 }));
    const { id } = await engine.wait((await engine.start(audit, { lines })).id);
    const { page } = await openPage(browser(), (await testServer(engine)).url, `runs/${id}`);
    await activeState(page, 'audited');
    expect(await marked(page, 'failed')).toEqual(['auditing']);
    expect(await page.locator('.pin text').allTextContents()).toEqual(['2 failed']);
    await expectUsable(page);
  });

  test('on a phone, the toolbar lies beside a wide chart, whose smallest text has 10 pixels', async () => {
    const { url } = await testServer(await testEngine([researchBrief]));
    const { page } = await openPage(browser(), url, 'workflows/research-brief?open=*', { phone: true });
    await page.locator('.k-box[data-state]').first().waitFor();
    const [tools, viewport] = [
      await page.locator('.tools').boundingBox(),
      await page.locator('.viewport').boundingBox(),
    ];
    expect(tools.y).toBeGreaterThanOrEqual(viewport.y + viewport.height - 0.5);
    const smallest = () =>
      page
        .locator('.chart svg text')
        .evaluateAll((texts) =>
          Math.min(
            ...texts.map((text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a),
          ),
        );
    await expect.poll(smallest).toBeGreaterThanOrEqual(10);
    await expectUsable(page);
  });

  test('finds runs by key, id and label, and says what a run in line waits for', async () => {
    const engine = await deploy([refund({ concurrency: { key: () => 'all', limit: 1 } })]);
    const ada = await claim(engine, 'Ada');
    await claim(engine, 'Bob', undefined, { labels: ['invoice:2041'] });
    const { page } = await openPage(browser(), (await testServer(engine)).url, 'runs');
    const keys = () => page.locator('.runs:not([aria-busy="true"]) code').allTextContents();
    await expect.poll(keys).toEqual(['Bob', 'Ada']);
    await expectUsable(page);
    for (const [text, key] of [
      ['bob', 'Bob'],
      [` ${ada.id} `, 'Ada'],
      ['ice:204', 'Bob'],
    ]) {
      await page.getByLabel('Search').fill(text);
      await expect.poll(keys).toEqual([key]);
    }
    await page.getByText('waits for its turn').waitFor();
    await page.locator('.runs a').click();
    await page.getByText('Runs with the same concurrency key came first').waitFor();
  });

  test('says that a step waits for a once key, or for spend, and is not running', async () => {
    const never = () => new Promise(() => {});
    const send = effect({ input: z.any(), output: z.any(), once: () => 'same', run: never });
    const options = { model: { call: never }, spend: [{ usd: 1.5, per: 'day' }] };
    const engine = await deploy([oneStep('mail', send), refund()], options);
    const { url } = await testServer(engine);
    const { page } = await openPage(browser(), url, 'runs');
    for (const [name, listed, told] of [
      ['mail', 'waits for another run’s once key', 'under the same once key'],
      ['refund', 'waits for room under a limit of spend', 'have reserved what is left'],
    ]) {
      await engine.start(name, { customer: 'Ada' });
      await expect.poll(async () => (await engine.runs({ workflow: name })).items[0].status).toBe('running');
      const { id } = await engine.start(name, { customer: 'Bob' });
      await page.goto(`${url}/#/runs/${id}`);
      await page.getByText(told).waitFor();
      await page.locator('.invocation').getByText('in line').waitFor();
      await page.goto(`${url}/#/runs`);
      await page.getByText(listed).waitFor();
    }
  });

  test('forks with another output only after a warning, and once if the reply is lost', async () => {
    const { engine, url, paid } = await outage();
    const source = await claim(engine, 'Ada', {});
    const { page, button } = await openPage(browser(), url, `runs/${source.id}`);
    await page.locator('.k-box[data-state="reviewing"]').click();
    await button('Fork from here').click();
    await button('Fork').waitFor();
    expect(await page.getByLabel('Give its output').count()).toBe(0);
    await button('Go back').click();

    await page.locator('.k-box[data-state="reading"]').click();
    await button('Fork from here').click();
    await page.getByLabel('Give its output').check();
    expect(await page.getByLabel('Amount').inputValue()).toBe('40');
    await page.getByLabel('Amount').fill('15');
    expect(await page.getByLabel('Let the fork repeat').count()).toBe(0);
    await button('Fork').click();
    await page.getByText('will be paid or sent again').waitFor();
    expect(await page.getByText('--repeat-effects').count()).toBe(0);
    expect((await engine.runs()).items).toHaveLength(1);
    await page.getByLabel('Let the fork repeat').check();
    await expectUsable(page);
    await loseReply(page, '**/fork');
    await button('Fork, and repeat the effects').click();
    await page.getByText('No answer came to your last fork').waitFor();
    await button('Fork, and repeat the effects').click();

    await page.getByText('The output of reading was given by local. It was allowed to repeat').waitFor();
    expect((await engine.runs()).items).toHaveLength(2);
    await expect
      .poll(async () => (await engine.approvals()).items)
      .toMatchObject([{ input: { amount: 15 } }]);
    expect(paid).toHaveLength(1);
  });

  test('says that a fork’s earlier approval and payment are its source’s', async () => {
    const { engine, url, paid, mend } = await outage();
    const source = await claim(engine, 'Ada', {});
    mend();
    const { page, button, link } = await openPage(browser(), url, `runs/${source.id}`);
    await page.locator('.k-box[data-state="telling"]').click();
    await button('Fork from here').click();
    await button('Fork').click();
    await page
      .getByText('not done again, including the approvals and effects in reviewing, paying')
      .waitFor();
    await activeState(page, 'paid');
    expect(paid).toHaveLength(1);
    expect(await page.locator('.invocation:has(.source) .name').allTextContents()).toEqual([
      'reading',
      'reviewing',
      'paying',
    ]);
    expect(await page.locator('.pin text').allTextContents()).toEqual([
      'in source',
      'in source',
      'in source',
    ]);
    await page.getByText('Approved by ann, in the source').waitFor();
    await expectUsable(page);

    await link('Log').click();
    await page.locator('.entry', { hasText: 'was approved by ann' }).getByText('in source').click();
    await page.locator('.caption').getByText('In the source: reviewing was approved by ann').waitFor();
    await expectUsable(page);
    await link(`run ${source.id}`).click();
    await page.getByRole('heading', { name: 'Failed' }).waitFor();
  });

  test('says why today’s code cannot fork a run', async () => {
    const { id, url } = await redeployed({
      states: {
        reading: { invoke: { src: 'read', onDone: 'screening' } },
        screening: { invoke: { src: 'fraud', onDone: 'reviewing' } },
      },
    });
    const { page, button } = await openPage(browser(), url, `runs/${id}`);
    await page.locator('.k-box[data-state="reviewing"]').click();
    await button('Fork from here').click();
    await button('Fork').click();
    await page.getByRole('alert').getByText("Today's code does not take run").waitFor();
    expect(await page.getByLabel('Let the fork repeat').count()).toBe(0);
  });

  test('retries exactly the runs that it listed, and says what became of each', async () => {
    const { engine, url, mend } = await outage();
    const [ada, bob] = [await claim(engine, 'Ada', {}), await claim(engine, 'Bob', {})];
    await claim(engine, 'Cy');
    const { page, button } = await openPage(browser(), url, 'runs');
    const rows = (name) => page.getByRole('list', { name }).getByRole('listitem').allTextContents();
    await button('Retry these…').click();
    await button('Retry 2 runs').waitFor();
    expect(await rows('The runs')).toEqual([expect.stringContaining('Ada'), expect.stringContaining('Bob')]);
    await expectUsable(page);

    const late = await claim(engine, 'Dee', {});
    mend();
    await engine.wait((await engine.retry(bob.id)).id);
    await button('Retry 2 runs').click();
    await button('Dismiss').waitFor();
    await page.getByRole('heading', { name: 'Retried 1 of 2 runs' }).waitFor();
    expect(await rows('What became of each')).toEqual([
      expect.stringMatching(/Bob.*no longer matches/),
      expect.stringMatching(/Ada.*Retried$/),
    ]);
    expect([(await engine.wait(ada.id)).state, (await engine.get(late.id)).outcome]).toEqual([
      'paid',
      'failed',
    ]);
    await expectUsable(page);
  });

  test('cancels only what the search finds, and stops at a lost reply', async () => {
    const { engine, url } = await outage();
    const runs = [];
    for (const name of ['old-1', 'old-2', 'new-1']) runs.push(await claim(engine, name));
    const { page, button } = await openPage(browser(), url, 'runs?search=old-');
    await loseReply(page, '**/cancel');
    await button('Cancel these…').click();
    await page.getByLabel('Reason').fill('Duplicates');
    await button('Cancel 2 runs').click();
    await page.getByText('It stopped early, with 1 run not touched.').waitFor();
    await page.getByText('it may or may not have been done').waitFor();
    await button('Dismiss').click();
    await button('Cancel these…').click();
    await button('Cancel 1 run').click();
    await page.getByRole('heading', { name: 'Cancelled 1 of 1 run', exact: true }).waitFor();
    expect((await engine.runs({ status: 'waiting' })).items).toMatchObject([{ key: 'new-1' }]);
    expect(await engine.log(runs[0].id)).toContainEqual(
      expect.objectContaining({ type: 'run.cancelled', reason: 'Duplicates' }),
    );
  });

  test("does not show one person's report to the next who signs in", async () => {
    const secret = (name) => `${name}-secret-0123456789`;
    const tokens = ['acme', 'other'].map((name) => `${name}:read+run+tenant=${name}:${secret(name)}`);
    const { engine, url } = await outage({ tokens: parseTokens(tokens.join()) });
    await claim(engine, 'Ada', undefined, { tenant: 'acme' });
    const { page, button } = await openPage(browser(), url, 'runs');
    const signIn = async (name) => {
      await page.locator('input[type="password"]').fill(secret(name));
      await page.keyboard.press('Enter');
    };
    await signIn('acme');
    await button('Cancel these…').click();
    await button('Cancel 1 run').click();
    await button('Dismiss').waitFor();
    await button('Sign out').click();
    await signIn('other');
    await page.getByText('No runs yet').waitFor();
    expect(await page.locator('main').innerText()).not.toContain('Ada');
  });

  test('offers a reader neither a fork nor a bulk action', async () => {
    const secret = 'reader-secret-0123456789';
    const { engine, url } = await outage({ tokens: parseTokens(`reader:read:${secret}`) });
    await claim(engine, 'Ada', {});
    const { page, heading } = await openPage(browser(), url, 'runs');
    await page.locator('input[type="password"]').fill(secret);
    await page.keyboard.press('Enter');
    await page.locator('.runs a').waitFor();
    expect(await page.getByRole('button', { name: /these…/ }).count()).toBe(0);
    await page.locator('.runs a').click();
    await page.locator('.k-box[data-state="reading"]').click();
    await heading('reading').waitFor();
    expect(await page.getByRole('button', { name: /Fork/ }).count()).toBe(0);
  });
});
