import { createRequire } from 'node:module';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { toMermaid } from '../../src/diagram/mermaid.ts';
import { printable } from '../../src/diagram/text.ts';
import { describeInBrowser } from '../support/browser.ts';
import { awkward, generated, NAMES, refund, report } from './charts.ts';

test('a run is shown by ticks and classes', () => {
  const text = toMermaid(refund.chart, { taken: { transitions: ['triaging:done:1'], active: ['noRefund'] } });
  expect(text.match(/.*✓.*/g)).toEqual(['  s0 --> s4 : ✓ else']);
  expect(text).toContain('state "noRefund" as s4\n');
  expect(text).toContain('class s0 visited\n');
  expect(text).toContain('class s4 active\n');
});

// Mermaid's parser needs a DOM.
describeInBrowser('Mermaid itself', (browser) => {
  let page: Page;
  beforeAll(async () => {
    page = await browser().newPage();
    await page.addScriptTag({ path: createRequire(import.meta.url).resolve('mermaid/dist/mermaid.min.js') });
  });
  const parse = (text: string) => page.evaluate((text) => mermaid.parse(text), text);
  const render = (text: string) =>
    page.evaluate(async (text) => {
      document.body.innerHTML = (await mermaid.render('chart', text)).svg;
      return [...document.querySelectorAll('text')].map((label) => label.textContent).join('');
    }, text);

  test('parses generated charts, and not a broken one', async () => {
    for (let seed = 1; seed <= 12; seed++) {
      await expect(parse(toMermaid(generated(seed, 20), { open: 'all' }))).resolves.toBeTruthy();
    }
    await expect(parse('stateDiagram-v2\n  state "a" as s0 {')).rejects.toThrow(/Unclosed/);
  });

  test('shows any name as it was written', async () => {
    // Mermaid wraps lines where it likes.
    const squeeze = (text: string) => text.replace(/\s/g, '');
    const shown = squeeze(await render(toMermaid(awkward.chart)));
    for (const name of NAMES.map((each) => squeeze(printable(each))).filter(Boolean)) {
      // Each is the name of a state, of its tag and of an event.
      expect.soft(shown.split(name).length - 1, name).toBeGreaterThanOrEqual(3);
    }
  });

  test('draws nested and parallel states, and opened children', async () => {
    const shown = await render(toMermaid(report.chart, { open: 'all' }));
    for (const text of ['gathering', 'figures', 'drafting', 'H*', 'error [check_failed]'])
      expect(shown).toContain(text);
  });
});
