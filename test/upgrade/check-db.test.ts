import { expect, test } from 'vitest';
import { keelson, project } from '../cli/cli.ts';

const source = (states, options = '') => `import { workflow } from 'keelson';
import { createMachine } from 'xstate';
export default workflow({ name: 'order', ${options} machine: createMachine({
  initial: 'placed', states: { ${states}, done: { type: 'final' } } }) });
`;

const before = source(`placed: { on: { PAY: 'paid', HOLD: 'held', END: 'done' } },
  paid: { on: { END: 'done' } }, held: { on: { END: 'done' } }`);
const after = source(
  `placed: { on: { PAY: 'settled', END: 'done' } }, settled: { on: { END: 'done' } }`,
  `migrate: ({ state, context }) => ({ state: state === 'paid' ? 'settled' : state, context }),`,
);

test('check --db foretells, run by run, what the deploy then does', async () => {
  project({ 'machines/order.ts': before, 'next/order.ts': after });
  for (const key of ['placed', 'paid', 'held', 'done']) await keelson(`run machines --key ${key}`);
  for (const [key, event] of Object.entries({ paid: 'PAY', held: 'HOLD', done: 'END' })) {
    await keelson(`send order:${key} ${event}`);
  }
  const stored = (await keelson('runs --json')).json;
  expect(stored.items).toHaveLength(4);

  const { status, json } = await keelson('check next --db --json');
  const verdicts = Object.fromEntries(json.runs.map(({ state, verdict }) => [state, verdict]));
  expect(verdicts).toEqual({ placed: 'fits', paid: 'migrates', held: 'stranded' });
  expect(status).toBe(1);
  expect((await keelson('runs --json')).json).toEqual(stored);

  const end = (key) => keelson(`send order:${key} END --machines next`);
  expect([(await end('placed')).status, (await end('paid')).status]).toEqual([0, 0]);
  expect((await end('held')).stderr).toContain('waits for a migration');

  await keelson('cancel order:held --machines next');
  expect((await keelson('check next --db')).status).toBe(0);
});
