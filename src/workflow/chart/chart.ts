import { createMachine } from 'xstate';
import type { ZodType } from 'zod';
import { checkOptions } from '../../core/options.ts';
import { checkConflicts } from './conflicts.ts';
import { type Config, type Declarations, withDefaults } from './defaults.ts';
import { declare } from './schemas.ts';
import type {
  Actors,
  ChartConfig,
  ChartMachine,
  NamedAction,
  NamedDelay,
  NamedGuard,
  Params,
  Parts,
  Schemas,
  Types,
  TypesOf,
} from './types.ts';

/** What `chart` gives. */
export type ChartSetup<P extends Parts, T extends Types> = {
  /** Throws `invalid_workflow`, with the fix, if a default cannot be made or would overwrite what it must not. */
  readonly createMachine: (config: ChartConfig<P, T>) => ChartMachine<P, T>;
};

/**
 * XState's `setup`, with every type read off the schemas. A step gets its input from the context by name,
 * and its output goes back there.
 *
 * @example
 * ```ts
 * const machine = chart({ input: Email, actors: { read, review, pay } }).createMachine({
 *   initial: 'reading',
 *   states: {
 *     reading: { invoke: { src: 'read', onDone: 'reviewing' } },
 *     reviewing: { invoke: { src: 'review', onDone: 'paying' } },
 *     paying: { invoke: { src: 'pay', onDone: 'paid' } },
 *     paid: { type: 'final' },
 *   },
 * });
 * ```
 */
export function chart<
  Input extends ZodType,
  Given extends Actors = {},
  Output extends ZodType = ZodType,
  Context extends ZodType<object> = ZodType<Record<string, never>>,
  Events extends Schemas = {},
  Actions extends Params = {},
  Guards extends Params = {},
  Delay extends string = never,
>(options: {
  /** The run's input. Its fields begin the context. */
  readonly input: Input;
  /** The run's output, whose fields are taken from the context. */
  readonly output?: Output;
  /** An object schema of further fields of the context. Each has a default, or is optional. */
  readonly context?: Context;
  /** The schema of each event's payload: its fields besides `type`. */
  readonly events?: Events;
  readonly actors?: Given;
  readonly actions?: {
    readonly [Name in keyof Actions]: NamedAction<
      NoInfer<TypesOf<PartsOf<Input, Output, Context, Events, Given>, Actions, Guards, Delay>>,
      Actions[Name]
    >;
  };
  readonly guards?: {
    readonly [Name in keyof Guards]: NamedGuard<
      NoInfer<TypesOf<PartsOf<Input, Output, Context, Events, Given>, Actions, Guards, Delay>>,
      Guards[Name]
    >;
  };
  readonly delays?: {
    readonly [Name in Delay]: NamedDelay<
      NoInfer<TypesOf<PartsOf<Input, Output, Context, Events, Given>, Actions, Guards, Delay>>
    >;
  };
}): ChartSetup<
  PartsOf<Input, Output, Context, Events, Given>,
  TypesOf<PartsOf<Input, Output, Context, Events, Given>, Actions, Guards, Delay>
>;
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

type PartsOf<Input, Output, Context, Events, Given> = {
  readonly input: Input;
  readonly output: Output;
  readonly context: Context;
  readonly events: Events;
  readonly actors: Given;
};
