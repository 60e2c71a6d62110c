import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { tsc } from '../support/tsc.ts';

const MISTAKES = 'test/types/mistakes.ts';
let errors: string[];
beforeAll(() => void (errors = tsc('test/types').stdout.split(/^(?=\S)/m)));

// The *.test-d.ts files hold what must compile, and under @ts-expect-error what must not.
test('right types compile, and wrong ones do not', () => {
  expect(errors.filter((error) => !error.startsWith(MISTAKES))).toEqual([]);
});

test("the compiler's messages name the mistake in a chart()", () => {
  const lines = readFileSync(MISTAKES, 'utf8').split('\n');
  const mistakes = lines.flatMap((line, index) => (line.startsWith('createMachine(') ? index : []));
  expect(errors.filter((error) => error.startsWith(MISTAKES))).toEqual(
    mistakes.map((index) => expect.stringContaining(lines[index - 1]!.slice('// '.length))),
  );
});
