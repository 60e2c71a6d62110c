import type { input as SchemaInput, ZodType } from 'zod';
import { isRecord } from '../core/data.ts';
import { functionStep } from '../core/function-step.ts';
import { checkOptions } from '../core/options.ts';
import { type Ended, failed, type UnmergedActor, succeeded, toActor } from '../core/step.ts';
import {
  commonTraits,
  functionOption,
  STEP_OPTIONS,
  type StepOptions,
  type UserFunction,
} from './options.ts';
import { watched } from './reads.ts';

/** What a check, or an agent's `until`, found. */
export type Verdict = { readonly pass: boolean; readonly reason?: string };

/** What `check` takes. */
export type CheckOptions<Input extends ZodType> = StepOptions<Input> & {
  readonly run: UserFunction<NoInfer<Input>, Verdict>;
};

/**
 * A gate in code. Passing is evidence; failing is the error `check_failed`, with the reason as its message.
 *
 * @example
 * ```ts
 * import { check } from 'keelson';
 * import { z } from 'zod';
 *
 * declare function totalOf(order: string): Promise<number>;
 *
 * const withinTotal = check({
 *   input: z.object({ order: z.string(), cents: z.int() }),
 *   run: async ({ order, cents }) =>
 *     cents <= (await totalOf(order)) ? { pass: true } : { pass: false, reason: 'More than was paid.' },
 * });
 * ```
 */
export function check<Input extends ZodType>(
  options: CheckOptions<Input>,
): UnmergedActor<SchemaInput<Input>, Verdict> {
  checkOptions('check()', options, { ...STEP_OPTIONS, run: true });
  const run = functionOption('check', 'run', options.run);
  const traits = { ...commonTraits('check', options), gate: 'check', errors: ['check_failed'] } as const;
  const step = functionStep(traits, async (input, watch, ctx) => {
    const given = watch ? watched(input) : undefined;
    const ended = readVerdict(await run(given ? given.view : input, ctx));
    return given && ended.type === 'value' ? { ...ended, read: given.read() } : ended;
  });
  const watching = { run: { type: 'function', name: 'run', args: true } } as const;
  return toActor({
    ...step,
    begin: (env) => (env.tainted ? { type: 'continue', state: undefined, start: watching } : step.begin(env)),
  });
}

/** Only a real `true` passes, so a check that forgets to return fails closed. */
export function readVerdict(verdict: unknown): Ended {
  if (!isRecord(verdict) || typeof verdict.pass !== 'boolean') {
    return failed('invalid_output', 'A check must return { pass: true } or { pass: false, reason }.');
  }
  const reason = typeof verdict.reason === 'string' ? verdict.reason : undefined;
  if (!verdict.pass) return failed('check_failed', reason || 'The check did not pass.');
  return succeeded(reason === undefined ? { pass: true } : { pass: true, reason });
}
