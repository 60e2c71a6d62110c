import { afterEach, expect, test, vi } from 'vitest';
import { MemoryBudget } from '../../src/engine/local/memory.ts';
import { simulateLarge } from './large-values.ts';

afterEach(() => vi.restoreAllMocks());

test('no promise is broken by large runs, which wait for room and load their files again', async () => {
  const admit = vi.spyOn(MemoryBudget.prototype, 'admit');
  let loadedAgain = 0;
  for (let seed = 0; seed < 5; seed++) {
    const { violations, counts } = await simulateLarge(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    loadedAgain += counts['file loaded again'] ?? 0;
  }
  expect(loadedAgain).toBeGreaterThan(0);
  expect(admit).toHaveReturnedWith(false);
});

const inPatches = (change) => () => (store) => ({
  ...store,
  commit: (commits) => store.commit(commits.map((each) => ({ ...each, patch: change(each.patch) }))),
});

test.each([
  [
    'a reference leads to another file',
    'large values',
    inPatches((patch) => patch.replace(/"pool",[1-9]\]/, '"pool",0]')),
  ],
  [
    'a run keeps its room after it has left',
    'progress',
    () => void vi.spyOn(MemoryBudget.prototype, 'release').mockReturnValue(false),
  ],
])('it is caught when %s', async (_, promise, plant) => {
  const tamper = plant();
  const broken = new Set();
  for (let seed = 0; seed < 40 && !broken.has(promise); seed++)
    for (const text of (await simulateLarge(seed, tamper)).violations) broken.add(text.split(':')[0]);
  expect([...broken]).toContain(promise);
});
