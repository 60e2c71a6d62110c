import { expect, test } from 'vitest';
import { tsc } from '../support/tsc.ts';

// The *.test-d.ts files hold what must compile, and under @ts-expect-error what must not.
test('right types compile, and wrong ones do not', () => {
  expect(tsc('test/types')).toEqual({ stdout: '', status: 0 });
});
