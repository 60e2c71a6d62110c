import { afterEach, expect, test, vi } from 'vitest';
import { Batches } from '../../src/engine/models/batches.ts';
import { simulateBatches } from './batches.ts';

afterEach(() => vi.restoreAllMocks());

test('no promise is broken by runs that wait for batches, and through an outage', async () => {
  const happened = new Set();
  for (let seed = 0; seed < 8; seed++) {
    const { violations, counts } = await simulateBatches(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    for (const what of Object.keys(counts)) happened.add(what);
  }
  const expected = ['batch made, but not told', 'batch lost', 'batch refused', 'patience', 'takeover'];
  expect(expected.filter((what) => !happened.has(what))).toEqual([]);
});

test('it is caught when a submission that was cut off is simply made again', async () => {
  const advance = Reflect.get(Batches.prototype, 'advance');
  vi.spyOn(Batches.prototype, 'advance').mockImplementation(async function (client, call) {
    const { sent, id } = call.task.batch;
    return sent && !id ? { type: 'unavailable', message: 'Lost.' } : advance.call(this, client, call);
  });
  const violations = [];
  for (let seed = 0; seed < 20 && violations.length === 0; seed++)
    violations.push(...(await simulateBatches(seed)).violations);
  expect(violations.join()).toMatch(/was paid for \d times/);
});
