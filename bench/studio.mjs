// How soon the studio shows a large chart and a long run, in the system's Chromium. Build first.
//   node bench/studio.mjs [--states 200] [--entries 10000] [--repeats 5]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createJiti } from 'jiti';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { serve } from '../dist/server/serve.js';
import { code, createEngine, sqlite, workflow } from '../dist/src/index.js';

const { launchBrowser } = await createJiti(import.meta.url).import('../test/support/chromium.ts');
const { values: flags } = parseArgs({
  options: {
    states: { type: 'string', default: '200' },
    entries: { type: 'string', default: '10000' },
    repeats: { type: 'string', default: '5' },
  },
});
const [states, entries, repeats] = [flags.states, flags.entries, flags.repeats].map(Number);

const Count = z.object({ n: z.number() });
const add = code({ input: Count, output: Count, run: ({ n }) => ({ n: n + 1 }) });
const invoke = { src: 'add', input: ({ context }) => context };

/** Phases of ten states: a frame, eight steps with a branch and error edges among them, and an end. */
function largeChart(name) {
  const phases = Math.ceil((states - 2) / 10);
  const step = (index) => {
    const next = index === 7 ? 'over' : `step${index + 1}`;
    const skip = index === 2 ? [{ guard: ({ event }) => event.output.n > 5, target: 'step5' }] : [];
    return { invoke: { ...invoke, onDone: [...skip, next], ...(index % 4 === 1 && { onError: '#gaveUp' }) } };
  };
  const phase = (index) => ({
    initial: 'step0',
    states: { ...numbered('step', 8, step), over: { type: 'final' } },
    onDone: index === phases - 1 ? 'done' : `phase${index + 1}`,
  });
  const machine = setup({ actors: { add } }).createMachine({
    context: { n: 0 },
    initial: 'phase0',
    states: {
      ...numbered('phase', phases, phase),
      done: { type: 'final' },
      gaveUp: { id: 'gaveUp', type: 'final', tags: 'failed' },
    },
  });
  return workflow({ name, machine });
}

function numbered(prefix, length, make) {
  return Object.fromEntries(Array.from({ length }, (_, index) => [`${prefix}${index}`, make(index)]));
}

/** Each step logs three entries. */
function longRun() {
  const steps = Math.ceil(entries / 3);
  const again = {
    guard: ({ event }) => event.output.n < steps,
    target: 'adding',
    reenter: true,
    actions: assign(({ event }) => event.output),
  };
  const machine = setup({
    actors: { add: code({ input: Count, output: Count, maxVisits: steps, run: ({ n }) => ({ n: n + 1 }) }) },
  }).createMachine({
    context: { n: 0 },
    initial: 'adding',
    states: { adding: { invoke: { ...invoke, onDone: [again, 'done'] } }, done: { type: 'final' } },
  });
  return workflow({ name: 'long', machine, budget: { steps: Infinity } });
}

/** From the start of the navigation, with an empty cache, to the frame after all of `selectors` match. */
async function timeUntil(browser, address, selectors) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(address, { waitUntil: 'commit' });
  const ms = await page.evaluate(async (wanted) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!wanted.every((selector) => document.querySelector(selector))) {
      if (performance.now() > 60_000) throw new Error(`Not shown after a minute: ${wanted.join(', ')}`);
      await frame();
    }
    await frame();
    return performance.now();
  }, selectors);
  await page.close();
  return Math.round(ms);
}

function report(what, times, target) {
  const median = times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
  console.log(`${what}: median ${median} ms (${times.join(', ')}); the target is ${target} ms`);
  if (median > target) process.exitCode = 1;
}

const folder = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
// A layout is remembered by its chart's hash, which the name is part of.
const charts = Array.from({ length: repeats }, (_, index) => largeChart(`large-${index}`));
const engine = await createEngine({
  workflows: [...charts, longRun()],
  store: sqlite(join(folder, 'runs.db')),
});
const server = await serve({ engine, port: 0 });
const browser = await launchBrowser();
try {
  const run = await engine.wait((await engine.start('long')).id);
  const opened = [];
  for (let index = 0; index < repeats; index++) {
    opened.push(
      await timeUntil(browser, `${server.url}/#/runs/${run.id}`, [
        '.k-box.active[data-state="done"]',
        '.invocation',
        `input[max="${run.seq}"]`,
      ]),
    );
  }
  report(`A run with ${run.seq} log entries`, opened, 1000);

  const drawn = [];
  for (const { name } of charts) {
    drawn.push(await timeUntil(browser, `${server.url}/#/workflows/${name}`, ['.k-box[data-state="done"]']));
    // The page has asked for findings by now, and their search must not run into the next timing.
    await (await fetch(`${server.url}/v1/workflows/${name}`)).json();
  }
  report(`A chart of ${charts[0].chart.states.length - 1} states, never laid out before`, drawn, 3000);
} finally {
  await browser.close();
  await server.close();
  await engine.close();
  rmSync(folder, { recursive: true, force: true });
}
