import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { fieldsOf } from '../core/fields.ts';
import { transforms } from '../core/transforms.ts';
import { checkOptions } from '../core/options.ts';
import { type StepActor, toActor, type Traits } from '../core/step.ts';
import { type CodeOptions, runStep } from './code.ts';
import { badOption, commonTraits, fieldsOption, flagOption, STEP_OPTIONS } from './options.ts';

/** What `effect` takes. */
export type EffectOptions<Input extends ZodType, Output extends ZodType> = CodeOptions<Input, Output> & {
  /** It runs only on an approval that `covers` it. */
  readonly irreversible?: boolean;
  /** Why this irreversible effect needs no approval. */
  readonly unattended?: string;
  /** Running it twice with one `ctx.idempotencyKey` is the same as running it once. */
  readonly idempotent?: boolean;
  /** It fails with `not_seen`, and does not start, if a model wrote one of these fields and no gate has seen it. */
  readonly requireSeen?: boolean | readonly NoInfer<keyof SchemaOutput<Input> & string>[];
  /** Names what it does, such as an invoice. In any run, another visit with that key fails with `already_applied`. */
  readonly once?: (input: SchemaOutput<NoInfer<Input>>) => string;
};

/**
 * A step that changes the world. Unless it is `idempotent`, it is never started twice.
 *
 * @example
 * ```ts
 * import { effect } from 'keelson';
 * import { z } from 'zod';
 *
 * declare function transfer(iban: string, cents: number, idempotencyKey: string): Promise<string>;
 *
 * const pay = effect({
 *   input: z.object({ iban: z.string(), cents: z.int().positive() }),
 *   output: z.object({ receipt: z.string() }),
 *   irreversible: true,
 *   idempotent: true,
 *   run: async ({ iban, cents }, ctx) => ({ receipt: await transfer(iban, cents, ctx.idempotencyKey) }),
 * });
 * ```
 */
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
    requireSeen: true,
    once: true,
  });
  const { unattended, once } = options;
  if (once !== undefined && typeof once !== 'function')
    throw badOption(
      'effect',
      'once is a function of the input that gives a key, such as ({ invoice }) => invoice.',
    );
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
  const requireSeen = requireSeenOption(options.input, options.requireSeen);
  const errors = [
    ...(irreversible && !unattended ? (['not_approved'] as const) : []),
    ...(requireSeen ? (['not_seen'] as const) : []),
    ...(once ? (['already_applied'] as const) : []),
  ];
  const kind = { irreversible, idempotent, unattended, requireSeen, ...(once && { once: String(once) }) };
  // The kernel gives it the input as the schema that types it has parsed it.
  const onceKey = once as Traits['onceKey'];
  return toActor(runStep({ ...traits, errors, effect: kind, ...(onceKey && { onceKey }) }, options));
}

function requireSeenOption(
  input: ZodType,
  given: boolean | readonly string[] = false,
): true | readonly string[] | undefined {
  if (typeof given === 'boolean') return given || undefined;
  if (!Array.isArray(given) || given.length === 0 || !given.every((name) => typeof name === 'string'))
    throw badOption('effect', "requireSeen is true, or a list of its input's fields, such as ['iban'].");
  // A name that the transform drops would never be missed, and the effect would run unguarded.
  if (transforms(input) && !fieldsOf(input, false)) {
    const fix = "Use true, or end the transform with .pipe() and the result's schema.";
    throw badOption('effect', `requireSeen names fields, and input does not say which it has. ${fix}`);
  }
  return fieldsOption('effect', 'requireSeen', input, given);
}
