import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { draw } from '../../src/diagram/draw.ts';
import { layout } from '../../src/diagram/layout.ts';
import { toSvg } from '../../src/diagram/svg.ts';
import { describeInBrowser } from '../support/browser.ts';
import { awkward, refund, report } from './charts.ts';

const flatten = (node) => (typeof node === 'string' ? [] : [node, ...node.children.flatMap(flatten)]);
const having = (tree, mark) =>
  flatten(tree)
    .filter(({ attributes }) => attributes.class?.split(' ').includes(mark))
    .flatMap(({ attributes }) => attributes['data-state'] ?? attributes['data-transition'] ?? []);

test('a run is marked on states, on the frames around them and on transitions', async () => {
  const taken = {
    transitions: ['loading:done:0', 'paused:on NOTE:0'],
    active: ['working.verifying'],
    failed: ['paying'],
  };
  const tree = draw(await layout(report.chart), { taken, uncovered: ['loading:error:0'] });
  expect(having(tree, 'active')).toEqual(['working', 'working.verifying']);
  expect(having(tree, 'visited')).toEqual(['loading', 'working', 'working.verifying', 'paying']);
  expect(new Set(having(tree, 'taken'))).toEqual(new Set(taken.transitions));
  expect(having(tree, 'failed')).toEqual(['paying']);
  expect(having(tree, 'uncovered')).toEqual(['loading:error:0']);
});

test('the legend explains what is drawn, and no more', async () => {
  const placed = await layout(refund.chart);
  const legendOf = (options) =>
    flatten(draw(placed, options)).find(({ attributes }) => attributes.class === 'k-legend');
  const words = flatten(legendOf({})).flatMap(({ tag, children }) => (tag === 'text' ? children : []));
  expect(words).toEqual(['Model call', 'Person', 'Irreversible effect', 'Error']);
  expect(legendOf({ legend: false })).toBeUndefined();
});

test('the tree suits a strict content security policy, and a page with two diagrams', async () => {
  const elements = flatten(draw(await layout(report.chart), { taken: {} }));
  expect(new Set(elements.map(({ tag }) => tag))).toEqual(
    new Set(['svg', 'g', 'rect', 'path', 'text', 'title']),
  );
  expect(
    elements
      .flatMap(({ attributes }) => Object.keys(attributes))
      .filter((name) => /^(style|id|on|href)/.test(name)),
  ).toEqual([]);
});

test.each(['draw.ts', 'stylesheet.ts', 'taken.ts'])('%s imports no package and nothing of Node', (file) => {
  const importsOf = (url: URL): string[] =>
    [...readFileSync(url, 'utf8').matchAll(/^(?:import|export) (?!type )[^;]*? from '(.+)';/gm)].flatMap(
      ([, name]) => (name!.startsWith('.') ? importsOf(new URL(name!, url)) : [name!]),
    );
  const folder = new URL('../../src/diagram/', import.meta.url);
  expect(importsOf(new URL('layout.ts', folder))).toContain('node:worker_threads');
  expect(importsOf(new URL(file, folder))).toEqual([]);
});

describeInBrowser('in a browser', (browser) => {
  async function show(svg: string) {
    const page = browser().contexts()[0]?.pages()[0] ?? (await browser().newPage());
    await page.goto(`data:image/svg+xml;base64,${Buffer.from(svg).toString('base64')}`);
    return page;
  }

  test.each([awkward, report])(
    '$name is well-formed, and no text is wider than was measured',
    async ({ chart }) => {
      const placed = await layout(chart, { open: 'all' });
      const page = await show(toSvg(placed, { legend: false }));
      expect(await page.locator('parsererror, script').count()).toBe(0);
      const drawn = await page.$$eval('text', (texts) =>
        texts.map((text) => ({
          text: text.textContent,
          font: text.classList[0],
          width: text.getComputedTextLength(),
        })),
      );
      const lines = [...placed.boxes, ...placed.arrows.flatMap(({ label }) => label ?? [])].flatMap(
        (each) => each.lines,
      );
      expect(lines).not.toEqual([]);
      expect(drawn.map(({ text }) => text).sort()).toEqual(lines.map(({ text }) => text).sort());
      const measured = new Map(lines.map(({ text, font, width }) => [`k-${font} ${text}`, width]));
      expect(drawn.filter(({ text, font, width }) => width > measured.get(`${font} ${text}`)!)).toEqual([]);
    },
  );

  test('it follows the reader into the dark, unless a theme is given', async () => {
    const paper = async (options, colorScheme) => {
      const page = await show(toSvg(await layout(refund.chart), options));
      await page.emulateMedia({ colorScheme });
      return page.$eval('.k-paper', (rect) => getComputedStyle(rect).fill);
    };
    expect(await paper({}, 'dark')).toBe('rgb(15, 19, 26)');
    expect(await paper({ theme: 'light' }, 'dark')).toBe('rgb(255, 255, 255)');
  });
});
