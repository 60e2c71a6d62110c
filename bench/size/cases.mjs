// Each case asserts its own result. `count` is its size, and `heap` its cap in megabytes: 400 unless it says.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { median } from '../engine/report.mjs';
import { pooled } from '../engine/workloads.mjs';
import { answerTo, anything, counting, file, flow, pause, reading } from './flows.mjs';

const IDLE_MS = 2000;

/** Starts runs, and leaves them to the next process. */
const parked = (flowOf, megabytes) => async (given) => {
  const engine = await given.open([flowOf(given)], { worker: 'none' });
  await pooled(given.count, 2, () => engine.start('flow', { file: file(megabytes) }));
};

async function untilNone(engine, ...filters) {
  for (const filter of filters)
    while ((await engine.runs({ ...filter, limit: 1 })).items.length > 0) await sleep(100);
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function heapNow() {
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

/** The median of the first and of the last tenth. */
function ends(what, times) {
  const tenth = Math.ceil(times.length / 10);
  return {
    [`ms for ${what}, first`]: median(times.slice(0, tenth)),
    last: median(times.slice(-tenth)),
  };
}

const waiting = ({ keelson }) => flow(keelson, { waiting: counting });
const reviewing = ({ keelson }) => flow(keelson, { review: keelson.approval({ input: z.any() }) });
const reminding = ({ keelson }, run = () => null) =>
  flow(keelson, { waiting: pause(1), remind: keelson.code({ ...anything, run }) });

export const CASES = {
  due: {
    count: 100,
    fill: parked(reminding, 5),
    async run(given) {
      let reminded = 0;
      const engine = await given.open([reminding(given, () => sleep(100, ++reminded))]);
      await untilNone(engine, { status: 'waiting' }, { status: 'running' });
      assert.equal(reminded, given.count);
    },
  },

  upgrade: {
    count: 100,
    fill: parked(waiting, 5),
    async run({ keelson, open, count }) {
      const migrate = ({ context }) => ({ state: 'renamed', context });
      const engine = await open([flow(keelson, { renamed: counting }, { version: 2, migrate })]);
      await untilNone(engine, { state: 'waiting' });
      assert.equal((await engine.runs({ state: 'renamed', limit: count })).items.length, count);
    },
  },

  results: {
    count: 20,
    // Twenty steps hold 300 MB of their own, and the next twenty start as those are committed.
    heap: 1000,
    async run({ keelson, open, count }) {
      const load = keelson.code({ ...anything, run: (large) => (large ? file(15) : null) });
      const engine = await open([flow(keelson, { load })], { concurrency: 20 });
      await Promise.all(Array.from({ length: count }, () => engine.start('flow', true)));
      const slowest = await timed(() => engine.start('flow', false));
      await untilNone(engine, { status: 'running' });
      assert.equal((await engine.runs({ outcome: 'unverified', limit: count + 1 })).items.length, count + 1);
      return { 'ms for a start meanwhile': slowest };
    },
  },

  loading: {
    count: 100,
    async run({ keelson, open, count }) {
      const workflow = flow(keelson, { read: reading(keelson, () => file(5)) }, { budget: { usd: 100 } });
      const model = { call: (request) => sleep(100, answerTo(request)) };
      const engine = await open([workflow], { model, concurrency: 10, modelConcurrency: 2 });
      await pooled(count, 100, () => engine.start('flow'));
      await untilNone(engine, { status: 'running' });
      assert.equal((await engine.runs({ outcome: 'unverified', limit: count })).items.length, count);
    },
  },

  inbox: {
    count: 50,
    fill: parked(reviewing, 11),
    async run(given) {
      const app = given.serve(await given.open([reviewing(given)]));
      const largest = {};
      for (const query of ['limit=50', 'omit=true']) {
        let listed = 0;
        for (let next = ''; next !== null;) {
          const response = await app.request(`/v1/approvals?${query}${next && `&cursor=${next}`}`);
          const text = await response.text();
          assert.equal(response.status, 200, text.slice(0, 200));
          const page = JSON.parse(text);
          listed += page.items.length;
          largest[`MB a page with ${query}`] ??= text.length / 1e6;
          next = page.next;
        }
        assert.equal(listed, given.count);
      }
      return largest;
    },
  },

  errors: {
    count: 10,
    async run({ keelson, open, serve, count }) {
      const fail = keelson.code({ ...anything, run: () => Promise.reject(new Error(file(5))) });
      const engine = await open([flow(keelson, { fail })]);
      await pooled(count, 2, async () => engine.wait((await engine.start('flow')).id));
      const text = await (await serve(engine).request(`/v1/runs?limit=${count}`)).text();
      assert.equal(JSON.parse(text).items.length, count);
      return { 'KB of the list': text.length / 1000 };
    },
  },

  readers: {
    count: 50,
    fill: (given) => parked(waiting, 5)({ ...given, count: 1 }),
    async run(given) {
      const engine = await given.open([waiting(given)]);
      const [{ id }] = (await engine.runs()).items;
      const before = heapNow();
      const readers = Array.from({ length: given.count }, () => engine.watch(id)[Symbol.asyncIterator]());
      const entries = await Promise.all(readers.map((reader) => reader.next()));
      const held = heapNow() - before;
      for (const { value } of entries) assert.equal(value.input.file.length, 5e6);
      await Promise.all(readers.map((reader) => reader.return()));
      return { 'MB held': held };
    },
  },

  idle: {
    count: 1000,
    async run(given) {
      const engine = await given.open([waiting(given)]);
      const ids = [];
      await pooled(given.count, 100, async () => ids.push((await engine.start('flow')).id));
      const waits = ids.map((id) => engine.wait(id, { until: 'done' }));
      await sleep(IDLE_MS);
      const before = process.cpuUsage();
      const ms = await timed(() => sleep(IDLE_MS));
      const { user, system } = process.cpuUsage(before);
      const other = await given.open([waiting(given)], { worker: 'none' });
      await pooled(ids.length, 100, (index) => other.send(ids[index], { type: 'GO' }));
      await Promise.all(waits);
      return { '% of a core': (user + system) / 10 / ms };
    },
  },

  // Ten times 3 MB is just under the limit of a body.
  body: {
    count: 3,
    heap: 1000,
    async run({ keelson, open, serve, count }) {
      const input = z.array(z.union([z.email(), z.object({ name: z.string(), email: z.string() })]));
      const app = serve(await open([flow(keelson, { waiting: counting }, { input })]));
      const figures = {};
      for (const item of ['1', '""', '{}']) {
        const body = `{"input":[${`${item},`.repeat((count * 1e6) / (item.length + 1))}${item}]}`;
        const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
        figures[`ms for ${item}`] = await timed(async () => {
          const { status } = await app.request('/v1/workflows/flow/runs', request);
          assert.ok(status === 400 || status === 422, `${status}`);
        });
      }
      return figures;
    },
  },

  prompts: {
    count: 2,
    async run({ keelson, open, count, file: path }) {
      const pdf = Buffer.from(file(4 / 3), 'base64');
      const read = reading(keelson, () => pdf.toString('base64'));
      const steps = Object.fromEntries(Array.from({ length: count }, (_, index) => [`read${index}`, read]));
      const engine = await open([flow(keelson, steps, { budget: { usd: 100 } })], {
        model: { call: async (request) => answerTo(request) },
      });
      assert.equal((await engine.wait((await engine.start('flow')).id)).usage.modelCalls, count);
      await engine.close();
      return path && { 'MB on disk': statSync(path).size / 1e6 };
    },
  },

  events: {
    count: 5000,
    async run(given) {
      const engine = await given.open([waiting(given)]);
      const { id } = await engine.start('flow');
      const send = (index) => engine.send(id, { type: 'ADD' }, { key: `event ${index}` });
      const times = [];
      while (times.length < given.count) times.push(await timed(() => send(times.length)));
      const other = await given.open([waiting(given)], { worker: 'none' });
      const cold = await timed(() => other.get(id));
      assert.equal((await other.send(id, { type: 'ADD' }, { key: 'event 0' })).context.events, given.count);
      const warm = await timed(() => engine.get(id));
      return { ...ends('a send', times), 'ms for a get': warm, 'in a new process': cold };
    },
  },

  grants: {
    count: 1000,
    async run({ keelson, open, count }) {
      const { approval, effect, fanOut } = keelson;
      const input = z.object({ invoice: z.string(), cents: z.number(), currency: z.string() });
      let paid = 0;
      const steps = {
        review: fanOut({ each: approval({ input, covers: ['pay'] }), max: count }),
        pay: fanOut({
          each: effect({ input, output: z.any(), irreversible: true, run: () => ++paid }),
          max: count,
        }),
      };
      const engine = await open([flow(keelson, steps, { budget: { steps: 2 * count + 2 } })]);
      const invoices = Array.from({ length: count }, (_, n) => ({
        invoice: `${n}`,
        cents: 5,
        currency: 'EUR',
      }));
      let run = await engine.start('flow', invoices);
      const times = [];
      while (times.length < count) {
        const decide = async () => (run = await engine.decide(run.waitingFor[0].id, { decision: 'approve' }));
        times.push(await timed(decide));
      }
      const paying = await timed(() => engine.wait(run.id));
      assert.equal(paid, count);
      return { ...ends('a decision', times), 'ms for a payment': paying / count };
    },
  },
};
