// A worker for kill.test.ts. It starts four runs, each of which then stands in another kind of wait.
import { appendFileSync } from 'node:fs';
import { approval, createEngine, effect, llm, sqlite, workflow } from 'keelson';
import { setup } from 'xstate';
import { z } from 'zod';

const [path, role] = process.argv.slice(2);
const any = z.any();
const pay = effect({
  input: any,
  output: any,
  run() {
    appendFileSync(`${path}.paid`, 'paid\n');
    return new Promise(() => {});
  },
});
const think = llm({
  input: any,
  output: z.object({ ok: z.boolean() }),
  model: 'claude-haiku-5-5',
  prompt: () => 'Hi',
});
const invoking = (src) => ({ invoke: { src, input: 1, onDone: 'end' } });
const states = {
  model: invoking('think'),
  // It is set off last, by an event, so that it cannot fire before the kill.
  timer: { initial: 'idle', states: { idle: { on: { GO: 'set' } }, set: { after: { 1000: '#end' } } } },
  approval: invoking('review'),
  effect: invoking('pay'),
};
const workflows = Object.entries(states).map(([name, state]) =>
  workflow({
    name,
    machine: setup({ actors: { think, pay, review: approval({ input: any }) } }).createMachine({
      initial: 'busy',
      states: { busy: state, end: { id: 'end', type: 'final' } },
    }),
  }),
);

const engine = await createEngine({ workflows, store: sqlite(path), lease: '2s' });
if (role === 'first') {
  for (const { name } of workflows) await engine.start(name, 1, { key: 'k' });
  process.once('message', async () => {
    await engine.send('timer:k', { type: 'GO' });
    process.kill(process.pid, 'SIGKILL');
  });
  process.send('started');
} else {
  const [asked] = (await engine.approvals()).items;
  await engine.decide(asked.id, { decision: 'approve', by: 'finance' });
  const runs = await Promise.all(workflows.map(({ name }) => engine.wait(`${name}:k`)));
  await engine.close();
  process.send(runs, () => process.disconnect());
}
