import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { readApi, REPORT } from '../../scripts/api-report.mjs';

let api;
beforeAll(() => {
  api = readApi();
});

test('the report of the public API is up to date', () => {
  expect(api.report, 'If the change is meant, run `npm run api`').toBe(readFileSync(REPORT, 'utf8'));
});

test('every exported name has a doc comment', () => {
  expect(api.undocumented).toEqual([]);
});

test('every exported function has an example', () => {
  expect(api.withoutExample).toEqual([]);
});
