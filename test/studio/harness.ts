import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { anthropic, createEngine, sqlite } from 'keelson';
import type { Browser, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { serve } from '../../server/serve.ts';
import { mockAnthropic } from '../support/mock-anthropic.ts';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const QUIET = { info() {}, warn() {}, error() {} };

const DESKTOP = { viewport: { width: 1280, height: 800 } };
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };
/** West of Greenwich, and with daylight saving. */
export const NEW_YORK = { ...DESKTOP, timezoneId: 'America/New_York', locale: 'en-US' };

/** An engine whose model is the real SDK against a mock that gives `replies`. */
export async function testEngine(workflows, replies = []) {
  const outFolder = mkdtempSync(join(tmpdir(), 'keelson-studio-'));
  const mock = await mockAnthropic(replies);
  const model = anthropic(mock.options);
  const engine = await createEngine({
    workflows,
    store: sqlite(':memory:'),
    model,
    deps: { outFolder },
    logger: QUIET,
  });
  onTestFinished(async () => {
    await engine.close({ grace: 0 });
    await mock.close();
    rmSync(outFolder, { recursive: true, force: true });
  });
  return engine;
}

export async function testServer(engine, options = {}) {
  const server = await serve({ engine, port: 0, logger: QUIET, ...options });
  onTestFinished(() => server.close());
  return server;
}

const windows = new WeakMap<Browser, Map<object, Page>>();

/** A new window costs more than most tests, so they share one. Each test's own port keeps its storage apart. */
async function borrowPage(browser: Browser, device: object) {
  const open = windows.get(browser) ?? new Map<object, Page>();
  const page = open.get(device) ?? (await browser.newPage({ timezoneId: 'UTC', ...device }));
  windows.set(browser, open.set(device, page));
  page.setDefaultTimeout(20_000);
  onTestFinished(async () => {
    page.removeAllListeners('console').removeAllListeners('pageerror').removeAllListeners('request');
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.goto('about:blank');
  });
  return page;
}

/** `problems` gathers console errors, exceptions, and requests for anything outside `url`. */
export async function openPage(
  browser: Browser,
  url: string,
  address = '',
  { phone = false, device = phone ? PHONE : DESKTOP, ...media } = {},
) {
  const page = await borrowPage(browser, device);
  await page.emulateMedia({ colorScheme: 'light', reducedMotion: 'reduce', ...media });
  const problems: string[] = [];
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url().startsWith(url) || problems.push(`Loaded ${request.url()}`));
  await page.goto(`${url}/#/${address}`);
  const role = (name) => (text) => page.getByRole(name, { name: text, exact: true });
  return { page, problems, button: role('button'), link: role('link'), heading: role('heading') };
}

/** No serious finding by axe, and nothing wider than the window. */
export async function expectUsable(page: Page) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
  const findings = await page.evaluate(async () => {
    const { violations } = await axe.run({ resultTypes: ['violations'], preload: false });
    return violations
      .filter(({ impact }) => impact === 'serious' || impact === 'critical')
      .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  });
  expect(findings).toEqual([]);
  expect(await page.locator('main').evaluate((main) => main.scrollWidth - main.clientWidth)).toBe(0);
}

/** Waits until the chart marks this state as the current one. */
export function activeState(page: Page, state: string) {
  return page.locator(`.k-box.active[data-state="${state}"]`).waitFor();
}

/** The server gets the next POST to `url`, and the page never gets the reply. */
export async function loseReply(page: Page, url: string) {
  let isLost = false;
  await page.route(url, async (route) => {
    if (isLost || route.request().method() !== 'POST') return route.fallback();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}

/** Requests of this method wait in the browser until the function that this gives is called. */
export async function hold(page: Page, url: string, method: string) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(url, async (route) => {
    if (route.request().method() === method) await released;
    await route.fallback();
  });
  return release;
}

/** Coming back to the tab makes each poll due, so a test need not wait for it. */
export function pollNow(page: Page) {
  return page.evaluate(() => void dispatchEvent(new Event('focus')));
}

/** The states or transitions that have this mark on the chart, sorted. */
export function marked(page: Page, mark: string) {
  return page
    .locator(`.picture g.${mark}:is([data-state], [data-transition])`)
    .evaluateAll((parts) => parts.map(({ dataset }) => dataset.state ?? dataset.transition).sort());
}
