import { StepError } from 'keelson';
import { expect, test } from 'vitest';
import { toFailed } from '../../src/core/step-error.ts';

const detailsOf = (thrown) => toFailed(thrown).failure.details;

test('an error with only a message has no details', () => {
  expect([new Error('plain'), 'text', undefined].map(detailsOf)).toEqual([undefined, undefined, undefined]);
});

test('causes are cut in depth and length, and other fields are left out', () => {
  const error = Object.assign(new Error('x'.repeat(9000)), { code: 'y'.repeat(9000), statusCode: 503 });
  Object.assign(error, { cause: error, headers: { authorization: 'secret' } });
  const text = JSON.stringify(detailsOf(error));
  expect(text.match(/"cause"/g)).toHaveLength(5);
  expect(text).toContain('"status":503');
  expect(text).not.toMatch(/secret|x{501}|y{501}/);
  expect(detailsOf(new Error('a', { cause: { status: 401, token: 'secret' } })).cause).toEqual({
    status: 401,
  });
});

test('a field that cannot be read costs only the details', () => {
  const error = Object.defineProperty(new Error('odd'), 'code', { get: () => JSON.parse('') });
  expect(toFailed(error).failure).toEqual({ code: 'step_failed', message: 'odd' });
});

test.each([
  [{ retryAfter: Number.NaN }, /retryAfter is null, which is not a duration/],
  [{ details: { at: new Map() } }, /details\.at/],
  [{ details: 'x'.repeat(16_000) }, /the limit is 16000/],
  [{ retries: false }, /"retries" is not an option/],
])('a bad option is named in the message, and the others hold (%#)', (options, problem) => {
  const { failure, advice } = toFailed(new StepError('No answer.', { uncertain: true, ...options }));
  expect(failure).toEqual({ code: 'step_failed', message: expect.stringMatching(problem) });
  expect([failure.message.startsWith('No answer.'), advice]).toEqual([true, { uncertain: true }]);
});

test('a subclass is a StepError too, and a pause is at most a day', () => {
  class Busy extends StepError {
    override name = 'Busy';
  }
  expect(toFailed(new Busy('busy', { retryAfter: '3d' })).advice).toEqual({ retryAfter: 86_400_000 });
});
