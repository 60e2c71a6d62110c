// Starts a run for each document that has none, works until all are done, and sends its figures to its parent.
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { anthropic, chart, createEngine, llm, sqlite, workflow } from '../../dist/src/index.js';
import { fastClock } from './clock.mjs';

const [db, baseURL, documents, began] = process.argv.slice(2);
const input = z.object({ text: z.string() });
const output = z.object({ number: z.number() });
const read = llm({ input, output, model: 'claude-haiku-5-5', prompt: ({ text }) => text });
const machine = chart({ input, output, actors: { read } }).createMachine({
  initial: 'reading',
  states: { reading: { invoke: { src: 'read', onDone: 'read' } }, read: { type: 'final' } },
});
const engine = await createEngine({
  workflows: [workflow({ name: 'document', machine })],
  store: sqlite(db, { fsync: false }),
  model: anthropic({ apiKey: 'bench', baseURL }),
  clock: fastClock(Number(began)),
  lease: '2m',
});

const FILLER = 'The goods were delivered as ordered. '.repeat(55);
const numbers = Array.from({ length: Number(documents) }, (_, number) => number);
const start = (number) =>
  engine.start('document', { text: `${number} ${FILLER}` }, { key: `${number}`, batch: true });
const ids = (await Promise.all(numbers.map(start))).map(({ id }) => id);

const figures = { right: 0, usd: 0 };
for (const [number, id] of ids.entries()) {
  let run;
  while ((run = await engine.get(id)).status !== 'done') await setTimeout(500);
  figures.right += Number(run.output?.number === number);
  figures.usd += run.usage.usd;
}
await engine.close();
process.send(figures, () => process.disconnect());
