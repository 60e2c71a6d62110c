import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test, vi } from 'vitest';

test('work has no context, even if Keelson was first imported inside a request', async () => {
  const tenant = new AsyncLocalStorage();
  vi.resetModules();
  const { detached } = await tenant.run('first', () => import('../../src/engine/detached.ts'));
  const later = async () => (await Promise.resolve(), tenant.getStore());
  expect(await tenant.run('second', () => detached(later))).toBeUndefined();
});
