import { describe, expect, test } from 'vitest';
import { pairedDifference, rateInterval, smallestDifference, sum } from '../../src/evaluate/statistics.ts';

const REPEATS = 1000;
const RATES = [0.005, 0.05, 0.3, 0.5, 0.8, 0.95, 0.992];

function seeded(seed) {
  return () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
}

/**
 * One evaluation of each of two versions. A `settled` case always passes or always fails, by a difficulty that the
 * versions share, and the others pass by chance. So the trials of a case are correlated, and so are the versions.
 */
function simulate(random, { cases, trials, settled, before, after }) {
  const changes = [];
  let passed = 0;
  for (let each = 0; each < cases; each++) {
    const difficulty = random() < settled ? random() : undefined;
    const share = (rate) => {
      let passes = 0;
      for (let trial = 0; trial < trials; trial++) if ((difficulty ?? random()) < rate) passes++;
      return passes / trials;
    };
    const now = share(after);
    passed += now;
    changes.push(now - share(before));
  }
  return { rate: rateInterval(passed / cases, cases), ...pairedDifference(changes) };
}

function shares(setting) {
  const random = seeded(20_301);
  const runs = Array.from({ length: REPEATS }, () => simulate(random, setting));
  const share = (holds) => runs.filter(holds).length / REPEATS;
  const covers = ({ low, high }, truth) => low <= truth && truth <= high;
  return {
    rateCovered: share((run) => covers(run.rate, setting.after)),
    differenceCovered: share((run) => covers(run, setting.after - setting.before)),
    better: share(({ verdict }) => verdict === 'better'),
    worse: share(({ verdict }) => verdict === 'worse'),
  };
}

const SIZES = [20, 200].flatMap((cases) => [1, 3].map((trials) => ({ cases, trials })));

describe.each(SIZES)('$cases cases of $trials trials', (size) => {
  const settings = [0, 0.7].flatMap((settled) => RATES.map((before) => ({ ...size, settled, before })));

  test('with no true difference, at most 5% of verdicts are wrong', () => {
    for (const setting of settings) {
      const { better, worse, rateCovered } = shares({ ...setting, after: setting.before });
      expect(better + worse, JSON.stringify(setting)).toBeLessThanOrEqual(0.05);
      expect(rateCovered, JSON.stringify(setting)).toBeGreaterThanOrEqual(0.93);
    }
  });

  test('the intervals cover a true difference at least 93% of the time', () => {
    for (const [index, setting] of settings.entries()) {
      const after = RATES[(index + (setting.settled ? 1 : 3)) % RATES.length];
      const { rateCovered, differenceCovered } = shares({ ...setting, after });
      expect(
        Math.min(rateCovered, differenceCovered),
        JSON.stringify({ ...setting, after }),
      ).toBeGreaterThanOrEqual(0.93);
    }
  });

  test('a real difference is found, and in the right direction', () => {
    const [high, low] = [0.9, size.cases === 20 ? 0.35 : 0.78];
    const fell = shares({ ...size, settled: 0.7, before: high, after: low });
    const rose = shares({ ...size, settled: 0.7, before: low, after: high });
    expect(Math.min(fell.worse, rose.better)).toBeGreaterThan(0.9);
    expect(fell.better + rose.worse).toBe(0);
  });
});

test.each([20, 200])(
  'exactly, the interval of a rate over %i cases covers 94% at every true rate',
  (cases) => {
    const intervals = Array.from({ length: cases + 1 }, (_, passed) => rateInterval(passed / cases, cases));
    for (let rate = 0.0005; rate < 1; rate += 0.001) {
      let ways = 1;
      const chances = intervals.map(({ low, high }, passed) => {
        if (passed > 0) ways *= (cases - passed + 1) / passed;
        return low <= rate && rate <= high ? ways * rate ** passed * (1 - rate) ** (cases - passed) : 0;
      });
      expect(sum(chances)).toBeGreaterThan(0.94);
    }
  },
);

test('the smallest difference is the first that gets a verdict', () => {
  const verdict = (cases, changed, by) =>
    pairedDifference(Array.from({ length: cases }, (_, index) => (index < changed ? by : 0))).verdict;
  expect(smallestDifference(20, 1)).toBe(0.3);
  expect([verdict(20, 5, -1), verdict(20, 6, -1)]).toEqual(['unclear', 'worse']);
  expect(smallestDifference(200, 3)).toBeCloseTo(14 / 3 / 200, 9);
  expect([verdict(200, 13, 1 / 3), verdict(200, 14, 1 / 3)]).toEqual(['unclear', 'better']);
  expect(smallestDifference(4, 1)).toBeNull();
});
