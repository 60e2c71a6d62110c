import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

// The *.test-d.ts files hold what must compile, and under @ts-expect-error what must not.
test('right types compile, and wrong ones do not', () => {
  const { stdout, status } = spawnSync('npx', ['tsc', '-p', 'test/types'], { encoding: 'utf8' });
  expect(stdout).toBe('');
  expect(status).toBe(0);
});
