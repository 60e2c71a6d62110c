// The types of `chart()`, all read off its schemas and actors. Only the last two are exported, because the
// compiler cannot write a user's declarations with a type that is exported here and not by the package.
import type {
  ActionFunction,
  AnyActorRef,
  ContextFactory,
  DelayConfig,
  DoneActorEvent,
  DoneStateEvent,
  ErrorActorEvent,
  EventObject,
  GuardPredicate,
  InputFrom,
  MachineOptions,
  Mapper,
  MetaObject,
  OutputFrom,
  ParameterizedObject,
  ProvidedActor,
  StateMachine,
  StateNodeConfig,
  StateSchema,
  StateValue,
  TransitionConfigOrTarget,
  UnknownActorLogic,
} from 'xstate';
import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import type { Duration } from '../../core/duration.ts';
import type { ChartEvents } from '../../core/infer.ts';
import type { CancelEvent } from '../../core/workflow.ts';

type Actors = Readonly<Record<string, UnknownActorLogic>>;
type Schemas = Readonly<Record<string, ZodType>>;
type Params = Record<string, ParameterizedObject['params'] | undefined>;

/** The members of a union that list their fields. Zod types an empty object as a record. */
type Records<Value> = Value extends readonly unknown[] | Date
  ? never
  : Value extends object
    ? string extends keyof Value
      ? never
      : Value
    : never;
type KeysIn<Union> = Union extends unknown ? keyof Union : never;
type FieldIn<Union, Key> = Union extends unknown ? (Key extends keyof Union ? Union[Key] : never) : never;
type RequiredKeys<Value> = { [Key in keyof Value]-?: {} extends Pick<Value, Key> ? never : Key }[keyof Value];

/** The schemas' own types, where an actor has schemas: a step, a workflow or the machine of a `chart()`. */
type Declared<Actor> = '~types' extends keyof Actor
  ? NonNullable<Actor['~types']>
  : '~step' extends keyof Actor
    ? { input: InputFrom<Actor>; output: OutputFrom<Actor> }
    : { input: never; output: never };
type InputOfActor<Actor> = [FieldIn<Declared<Actor>, 'input'>] extends [never]
  ? InputFrom<Actor>
  : FieldIn<Declared<Actor>, 'input'>;
type WritesOf<Actor> = '~unmerged' extends keyof Actor
  ? Edited<FieldIn<OutputFrom<Actor>, 'value'>, keyof Actor>
  : Overwriting<FieldIn<Declared<Actor>, 'output'>>;
/** Each member of a union, `null` too, erases the fields that only the others have. */
type Overwriting<Value, All = Records<Value>> = Value extends unknown
  ? { [Key in KeysIn<All>]: Key extends keyof Value ? Value[Key] : undefined }
  : never;
type Edited<Value, Marks> = {
  [Key in keyof Value & string as `~edits ${Key}` extends Marks ? Key : never]: Value[Key];
};

/** The `Given` fields are there from the start, and the `Written` ones once something has written them. */
type Merged<Given, Written> = {
  [Key in keyof Given]: Given[Key] | FieldIn<Written, Key>;
} & { [Key in Exclude<KeysIn<Written>, keyof Given>]?: FieldIn<Written, Key> };
type Flat<Value> = { [Key in keyof Value]: Value[Key] } & {};

/** A union of inputs as one record, in which a field that only some have is optional. */
type OneRecord<Union> = [Union] extends [never] ? {} : Merged<Pick<Union, keyof Union>, Union>;

/** What `chart()` was given, as one type. */
type Parts = {
  readonly input: ZodType;
  readonly output: ZodType;
  readonly context: ZodType;
  readonly events: Schemas;
  readonly actors: Actors;
};

type Given<P extends Parts> = OneRecord<Records<SchemaOutput<P['input']>>> &
  OneRecord<Records<SchemaOutput<P['context']>>>;
type Written<P extends Parts, Names extends keyof P['actors']> =
  | { [Name in Names]: WritesOf<P['actors'][Name]> }[Names]
  | { [Type in keyof P['events']]: Overwriting<SchemaOutput<P['events'][Type]>> }[keyof P['events']];

type ChartContext<P extends Parts> = Flat<Merged<Given<P>, Written<P, keyof P['actors']>>>;
type ChartEvent<P extends Parts> = ChartEvents<P['events']> | CancelEvent;

/** The writers that give a field this type. One is enough, because which of them came last depends on the route. */
type Fitting<Writer, Key, Type> = Writer extends unknown
  ? Key extends keyof Writer
    ? [Writer[Key]] extends [undefined]
      ? undefined extends Type
        ? Writer
        : never
      : Exclude<Writer[Key], undefined> extends Type
        ? Writer
        : never
    : never
  : never;

/** The fields of `Wanted` that nothing in `Held` supplies. A whole that is no object is `''`. */
type Lacking<Wanted, Held> = [Records<Wanted>] extends [never]
  ? undefined extends Wanted
    ? never
    : [Wanted] extends [Record<string, never>]
      ? never
      : ''
  : {
      [Key in KeysIn<Records<Wanted>>]: Key extends KeysIn<Held>
        ? [Fitting<Held, Key, FieldIn<Records<Wanted>, Key>>] extends [never]
          ? Key
          : never
        : Key extends RequiredKeys<Records<Wanted>>
          ? Key
          : never;
    }[KeysIn<Records<Wanted>>];

/** A step cannot supply its own input, so what it writes is left out. */
type LackingFor<P extends Parts, Name extends keyof P['actors']> = [
  FieldIn<Declared<P['actors'][Name]>, 'input'>,
] extends [never]
  ? undefined extends InputFrom<P['actors'][Name]>
    ? never
    : ''
  : Lacking<InputOfActor<P['actors'][Name]>, Given<P> | Written<P, Exclude<keyof P['actors'], Name>>>;

type Parameterized<Map> = { [Name in keyof Map & string]: { type: Name; params: Map[Name] } }[keyof Map &
  string];
type Provided<Given extends Actors> = {
  [Name in keyof Given & string]: { src: Name; logic: Given[Name]; id: string | undefined };
}[keyof Given & string];

/** The types that XState's own configurations take. */
type Types = {
  readonly context: object;
  readonly event: EventObject;
  readonly actor: ProvidedActor;
  readonly action: ParameterizedObject;
  readonly guard: ParameterizedObject;
  readonly delay: string;
};

type TypesOf<P extends Parts, Actions extends Params, Guards extends Params, Delay extends string> = {
  readonly context: ChartContext<P>;
  readonly event: ChartEvent<P>;
  readonly actor: Provided<P['actors']>;
  readonly action: Parameterized<Actions>;
  readonly guard: Parameterized<Guards>;
  readonly delay: Delay | Extract<Duration, string>;
};

type NamedAction<T extends Types, Given extends Params[string]> = ActionFunction<
  T['context'],
  T['event'],
  T['event'],
  Given,
  T['actor'],
  T['action'],
  T['guard'],
  T['delay'],
  EventObject
>;
type NamedGuard<T extends Types, Given extends Params[string]> = GuardPredicate<
  T['context'],
  T['event'],
  Given,
  T['guard']
>;
type NamedDelay<T extends Types> = Duration | DelayConfig<T['context'], T['event'], undefined, T['event']>;

type Branches<T extends Types, Event extends EventObject> = TransitionConfigOrTarget<
  T['context'],
  Event,
  T['event'],
  T['actor'],
  T['action'],
  T['guard'],
  T['delay'],
  EventObject,
  MetaObject
>;

// The compiler prints these names, so they are worded as its errors should be.

interface Invoke<Src, Input, Output, T extends Types> {
  readonly src: Src;
  readonly id?: string;
  readonly input?: Input | Mapper<T['context'], T['event'], Input, T['event']>;
  readonly onDone?: Branches<T, DoneActorEvent<Output>>;
  readonly onError?: Branches<T, ErrorActorEvent>;
}
interface ContextCannotSupply<_Field, Src, Input, Output, T extends Types> extends Invoke<
  Src,
  Input,
  Output,
  T
> {
  readonly input: Input | Mapper<T['context'], T['event'], Input, T['event']>;
}
interface ContextCannotSupplyOutput<_Field, Output, T extends Types> {
  readonly output: Output | Mapper<T['context'], DoneStateEvent, Output, T['event']>;
}

type Invokes<P extends Parts, T extends Types> = {
  [Name in keyof P['actors'] & string]: [LackingFor<P, Name>] extends [never]
    ? Invoke<Name, InputOfActor<P['actors'][Name]>, OutputFrom<P['actors'][Name]>, T>
    : ContextCannotSupply<
        LackingFor<P, Name>,
        Name,
        InputOfActor<P['actors'][Name]>,
        OutputFrom<P['actors'][Name]>,
        T
      >;
}[keyof P['actors'] & string];

type NodeConfig<T extends Types> = StateNodeConfig<
  T['context'],
  T['event'],
  T['actor'],
  T['action'],
  T['guard'],
  T['delay'],
  string,
  unknown,
  EventObject,
  MetaObject
>;

/** XState's state, but that an invoke may leave out its `input`. */
interface State<T extends Types, Invoked> extends Omit<NodeConfig<T>, 'invoke' | 'states'> {
  readonly invoke?: Invoked | readonly Invoked[];
  readonly states?: Readonly<Record<string, State<T, Invoked>>>;
}

type OutputOption<
  P extends Parts,
  T extends Types,
  Field = Lacking<SchemaInput<P['output']>, Given<P> | Written<P, keyof P['actors']>>,
> = [Field] extends [never]
  ? Partial<ContextCannotSupplyOutput<Field, SchemaInput<P['output']>, T>>
  : ContextCannotSupplyOutput<Field, SchemaInput<P['output']>, T>;

type ChartConfig<P extends Parts, T extends Types> = Omit<State<T, Invokes<P, T>>, 'output'> &
  OutputOption<P, T> & {
    readonly context?: T['context'] | ContextFactory<T['context'], T['actor'], SchemaOutput<P['input']>>;
    readonly version?: string;
    readonly options?: MachineOptions;
  };

/** The machine that `chart()` gives. */
type ChartMachine<P extends Parts, T extends Types> = StateMachine<
  T['context'],
  T['event'],
  Record<string, AnyActorRef | undefined>,
  T['actor'],
  T['action'],
  T['guard'],
  T['delay'],
  StateValue,
  string,
  SchemaOutput<P['input']>,
  SchemaInput<P['output']>,
  EventObject,
  MetaObject,
  StateSchema
> & {
  /** Only for the type checker. */
  readonly '~types'?: {
    readonly input: SchemaInput<P['input']>;
    readonly output: SchemaOutput<P['output']>;
    readonly events: P['events'];
  };
};

type PartsOf<Input, Output, Context, Events, Given> = {
  readonly input: Input;
  readonly output: Output;
  readonly context: Context;
  readonly events: Events;
  readonly actors: Given;
};

/** What `chart` takes. */
export type ChartOptions<
  Input extends ZodType,
  Given extends Actors,
  Output extends ZodType,
  Context extends ZodType,
  Events extends Schemas,
  Actions extends Params,
  Guards extends Params,
  Delay extends string,
  T extends Types = NoInfer<TypesOf<PartsOf<Input, Output, Context, Events, Given>, Actions, Guards, Delay>>,
> = {
  /** The run's input. Its fields begin the context. */
  readonly input: Input;
  /** The run's output, whose fields are taken from the context. */
  readonly output?: Output;
  /** An object schema of further fields of the context. Each has a default, or is optional. */
  readonly context?: Context;
  /** The schema of each event's payload: its fields besides `type`. */
  readonly events?: Events;
  readonly actors?: Given;
  readonly actions?: { readonly [Name in keyof Actions]: NamedAction<T, Actions[Name]> };
  readonly guards?: { readonly [Name in keyof Guards]: NamedGuard<T, Guards[Name]> };
  readonly delays?: { readonly [Name in Delay]: NamedDelay<T> };
};

/** What `chart` gives. */
export type ChartSetup<
  Input extends ZodType,
  Given extends Actors,
  Output extends ZodType,
  Context extends ZodType,
  Events extends Schemas,
  Actions extends Params,
  Guards extends Params,
  Delay extends string,
  P extends Parts = PartsOf<Input, Output, Context, Events, Given>,
  T extends Types = TypesOf<P, Actions, Guards, Delay>,
> = {
  /** Throws `invalid_workflow`, with the fix, if a default cannot be made or would overwrite what it must not. */
  readonly createMachine: (config: ChartConfig<P, T>) => ChartMachine<P, T>;
};
