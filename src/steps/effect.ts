import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { checkOptions } from '../core/options.ts';
import { type StepActor, toActor } from '../core/step.ts';
import { type CodeOptions, runStep } from './code.ts';
import { badOption, commonTraits, flagOption, STEP_OPTIONS } from './options.ts';

/** What `effect` takes. */
export type EffectOptions<Input extends ZodType, Output extends ZodType> = CodeOptions<Input, Output> & {
  /** It runs only on an approval that `covers` it. */
  readonly irreversible?: boolean;
  /** Why this irreversible effect needs no approval. */
  readonly unattended?: string;
  /** Running it twice with one `ctx.idempotencyKey` is the same as running it once. */
  readonly idempotent?: boolean;
};

/** A step that changes the world. Unless it is `idempotent`, it is never started twice. */
export function effect<Input extends ZodType, Output extends ZodType>(
  options: EffectOptions<Input, Output>,
): StepActor<SchemaInput<Input>, SchemaOutput<Output>> {
  checkOptions('effect()', options, {
    ...STEP_OPTIONS,
    output: true,
    run: true,
    irreversible: true,
    unattended: true,
    idempotent: true,
  });
  const { unattended } = options;
  const irreversible = flagOption('effect', 'irreversible', options.irreversible);
  const idempotent = flagOption('effect', 'idempotent', options.idempotent);
  const traits = commonTraits('effect', options);
  if (traits.retries > 0 && !idempotent) {
    throw badOption(
      'effect',
      'retries could apply it twice. Pass ctx.idempotencyKey on, and set idempotent: true.',
    );
  }
  if (unattended !== undefined && (typeof unattended !== 'string' || unattended.trim() === '')) {
    throw badOption('effect', 'unattended is the reason that it needs no approval, as a sentence.');
  }
  const errors = irreversible && !unattended ? (['not_approved'] as const) : [];
  return toActor(runStep({ ...traits, errors, effect: { irreversible, idempotent, unattended } }, options));
}
