import { effect, workflow } from 'keelson';
import { expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { chain } from '../support/kernel.ts';
import { cluster } from './cluster.ts';

test('an effect that no worker has begun never runs once its run is cancelled', async () => {
  const run = vi.fn();
  const actors = { pay: effect({ input: z.any(), output: z.any(), run }) };
  const flow = workflow({ name: 'refund', machine: createMachine(chain(['pay']), { actors }) });
  const { open, advance } = cluster();
  const api = await open(flow, { worker: 'none' });
  const { id } = await api.start('refund');
  expect(await api.cancel(id)).toMatchObject({ status: 'done', failures: [] });
  await open(flow);
  await advance('10s');
  expect(run).not.toHaveBeenCalled();
});
