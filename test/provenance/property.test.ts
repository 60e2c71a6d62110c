import { afterEach, expect, test, vi } from 'vitest';
import { Tracker } from '../../src/kernel/provenance/tracker.ts';
import { compareSeeds } from './generated/seeds.ts';

const SEEDS = 40;

test(`in ${SEEDS} generated workflows, all that a model can change past the gates is unseen`, async () => {
  const happened = await compareSeeds(0, SEEDS, { most: 4 });
  expect(happened.leaked).toBeGreaterThan(SEEDS / 4);
  expect(happened["verified, with a model's value in an effect"]).toBeGreaterThan(SEEDS / 10);
  // A kernel that doubted everything would miss no leak either.
  expect(happened['alarm, no leak shown'] ?? 0).toBeLessThan(happened.verified / 2);
  const expected = [
    ['evidence check', 'evidence judge', 'evidence approval', 'step.retrying', 'step.interrupted'],
    ['step.started code', 'step.started fanOut', 'step.started workflow'],
  ].flat();
  expect(expected.filter((what) => !happened[what])).toEqual([]);
});

test('a sum with the parity of an unseen number is no copy', async () => {
  expect((await compareSeeds(2522, 1)).leaked).toBe(1);
});

afterEach(() => void vi.restoreAllMocks());

const inTracker = (method) => () => void vi.spyOn(Tracker.prototype, method).mockReturnValue();

/** The kernel finds each row of a table changed by `change`. */
const inTable =
  (table, change) =>
  () =>
  ({ state, input }) => {
    const rows = Object.entries(state[table]).map(([id, row]) => [id, { ...row, ...change(row, input) }]);
    return { state: { ...state, [table]: Object.fromEntries(rows) }, input };
  };

const readsAll =
  () =>
  ({ state, input }) => ({
    state,
    input: input.result?.read ? { ...input, result: { ...input.result, read: true } } : input,
  });

/** The fault, and the seed to search from: the first that showed it. */
test.each([
  ['a check counts as having read everything', 36, readsAll],
  ['a raised event loses its taint', 36, inTracker('raised')],
  ["an action's params lose their taint", 68, inTracker('resolvedParams')],
  ["a final state's output loses its taint", 62, inTracker('completed')],
  ["a child's taints are not stored", 109, inTable('frames', ({ id }) => id > 0 && { taint: undefined })],
  [
    'a crash loses the taints',
    54,
    inTable('frames', (_, { type }) => type === 'interrupted' && { taint: undefined }),
  ],
])('a leak is found when %s', async (_, first, plant) => {
  const tamper = plant();
  const search = async () => {
    for (let seed = first; seed < first + 400; seed++) await compareSeeds(seed, 1, { tamper });
  };
  await expect(search()).rejects.toThrow(/follows answer/);
});
