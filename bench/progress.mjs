// Time and bytes of a progress stream, from a model that writes 4 characters at a time to `follow`.
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { serve } from '@hono/node-server';
import { chart, createEngine, llm, sqlite, workflow } from '../dist/src/index.js';
import { follow } from '../dist/src/client/index.js';
import { createApp } from '../dist/server/index.js';
import { z } from 'zod';

const SHAPES = {
  text: [z.string(), (length) => 'word '.repeat(length / 5)],
  list: [z.array(z.string()), (length) => Array.from({ length: length / 50 }, () => 'x'.repeat(47))],
};

async function measure(shape, length) {
  const [schema, make] = SHAPES[shape];
  const text = JSON.stringify({ reply: make(length) });
  let begin;
  const begun = new Promise((resolve) => (begin = resolve));
  const model = {
    async call(request, { onText }) {
      await begun;
      for (let at = 0; at < text.length; at += 4) await nextTurn(onText(text.slice(at, at + 4)));
      const tokens = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
      return { type: 'answer', model: request.model, stop: 'end', content: [{ type: 'text', text }], tokens };
    },
  };
  const [input, output] = [z.object({}), z.object({ reply: schema })];
  const write = llm({ model: 'claude-haiku-5-5', input, output, prompt: () => 'Write', stream: true });
  const machine = chart({ input, actors: { write } }).createMachine({
    initial: 'writing',
    states: { writing: { invoke: { src: 'write', onDone: 'done' } }, done: { type: 'final' } },
  });
  const workflows = [workflow({ name: 'write', machine })];
  const engine = await createEngine({ workflows, store: sqlite(':memory:'), model });
  const app = createApp(engine);
  const server = serve({ fetch: app.fetch, port: 0, hostname: '127.0.0.1' });
  await once(server, 'listening');
  const { id } = await engine.start('write', {});
  const watcher = await (await app.request(`/v1/runs/${id}/watchers`, { method: 'POST' })).json();
  const connected = once(server, 'connection');
  const started = performance.now();
  let drafted = 0;
  for await (const { steps } of follow({ url: `http://127.0.0.1:${server.address().port}`, ...watcher })) {
    begin();
    if (steps[0]?.status === 'draft') drafted = steps[0].value?.reply.length ?? 0;
  }
  const ms = Math.round(performance.now() - started);
  const [{ bytesWritten: bytes }] = await connected;
  server.close().closeAllConnections();
  await engine.close();
  return { shape, characters: length, ms, bytes, 'share seen as a draft': drafted / make(length).length };
}

const rows = [];
for (const shape of Object.keys(SHAPES))
  for (const length of [10_000, 100_000, 400_000]) rows.push(await measure(shape, length));
console.table(rows);
