import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KeelsonError, sqlite } from 'keelson';
import { onTestFinished } from 'vitest';
import { createLocalEngine } from '../../src/create-engine.ts';
import { fakeClock } from '../../src/testing/fake-clock.ts';

export function tempDatabase() {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'runs.db');
}

export const outage = () => Promise.reject(new KeelsonError('store_unavailable', 'The database is away.'));

/** Engines on one store and one fake clock. Each has a `store` of its own, whose methods a test may replace. */
export function cluster(start?) {
  const clock = fakeClock(start);
  const store = sqlite(':memory:');
  const engines = [];
  const logged = [];
  const note = (fields, message) => logged.push({ ...fields, message });
  const settle = async () => {
    for (const engine of [...engines, ...engines]) await engine.idle({ tasks: false });
  };
  onTestFinished(async () => {
    for (const engine of engines) engine.kill();
    await store.close();
  });
  return {
    clock,
    store,
    logged,
    settle,
    advance: (duration) => clock.advance(duration, settle),
    open: async (workflows, options = {}, internals = {}) => {
      const own = { ...store, close: async () => {} };
      const logger = { info: note, warn: note, error: note };
      const engine = await createLocalEngine(
        {
          workflows: [workflows].flat(),
          store: own,
          clock,
          logger,
          ...options,
        },
        internals,
      );
      engines.push(engine);
      await settle();
      return Object.assign(engine, { store: own });
    },
  };
}
