import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { isList } from '../core/data.ts';
import { type Duration, milliseconds } from '../core/duration.ts';
import { asEnded } from '../core/function-step.ts';
import { checkOptions } from '../core/options.ts';
import { countOf } from '../core/signing.ts';
import {
  type Approved,
  type Next,
  type Signing,
  type Step,
  type UnmergedActor,
  type StepEnv,
  succeeded,
  toActor,
} from '../core/step.ts';
import {
  badOption,
  commonTraits,
  fieldsOption,
  functionOption,
  STEP_OPTIONS,
  type StepOptions,
  type UserFunction,
} from './options.ts';

/** What `approval` takes. */
export type ApprovalOptions<Input extends ZodType, Editable extends string = string> = Omit<
  StepOptions<Input>,
  'samples'
> & {
  /** The actor names of the irreversible effects, or fan-outs of them, that it allows, once each. */
  readonly covers?: readonly string[];
  /** Approves without a person when it returns true. That is no evidence, and needs a `count` of 1. */
  readonly auto?: UserFunction<NoInfer<Input>, boolean>;
  /** The fields that the person may change. */
  readonly editable?: readonly (Editable & NoInfer<keyof SchemaOutput<Input> & string>)[];
  /** The fields that are displayed as background, such as the document. */
  readonly shows?: readonly NoInfer<keyof SchemaOutput<Input> & string>[];
  /** How many different people must approve the same value. One rejection ends it. Default 1. */
  readonly count?: number | ((value: SchemaOutput<NoInfer<Input>>) => number);
  /** Who may decide. Anyone else is refused as `not_eligible`, and does not have it in their inbox. */
  readonly eligible?: (
    person: { readonly name: string; readonly roles: readonly string[] },
    value: SchemaOutput<NoInfer<Input>>,
    run: { readonly startedBy: string | null; readonly forkedBy: string | null },
  ) => boolean;
  /** After this long it fails with `approval_expired`. By default it waits for ever. */
  readonly expires?: Duration;
};

/**
 * A gate that waits for a person. A refusal is the error `approval_rejected`.
 *
 * @example
 * ```ts
 * import { approval } from 'keelson';
 * import { z } from 'zod';
 *
 * const review = approval({
 *   input: z.object({ iban: z.string(), cents: z.int().positive() }),
 *   covers: ['pay'],
 *   editable: ['cents'],
 *   count: ({ cents }) => (cents > 500_000 ? 2 : 1),
 *   eligible: ({ roles }) => roles.includes('finance'),
 *   expires: '3d',
 * });
 * ```
 */
export function approval<Input extends ZodType, Editable extends string = string>(
  options: ApprovalOptions<Input, Editable>,
): UnmergedActor<SchemaInput<Input>, Approved<SchemaOutput<Input>>, Editable> {
  checkOptions('approval()', options, {
    ...STEP_OPTIONS,
    covers: true,
    auto: true,
    editable: true,
    expires: true,
    shows: true,
    count: true,
    eligible: true,
  });
  const { covers = [], editable = [], shows, count, eligible } = options;
  if (
    ![covers, editable, shows ?? []].every(
      (names) => isList(names) && names.every((name) => typeof name === 'string'),
    )
  ) {
    throw badOption('approval', "covers, editable and shows are lists of names, such as ['pay'].");
  }
  const traits = commonTraits('approval', options);
  fieldsOption('approval', 'editable', options.input, editable);
  const both = fieldsOption('approval', 'shows', options.input, shows ?? []).find((field) =>
    editable.some((other) => other === field),
  );
  if (both !== undefined)
    throw badOption('approval', `"${both}" is in shows and in editable. Background cannot be edited.`);
  const signing = signingOption(count, eligible);
  const expires =
    options.expires === undefined ? undefined : milliseconds(options.expires, 'approval(): expires');
  const auto = options.auto === undefined ? undefined : functionOption('approval', 'auto', options.auto);

  const ask = ({ now }: StepEnv): Next<undefined> => ({
    type: 'continue',
    state: undefined,
    start: { person: { type: 'ask', expiresAt: expires === undefined ? undefined : now + expires } },
  });

  const step: Step<undefined> = {
    traits: {
      ...traits,
      gate: 'approval',
      approval: {
        covers,
        editable,
        expires,
        auto: auto !== undefined,
        ...(shows && { shows }),
        ...(count !== undefined && { count: typeof count === 'number' ? count : String(count) }),
        ...(eligible && { eligible: String(eligible) }),
      },
      ...(signing && { signing }),
      errors: expires === undefined ? ['approval_rejected'] : ['approval_rejected', 'approval_expired'],
    },
    functions: { auto: async (input, _args, ctx) => succeeded((await auto?.(input, ctx)) === true) },
    begin: (env) =>
      countOf(signing, env.input) === 1 && auto
        ? { type: 'continue', state: undefined, start: { auto: { type: 'function', name: 'auto' } } }
        : ask(env),
    resume(_state, slot, result, env) {
      if (slot === 'person' || result.type !== 'value') return asEnded(result);
      // A deploy may have raised the count since the rule was started.
      if (!result.value || countOf(signing, env.input) > 1) return ask(env);
      return succeeded({ value: env.input, by: 'auto', auto: true, comment: null });
    },
  };
  return toActor(step);
}

function signingOption(count: unknown, eligible: unknown): Signing | undefined {
  if (count === undefined && eligible === undefined) return undefined;
  const isCount = typeof count === 'number' && Number.isInteger(count) && count >= 1;
  if (count !== undefined && !isCount && typeof count !== 'function')
    throw badOption(
      'approval',
      'count is a whole number, 1 or more, or a function of the value that gives one.',
    );
  if (eligible !== undefined && typeof eligible !== 'function')
    throw badOption('approval', "eligible is a function, such as ({ roles }) => roles.includes('finance').");
  // The kernel gives them the value as the schema that types them has parsed it.
  return { count: isCount ? () => count : count, eligible } as Signing;
}
