// The types that are read off a workflow and its schemas.
import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import type { Data } from './data.ts';
import type { OutsideEvent, Run } from './run.ts';

type TypesOf<Flow> = Flow extends { readonly '~types'?: infer Types extends object }
  ? '~types' extends keyof Flow
    ? Types
    : object
  : object;
type TypeIn<Types, Name extends string> = Types extends Record<Name, infer Type> ? Type : unknown;

/** A type that `chart()` has put on its machine, or `Otherwise` for any other machine. */
export type DeclaredOr<Machine, Name extends string, Otherwise> =
  TypesOf<Machine> extends Record<Name, infer Type> ? Type : Otherwise;

/** A value as a run keeps it: frozen, and any data where its type is not known. */
type Kept<Value> = unknown extends Value
  ? Data
  : Value extends Date | string | number | boolean | null
    ? Value
    : Value extends object
      ? { readonly [Key in keyof Value]: Kept<Value[Key]> }
      : undefined;

/** What a workflow takes to start: `InputOf<typeof refund>`. */
export type InputOf<Flow> = TypeIn<TypesOf<Flow>, 'input'>;

/** What can be sent to a run of a workflow: `EventOf<typeof order>`. */
export type EventOf<Flow> = TypesOf<Flow> extends { readonly event: infer Event } ? Event : OutsideEvent;

/** A run of a workflow, with the types of its output, context and events: `RunOf<typeof refund>`. */
export type RunOf<Flow> = Run<
  Kept<TypeIn<TypesOf<Flow>, 'output'>>,
  Kept<TypeIn<TypesOf<Flow>, 'context'>>,
  EventOf<Flow>
>;

/** Zod types an empty object as one that can have no field, not even `type`. */
type WithType<Type, Fields> = Fields extends Record<string, never> ? { type: Type } : Fields & { type: Type };

/** A machine's `types.events`, from the schemas in its workflow's `events`: `ChartEvents<typeof events>`. */
export type ChartEvents<Schemas> = {
  [Type in keyof Schemas & string]: WithType<Type, SchemaOutput<Schemas[Type]>>;
}[keyof Schemas & string];

type Payload<Event, Type> = Event extends { type: infer Own }
  ? Type extends Own
    ? Omit<Event, 'type'>
    : never
  : never;

/** The schemas that would fit a machine's events. */
export type EventSchemas<Event extends { type: string }> = {
  readonly [Type in Event['type']]?: ZodType<Payload<Event, Type>>;
};

/** What a sender may give: what the schemas read or, with none, the machine's own events. */
export type Sendable<Event extends { type: string }, Schemas> = [Schemas] extends [never]
  ? string extends Event['type']
    ? OutsideEvent
    : Plain<Exclude<Event, { type: `keelson.${string}` | `xstate.${string}` }>>
  : Plain<
      { [Type in keyof Schemas & string]: WithType<Type, SchemaInput<Schemas[Type]>> }[keyof Schemas & string]
    >;

/** An interface as a plain object type, which alone is an `OutsideEvent`. */
type Plain<Event> = { readonly [Field in keyof Event]: Event[Field] };
