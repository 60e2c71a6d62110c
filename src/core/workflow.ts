import type {
  ActorLogic,
  AnyStateMachine,
  ContextFrom,
  EventFromLogic,
  EventObject,
  InputFrom,
  OutputFrom,
  Snapshot,
  StateValue,
} from 'xstate';
import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { type Budget, type Limits, toLimits } from './budget.ts';
import type { Chart } from './chart.ts';
import type { OutsideEvent } from './engine.ts';
import { KeelsonError } from './errors.ts';
import type { EventSchemas, Sendable } from './infer.ts';
import { checkOptions } from './options.ts';
import { type Invoke, readMachine } from './read-machine.ts';
import type { Run } from './run.ts';
import { isSchema, type Schema } from './schema.ts';
import type { Step } from './step.ts';

/** When runs of a workflow start by themselves, and with what input. */
export type Schedule<Input = unknown> = {
  readonly cron: string;
  /** An IANA name, such as `Europe/Paris`. */
  readonly timezone: string;
  /** `previous` is the schedule's last successful run. */
  readonly input?: (tick: {
    readonly scheduledAt: Date;
    readonly previous: Run | undefined;
  }) => Input | Promise<Input>;
  /** What a tick does while the last run is not done. Default `'skip'`. */
  readonly overlap?: 'skip' | 'allow';
  /** What becomes of ticks that passed while no worker was up. Default `'once'`. */
  readonly missed?: 'once' | 'all' | 'skip';
};

/** What a chart gets when its run is cancelled. Add it to `types.events` to handle it. */
export type CancelEvent = { readonly type: 'keelson.cancel'; readonly reason?: string; readonly by?: string };

/** Brings a stored run up to date. `version` is the one it was stored under. */
export type Migrate = (stored: {
  readonly version: number;
  readonly state: StateValue;
  readonly context: Readonly<Record<string, unknown>>;
}) => { readonly state: StateValue; readonly context: object };

/** A machine, with what it takes to run it durably. */
export interface Workflow {
  readonly name: string;
  readonly description?: string;
  readonly machine: AnyStateMachine;
  readonly input?: Schema;
  readonly output?: Schema;
  /** Absent when none were declared: then any event that the chart handles is taken, unchecked. */
  readonly events?: Readonly<Record<string, Schema>>;
  readonly limits: Limits;
  readonly schedule?: Schedule;
  /** Example inputs, for path tests. */
  readonly samples: readonly unknown[];
  readonly version: number;
  readonly migrate?: Migrate;
  readonly chart: Chart;
  /** By `ChartInvoke.key`. */
  readonly invokes: ReadonlyMap<string, Invoke>;
  /** Puts a stand-in in a step's place, in children too. Only tests and the explorer set it. */
  readonly substitute?: (step: Step, name: string) => Step;
}

/** A workflow is also an XState actor, so another chart can invoke it as a child. */
export type WorkflowActor<
  Input,
  Output,
  Event extends EventObject,
  Context = unknown,
  Sent = OutsideEvent,
> = Workflow &
  ActorLogic<Snapshot<Output>, Event, Input> & {
    /** Only for the type checker. */
    readonly '~types'?: {
      readonly input: Input;
      readonly output: Output;
      readonly context: Context;
      readonly event: Sent;
    };
  };

export type WorkflowOptions<
  Machine extends AnyStateMachine,
  Input extends ZodType,
  Output extends ZodType,
  Events,
> = {
  /** Letters, digits, `-` and `_`. Stored runs find their workflow by it. */
  readonly name: string;
  readonly description?: string;
  readonly machine: Machine;
  readonly input?: Input;
  readonly output?: Output;
  /** The schema of each outside event's payload: its fields besides `type`. */
  readonly events?: Events & NoInfer<Record<Exclude<keyof Events, EventFromLogic<Machine>['type']>, never>>;
  readonly budget?: Budget;
  readonly schedule?: Schedule<NoInfer<SchemaInput<Input>>>;
  /** Example inputs, for path tests. */
  readonly samples?: readonly NoInfer<SchemaInput<Input>>[];
  /** Raise it when stored runs need `migrate` before they go on. Default 1. */
  readonly version?: number;
  readonly migrate?: Migrate;
};

const OPTIONS = {
  name: true,
  description: true,
  machine: true,
  input: true,
  output: true,
  events: true,
  budget: true,
  schedule: true,
  samples: true,
  version: true,
  migrate: true,
} as const;
const SCHEDULE_OPTIONS = { cron: true, timezone: true, input: true, overlap: true, missed: true } as const;

const WORKFLOW = Symbol.for('keelson.workflow');
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,99}$/u;

/** Makes a workflow of a machine. Throws `invalid_workflow` or `not_durable`, with the fix, if it cannot run. */
export function workflow<
  Machine extends AnyStateMachine,
  Input extends ZodType<InputFrom<Machine>> = ZodType<InputFrom<Machine>, InputFrom<Machine>>,
  Output extends ZodType = ZodType<OutputFrom<Machine>>,
  Events extends EventSchemas<EventFromLogic<Machine>> = never,
>(
  options: WorkflowOptions<Machine, Input, Output, Events>,
): WorkflowActor<
  SchemaInput<Input>,
  SchemaOutput<Output>,
  EventFromLogic<Machine>,
  ContextFrom<Machine>,
  Sendable<EventFromLogic<Machine>, Events>
> {
  checkOptions('workflow()', options, OPTIONS);
  if (typeof options.name !== 'string' || !NAME.test(options.name)) {
    throw new KeelsonError(
      'invalid_workflow',
      `A workflow's name is up to 100 letters, digits, - and _, not ${JSON.stringify(options.name)}. A bare machine is named by its id.`,
    );
  }
  // The schemas and the machine were checked against each other by this function's signature.
  return define(options as AnyOptions) as WorkflowActor<
    SchemaInput<Input>,
    SchemaOutput<Output>,
    EventFromLogic<Machine>,
    ContextFrom<Machine>,
    Sendable<EventFromLogic<Machine>, Events>
  >;
}

type AnyOptions = Omit<WorkflowOptions<AnyStateMachine, Schema, Schema, never>, 'events'> &
  Pick<Workflow, 'events'>;

function define({ budget, samples = [], version = 1, ...options }: AnyOptions): Workflow {
  const { name, machine } = options;
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_workflow', `Workflow "${name}": ${problem}`);
  };
  if (!isMachine(machine)) refuse('machine must come from createMachine() of XState 5.');
  if (!Number.isInteger(version) || version < 0) refuse(`version must be a whole number, not ${version}.`);
  if (options.schedule) checkOptions(`Workflow "${name}", schedule`, options.schedule, SCHEDULE_OPTIONS);
  const events = Object.entries(options.events ?? {}).map(
    ([type, schema]) => [`events.${type}`, schema] as const,
  );
  for (const [option, schema] of [['input', options.input], ['output', options.output], ...events] as const) {
    if (schema !== undefined && !isSchema(schema))
      refuse(`${option} must be a Zod 4 schema, such as z.object({ id: z.string() }).`);
  }
  for (const type of Object.keys(options.events ?? {})) {
    if (isReservedEvent(type))
      refuse(`events cannot declare "${type}": xstate.* and keelson.* are reserved.`);
  }
  // StateMachine binds these in its constructor.
  // oxlint-disable-next-line typescript/unbound-method
  const { transition, getInitialSnapshot, getPersistedSnapshot, restoreSnapshot, start } = machine;
  const logic = {
    transition,
    getInitialSnapshot,
    getPersistedSnapshot,
    restoreSnapshot,
    start,
    [WORKFLOW]: true,
  };
  return {
    ...options,
    ...logic,
    samples,
    version,
    limits: toLimits(budget),
    ...readMachine({ name, machine, version }, asWorkflow),
  };
}

export function isReservedEvent(type: string): boolean {
  return type.startsWith('xstate.') || type.startsWith('keelson.');
}

export function isWorkflow(value: unknown): value is Workflow {
  return typeof value === 'object' && value !== null && WORKFLOW in value;
}

export function isMachine(value: unknown): value is AnyStateMachine {
  return typeof value === 'object' && value !== null && '__xstatenode' in value && 'implementations' in value;
}

/** For a workflow that runs by itself: a bare machine is named by its id. */
export function toWorkflow(value: Workflow | AnyStateMachine): Workflow {
  return isWorkflow(value) ? value : workflow({ name: value.id, machine: value });
}

/** For a child, which needs no proper name. Undefined for any other actor. */
export function asWorkflow(logic: unknown): Workflow | undefined {
  if (isWorkflow(logic)) return logic;
  return isMachine(logic) ? define({ name: logic.id, machine: logic }) : undefined;
}
