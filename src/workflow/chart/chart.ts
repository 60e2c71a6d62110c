import { createMachine, type NonReducibleUnknown, type UnknownActorLogic } from 'xstate';
import type { ZodType } from 'zod';
import { checkOptions } from '../../core/options.ts';
import { checkConflicts } from './conflicts.ts';
import { type Config, type Declarations, withDefaults } from './defaults.ts';
import { declare } from './schemas.ts';
import type { ChartOptions, ChartSetup } from './types.ts';

/**
 * XState's `setup`, with every type read off the schemas. A step gets its input from the context by name,
 * and its output goes back there.
 *
 * @example
 * ```ts
 * import { chart, type StepActor } from 'keelson';
 * import { z } from 'zod';
 *
 * declare const read: StepActor<{ email: string }, { cents: number }>;
 * declare const book: StepActor<{ cents: number }, { entry: string }>;
 *
 * const machine = chart({ input: z.object({ email: z.string() }), actors: { read, book } }).createMachine({
 *   initial: 'reading',
 *   states: {
 *     reading: { invoke: { src: 'read', onDone: 'booking' } },
 *     booking: { invoke: { src: 'book', onDone: 'booked' } },
 *     booked: { type: 'final' },
 *   },
 * });
 * ```
 */
export function chart<
  Input extends ZodType,
  Actors extends Readonly<Record<string, UnknownActorLogic>> = {},
  Output extends ZodType = ZodType,
  Context extends ZodType<object> = ZodType<Record<string, never>>,
  Events extends Readonly<Record<string, ZodType>> = {},
  Actions extends Record<string, NonReducibleUnknown> = {},
  Guards extends Record<string, NonReducibleUnknown> = {},
  Delay extends string = never,
>(
  options: ChartOptions<Input, Actors, Output, Context, Events, Actions, Guards, Delay>,
): ChartSetup<Input, Actors, Output, Context, Events, Actions, Guards, Delay>;
export function chart(typed: object): { readonly createMachine: (config: never) => object } {
  // The signature above has checked it, with types that depend on one another.
  const options = typed as Declarations;
  checkOptions('chart()', options, {
    input: true,
    output: true,
    context: true,
    events: true,
    actors: true,
    actions: true,
    guards: true,
    delays: true,
  });
  const schemas = declare(options);
  return {
    createMachine(given: Config) {
      const { config, delays } = withDefaults(given, options);
      const { actors, actions, guards } = options;
      const machine = createMachine({ ...config, schemas }, { actors, actions, guards, delays });
      checkConflicts(machine);
      return machine;
    },
  };
}
