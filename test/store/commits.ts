import { onTestFinished } from 'vitest';
import { loadDriver } from '../../src/store/sqlite/driver.ts';

const open = await loadDriver();
/** With the store's own driver, because two copies of SQLite in one process do not see each other's locks. */
export const raw = (path) => open(path, 5000);

export const iso = (time) => new Date(time).toISOString();
export const range = (length, make) => Array.from({ length }, (_, index) => make(index));

/** A commit with plain defaults. `summary` holds only the fields that differ. */
export function commitOf(id, revision = 1, { summary = {}, ...rest } = {}) {
  return {
    revision,
    patch: `"${id} ${revision}"`,
    seq: revision * 2,
    version: 1,
    chart: 'chart',
    owner: null,
    wakeAt: null,
    opened: [],
    closed: [],
    ...rest,
    summary: {
      id,
      workflow: 'refund',
      key: null,
      status: 'running',
      state: 'paying',
      states: ['paying'],
      outcome: null,
      ending: null,
      offline: false,
      error: null,
      waitingFor: [],
      usage: { modelCalls: 0, inputTokens: 0, outputTokens: 0, usd: 0 },
      createdAt: iso(1000),
      updatedAt: iso(1000),
      scheduledAt: null,
      ...summary,
    },
  };
}

export function approvalOf(runId, task, fields = {}) {
  return {
    id: `${runId}.${task}`,
    runId,
    workflow: 'refund',
    state: 'reviewing',
    step: 'review',
    why: null,
    input: { amount: 5 },
    covers: ['pay'],
    editable: [],
    createdAt: iso(1000),
    expiresAt: null,
    ...fields,
  };
}

/** Opens a store until the test ends. */
export async function opened(store) {
  onTestFinished(() => store.close());
  await store.open();
  return store;
}

export const idsOf = async (page) => (await page).items.map(({ id }) => id);
