import assert from 'node:assert/strict';
import { test } from 'node:test';
import { split } from '../src/split.js';

await test('no cent is lost', () => {
  assert.deepEqual(split(100, 3), [34, 33, 33]);
});
