import { backtest, evaluation } from 'keelson/testing';
import { expect, test } from 'vitest';
import { parseTokens } from '../../server/tokens.ts';
import { start } from '../cli/built.ts';
import { project, write } from '../cli/cli.ts';
import { describeInBrowser } from '../support/browser.ts';
import { audit, claim, deploy, PRICED, refund } from './fixtures/refund.ts';
import { expectUsable, hold, marked, openPage, testServer } from './harness.ts';

const paying = (onDone) => `import { approval, chart, code, effect, workflow } from 'keelson';
import { z } from 'zod';
const input = z.object({ amount: z.number() });
const actors = {
  sort: code({ input, output: z.void(), run() {} }),
  review: approval({ why: 'Money leaves', input, covers: ['pay'] }),
  pay: effect({ input, output: z.void(), irreversible: true, run() {} }),
};
export default workflow({ name: 'pay', machine: chart({ input, actors }).createMachine({
  initial: 'sorting',
  states: {
    sorting: { invoke: { src: 'sort', onDone: ${onDone} } },
    reviewing: { invoke: { src: 'review', onDone: 'paying' } },
    paying: { invoke: { src: 'pay', onDone: 'paid' } },
    paid: { type: 'final' },
  },
}) });`;

const pins = (page) =>
  page
    .locator('.pin')
    .evaluateAll((all) =>
      Object.fromEntries(all.map((pin) => [pin.dataset.state, pin.querySelector('text').textContent])),
    );

const choose = (page, content, encoding = 'utf8') =>
  page.locator('input[type="file"]').setInputFiles({
    name: 'report.json',
    mimeType: 'application/json',
    buffer: Buffer.from(content, encoding),
  });

describeInBrowser('workflows in the studio', (browser) => {
  test('under dev, draws a save that pays without approval, with its route, and vouches for no other', async () => {
    const safe = { 'machines/pay.ts': paying("'reviewing'") };
    project({
      'machines/pay.ts': paying(
        "[{ guard: ({ context }) => context.amount < 50, target: 'paying' }, 'reviewing']",
      ),
    });
    const [url] = await start('dev', '--port', '0').said(/http:\S+/);
    const { page, link } = await openPage(browser(), url, 'workflows');
    const calm = page.getByText('No errors and no warnings');
    await link('pay').click();
    await expect.poll(() => marked(page, 'taken')).toEqual(['sorting:done:0']);
    write(safe);
    await calm.waitFor();

    write({
      'machines/pay.ts': paying(
        "[{ guard: ({ context }) => context.amount > 50, target: 'reviewing' }, 'paying']",
      ),
    });
    await expect.poll(() => marked(page, 'taken')).toEqual(['sorting:done:1']);
    await page.getByText('Error: unapproved-effect').waitFor();
    expect(await marked(page, 'visited')).toEqual(['paying', 'sorting']);
    expect([await calm.count(), await link('Start a run').count()]).toEqual([0, 0]);
    await expectUsable(page);

    write({ 'machines/pay.ts': 'export default ;' });
    await page.getByText('Your latest save did not load').waitFor();
    await page.getByText('What checks the result').waitFor();
    expect(await calm.count()).toBe(0);

    const release = await hold(page, '**/v1/workflows/pay', 'GET');
    write(safe);
    await page.getByText('Checking the chart…').waitFor();
    release();
    await calm.waitFor();
  });

  test('shows who writes and who sees each value of an effect', async () => {
    const { url } = await testServer(await deploy([refund()]));
    const { page, link } = await openPage(browser(), url, 'workflows/refund/values');
    await expect.poll(() => pins(page)).toEqual({ paying: '1 may be unseen' });
    const memo = await page.locator('.values li', { hasText: 'memo' }).textContent();
    expect(memo).toMatch(/Not always shown to a gate.*From a model.*reviewing has no field of this name/);
    await expectUsable(page);
    await link('amount').click();
    await expect
      .poll(() => pins(page))
      .toEqual({ reading: 'writes it', reviewing: 'may edit it', paying: 'takes it' });
    await expectUsable(page);
  });

  test('draws traffic, failures, cost and edits as heat', async () => {
    const engine = await deploy([refund(), audit]);
    const decisions = [{}, {}, { value: { amount: 30 } }, { decision: 'reject' }];
    for (const [index, decision] of decisions.entries()) await claim(engine, `c${index}`, decision);
    await engine.wait((await engine.start(audit, { lines: [{ cents: 0 }, { cents: 0 }, { cents: 1 }] })).id);
    const { url } = await testServer(engine);
    const { page, link, problems } = await openPage(browser(), url, 'workflows/refund/stats');
    const heat = (part) =>
      page.locator(`.picture g${part}`).evaluate(({ style }) => style.getPropertyValue('--heat'));
    await expect
      .poll(() => pins(page))
      .toEqual({ reading: '4', reviewing: '4', paying: '3', telling: '3', paid: '3', declined: '1' });
    expect([
      await heat('[data-state="paying"].k-box'),
      await heat('[data-transition="reviewing:error:0"]'),
    ]).toEqual(['0.75', '0.25']);
    await page.getByText('1 of 4 decisions (25%)').waitFor();
    await expectUsable(page);
    for (const [name, expected] of Object.entries({
      Failures: { reviewing: '1' },
      Cost: { reading: '$1.00' },
      Edits: { reviewing: '1' },
    })) {
      await link(name).click();
      await page.getByRole('heading', { name: `${name} in 4 runs` }).waitFor();
      expect(await pins(page)).toEqual(expected);
    }
    await expectUsable(page);
    await page.goto(`${url}/#/workflows/audit/stats?by=failures`);
    await expect.poll(() => pins(page)).toEqual({ auditing: '2 inside' });
    expect(problems).toEqual([]);
  });

  test('opens an evaluation, with its intervals and changed cases, and names what is wrong with a file', async () => {
    const cases = Array.from({ length: 30 }, (_, n) => ({
      id: `case-${n}`,
      input: { customer: `c${n}.` },
      expected: { amount: 40 },
    }));
    const evaluated = (wrong, baseline?) => {
      const call = async (request) => {
        const amount = wrong.some((n) => JSON.stringify(request.messages).includes(`c${n}.`)) ? 4 : 40;
        return {
          ...(await PRICED.model.call(request)),
          content: [{ type: 'text', text: JSON.stringify({ amount, memo: '' }) }],
        };
      };
      const options = { model: { call }, prices: { priced: { input: 1, output: 5 } }, baseline };
      return evaluation({ workflow: refund(), step: 'read', cases, require: { passRate: 0.95 } }).run(
        options,
      );
    };
    const report = await evaluated([1, 2, 3], await evaluated([3, 4]));
    const { page, heading, problems } = await openPage(
      browser(),
      (await testServer(await deploy([refund()]))).url,
      'workflows/refund/reports',
    );
    const bad = {
      '{"passRate"': 'is not JSON',
      '[]': 'is neither an evaluation nor a backtest',
      [JSON.stringify({ ...report, results: [] })]: 'is not a whole evaluation: "results" is missing',
    };
    for (const [content, message] of Object.entries(bad)) {
      await choose(page, content);
      await page.getByText(`report.json ${message}`).waitFor();
    }
    await expectUsable(page);

    await choose(page, JSON.stringify(report));
    await heading('Pass rate: 90%').waitFor();
    await heading('Change: -3.3 points, unclear').waitFor();
    await page.getByText(/^Failed: the pass rate is below the required 95%/).waitFor();
    await page.getByText(`95% interval ${Math.round(report.passRate.low * 1000) / 10}% to`).waitFor();
    const ids = (name) => page.getByRole('region', { name }).locator('strong').allTextContents();
    expect([await ids('Worse than'), await ids('Better than'), await ids('Other cases')]).toEqual([
      ['case-1', 'case-2'],
      ['case-4'],
      ['case-3'],
    ]);
    await page.getByText('amount: 4, expected 40').first().waitFor();
    await expectUsable(page);
    expect(problems).toEqual([]);
  });

  test('pins a backtest’s changed runs to the chart, from a file as PowerShell saves it', async () => {
    const engine = await deploy([refund()]);
    const runs = [];
    for (const name of ['Ada', 'Abe', 'Bob']) runs.push(await claim(engine, name, {}));
    const branches = [
      { guard: ({ context }) => context.customer.startsWith('A'), target: 'declined' },
      'reviewing',
    ];
    const next = refund({ states: { reading: { invoke: { src: 'read', onDone: branches } } } });
    const report = await backtest({ workflows: [next], from: engine });
    const { page, heading, link } = await openPage(
      browser(),
      (await testServer(engine)).url,
      'workflows/refund/reports',
    );
    await choose(page, `\ufeff${JSON.stringify(report)}`, 'utf16le');
    await heading('3 runs: 1 same, 2 changed, 0 undecided').waitFor();
    await expect.poll(() => pins(page)).toEqual({ reading: '2 changed' });
    await expectUsable(page);
    await link(runs[0].id).click();
    await page.getByText('Approved by ann').waitFor();
    await page.goBack();
    await link(runs[1].id).waitFor();
  });

  test('shows spend against its limits, and to a tenant only its own', async () => {
    const spend = [
      { usd: 2, per: 'day', by: 'tenant' },
      { usd: 100, per: 'month' },
    ];
    const engine = await deploy([refund()], { spend });
    for (const [index, tenant] of ['acme', 'globex', 'globex'].entries())
      await claim(engine, `c${index}`, undefined, { tenant });
    const buckets = (page) => () => page.locator('.bucket').allTextContents();
    const { page } = await openPage(browser(), (await testServer(engine)).url, 'spend');
    await expect
      .poll(buckets(page))
      .toEqual([
        'globex$0.50 spent, $1.50 left',
        'acme$0.25 spent, $1.75 left',
        'All runs$0.75 spent, $99.25 left',
      ]);
    await expectUsable(page);

    const secret = 'acme-secret-0123456789';
    const { url } = await testServer(engine, { tokens: parseTokens(`ann:read+tenant=acme:${secret}`) });
    await page.goto(`${url}/#/spend`);
    await page.locator('input[type="password"]').fill(secret);
    await page.keyboard.press('Enter');
    await expect.poll(buckets(page)).toEqual(['acme$0.25 spent, $1.75 left']);
    const asked = await fetch(`${url}/v1/spend?tenant=globex`, {
      headers: { Authorization: `Bearer ${secret}` },
    });
    expect(asked.status).toBe(403);
  });
});
