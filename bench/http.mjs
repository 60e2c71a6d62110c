// The HTTP API under load, from a second process on loopback. Build first.
//   node bench/http.mjs [--rate 1500] [--seconds 30] [--runs 100000]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const { values: flags } = parseArgs({
  options: {
    rate: { type: 'string', default: '1500' },
    seconds: { type: 'string', default: '30' },
    runs: { type: 'string', default: '100000' },
    // Set only for the server's own process.
    serve: { type: 'string' },
  },
});
const CONNECTIONS = 128;
const WARM_UP_SECONDS = 3;
const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });

await (flags.serve ? serveOn(flags.serve) : main());

/** One workflow of one step, on SQLite with its default fsync, and with a token, as in production. */
async function serveOn(file) {
  const { setup } = await import('xstate');
  const { z } = await import('zod');
  const { code, createEngine, sqlite, workflow } = await import('../dist/src/index.js');
  const { serve } = await import('../dist/server/serve.js');
  const Order = z.object({ n: z.number() });
  const total = code({ input: Order, output: z.number(), run: ({ n }) => n * 2 });
  const machine = setup({ actors: { total } }).createMachine({
    context: ({ input }) => input,
    initial: 'adding',
    states: {
      adding: { invoke: { src: 'total', input: ({ context }) => context, onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  const engine = await createEngine({
    workflows: [workflow({ name: 'order', input: Order, machine })],
    store: sqlite(file),
  });
  const { url } = await serve({
    engine,
    port: 0,
    tokens: [{ name: 'bench', scopes: ['read', 'run'], secret: process.env.BENCH_SECRET }],
  });
  process.on('message', () => process.send(process.memoryUsage()));
  process.on('disconnect', () => process.exit());
  process.send(url);
}

async function startServer(file) {
  const secret = crypto.randomUUID();
  const child = fork(import.meta.filename, ['--serve', file], {
    env: { ...process.env, BENCH_SECRET: secret },
  });
  const exited = once(child, 'exit');
  const [url] = await once(child, 'message');
  const { hostname, port } = new URL(url);
  const call = (path, body, headers) =>
    new Promise((resolve, reject) => {
      const all = { Authorization: `Bearer ${secret}`, 'Content-Type': 'application/json', ...headers };
      request({ agent, hostname, port, path, method: body ? 'POST' : 'GET', headers: all }, (response) => {
        let text = '';
        response.setEncoding('utf8').on('data', (chunk) => (text += chunk));
        response.on('end', () => resolve({ status: response.statusCode, text }));
      })
        .on('error', reject)
        .end(body);
    });
  return {
    call,
    start: (n) => call('/v1/workflows/order/runs', `{"input":{"n":${n}}}`, { 'Idempotency-Key': `${n}` }),
    memory: async () => (child.send('memory'), (await once(child, 'message'))[0]),
    kill: () => (child.kill('SIGKILL'), exited),
  };
}

/** Sends on schedule whatever the replies do, and times each from when it was due, so a stall cannot hide. */
async function offer(server, { rate, seconds, first }) {
  const result = { accepted: [], refused: 0, latencies: [] };
  const total = rate * seconds;
  const began = performance.now();
  const replies = [];
  for (let sent = 0; sent < total; await sleep(2)) {
    for (; sent < total && began + (sent / rate) * 1000 <= performance.now(); sent++) {
      const [n, due] = [first + sent, began + (sent / rate) * 1000];
      const counted = ({ status }) => {
        result.latencies.push(performance.now() - due);
        if (status === 201) result.accepted.push(n);
        else result.refused++;
      };
      replies.push(server.start(n).then(counted, counted));
    }
  }
  await Promise.all(replies);
  return { ...result, seconds: (performance.now() - began) / 1000 };
}

async function* pages(server, query) {
  for (let cursor = ''; cursor !== undefined;) {
    const began = performance.now();
    const { status, text } = await server.call(`/v1/runs?${query}${cursor}`);
    const ms = performance.now() - began;
    if (status !== 200) throw new Error(text);
    const { items, next } = JSON.parse(text);
    yield { items, ms };
    cursor = next === null ? undefined : `&cursor=${encodeURIComponent(next)}`;
  }
}

function spread(times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(1);
  return `median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, slowest ${at(1)} ms`;
}

async function measureStarts(server, rate, seconds) {
  const warmUp = await offer(server, { rate, seconds: WARM_UP_SECONDS, first: 0 });
  const samples = [];
  const sampler = setInterval(async () => samples.push(await server.memory()), (seconds * 1000) / 10);
  const load = await offer(server, { rate, seconds, first: rate * WARM_UP_SECONDS });
  clearInterval(sampler);
  const megabytes = (name) => samples.map((sample) => Math.round(sample[name] / 2 ** 20)).join(' ');
  console.log(
    `starts: ${Math.round(load.accepted.length / load.seconds)} a second for ${load.seconds.toFixed(1)} s, of ${rate} offered; ${load.refused} refused`,
  );
  console.log(`  ${spread(load.latencies)}`);
  console.log(`  resident MB: ${megabytes('rss')}\n  heap MB:     ${megabytes('heapUsed')}`);
  if (load.refused > 0) process.exitCode = 1;
  return [...warmUp.accepted, ...load.accepted];
}

/** Every start that got a 201 must be in the database of the killed server, and must then finish. */
async function countLost(server, accepted) {
  for (let tries = 0; tries < 120; tries++) {
    if ((await pages(server, 'status=running').next()).value.items.length === 0) break;
    await sleep(500);
  }
  const missing = new Set(accepted.map(String));
  for await (const { items } of pages(server, 'limit=1000&outcome=unverified')) {
    for (const { key } of items) missing.delete(key);
  }
  console.log(`  after SIGKILL and a restart: ${missing.size} of ${accepted.length} lost or unfinished`);
  if (missing.size > 0) process.exitCode = 1;
}

async function measureLists(server, stored, runs) {
  let next = stored;
  const fill = async () => {
    while (next < runs) {
      const { status, text } = await server.start(`-${next++}`);
      if (status !== 201) throw new Error(text);
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, fill));
  console.log(`a page of 50, over ${next} runs:`);
  // The filters that match nothing are the hard ones: without an index they read every run.
  for (const query of [
    '',
    'workflow=order&status=done',
    'outcome=failed',
    'status=waiting',
    'state=adding',
    'until=2000-01-01',
  ]) {
    const times = [];
    while (times.length < 100) for await (const { ms } of pages(server, query)) times.push(ms);
    console.log(`  ${(query || 'no filter').padEnd(28)}${spread(times)} (${times.length} pages)`);
  }
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
  const file = join(folder, 'runs.db');
  let server = await startServer(file);
  try {
    const accepted = await measureStarts(server, Number(flags.rate), Number(flags.seconds));
    await server.kill();
    server = await startServer(file);
    await countLost(server, accepted);
    await measureLists(server, accepted.length, Number(flags.runs));
  } finally {
    await server.kill();
    agent.destroy();
    rmSync(folder, { recursive: true, force: true });
  }
}
