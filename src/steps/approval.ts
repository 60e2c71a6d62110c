import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { isList } from '../core/data.ts';
import { type Duration, milliseconds } from '../core/duration.ts';
import { asEnded } from '../core/function-step.ts';
import { checkOptions } from '../core/options.ts';
import {
  type Approved,
  type Next,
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
  /** Approves without a person when it returns true. That is no evidence. */
  readonly auto?: UserFunction<NoInfer<Input>, boolean>;
  /** The fields that the person may change. */
  readonly editable?: readonly (Editable & NoInfer<keyof SchemaOutput<Input> & string>)[];
  /** After this long it fails with `approval_expired`. By default it waits for ever. */
  readonly expires?: Duration;
};

/** A gate that waits for a person. A refusal is the error `approval_rejected`. */
export function approval<Input extends ZodType, Editable extends string = string>(
  options: ApprovalOptions<Input, Editable>,
): UnmergedActor<SchemaInput<Input>, Approved<SchemaOutput<Input>>, Editable> {
  checkOptions('approval()', options, {
    ...STEP_OPTIONS,
    covers: true,
    auto: true,
    editable: true,
    expires: true,
  });
  const { covers = [], editable = [] } = options;
  if (
    ![covers, editable].every((names) => isList(names) && names.every((name) => typeof name === 'string'))
  ) {
    throw badOption('approval', "covers and editable are lists of names, such as ['pay'].");
  }
  const traits = commonTraits('approval', options);
  fieldsOption('approval', 'editable', options.input, editable);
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
      approval: { covers, editable, expires, auto: auto !== undefined },
      errors: expires === undefined ? ['approval_rejected'] : ['approval_rejected', 'approval_expired'],
    },
    functions: { auto: async (input, _args, ctx) => succeeded((await auto?.(input, ctx)) === true) },
    begin: (env) =>
      auto
        ? { type: 'continue', state: undefined, start: { auto: { type: 'function', name: 'auto' } } }
        : ask(env),
    resume(_state, slot, result, env) {
      if (slot === 'person' || result.type !== 'value') return asEnded(result);
      return result.value ? succeeded({ value: env.input, by: 'auto', auto: true, comment: null }) : ask(env);
    },
  };
  return toActor(step);
}
