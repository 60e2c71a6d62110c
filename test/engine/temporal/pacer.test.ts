import { expect, test } from 'vitest';
import { Pacer } from '../../../src/engine/temporal/pacer.ts';

const reserve = (pacer, count, now) => Array.from({ length: count }, () => pacer.reserve(now));

test('lets a burst of reads through, and spaces those after it', () => {
  expect(reserve(new Pacer(), 53, 0)).toEqual([...Array(50).fill(0), 20, 40, 60]);
});

test('delays no read by more than two seconds, and keeps no debt beyond that', () => {
  const pacer = new Pacer();
  expect(Math.max(...reserve(pacer, 10_000, 0))).toBe(2000);
  expect(reserve(pacer, 51, 3000)).toEqual([...Array(50).fill(0), 20]);
});
