import type { AnyStateMachine, ContextFrom, EventFromLogic, InputFrom, OutputFrom } from 'xstate';
import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { type Budget, toLimits } from '../core/budget.ts';
import { stepsIn } from '../core/chart.ts';
import { KeelsonError } from '../core/errors.ts';
import type { DeclaredOr, EventSchemas, Sendable } from '../core/infer.ts';
import { checkOptions } from '../core/options.ts';
import type { Schema } from '../core/schema.ts';
import type { Concurrency, Migrate, Schedule, Workflow, WorkflowActor } from '../core/workflow.ts';
import { problemWith, schemasOf } from './chart/schemas.ts';
import { readMachine } from './read-machine.ts';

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
  /** A machine from `chart()` brings its own `input`, `output` and `events`. */
  readonly input?: Input;
  readonly output?: Output;
  /** The schema of each outside event's payload: its fields besides `type`. */
  readonly events?: Events & NoInfer<Record<Exclude<keyof Events, EventFromLogic<Machine>['type']>, never>>;
  readonly budget?: Budget;
  readonly schedule?: Schedule<NoInfer<SchemaInput<Input>>>;
  readonly concurrency?: Concurrency<NoInfer<SchemaOutput<Input>>>;
  /** Short strings to find a run by. It is called again when the context changes, and what is falsy is skipped. */
  readonly labels?: (
    context: NoInfer<ContextFrom<Machine>>,
  ) => readonly (string | false | null | undefined)[];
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
  concurrency: true,
  labels: true,
  samples: true,
  version: true,
  migrate: true,
} as const;
const SCHEDULE_OPTIONS = { cron: true, timezone: true, input: true, overlap: true, missed: true } as const;

const WORKFLOW = Symbol.for('keelson.workflow');
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,99}$/u;

/**
 * Makes a workflow of a machine. Throws `invalid_workflow` or `not_durable`, with the fix, if it cannot run.
 *
 * @example
 * ```ts
 * import { chart, type StepActor, workflow } from 'keelson';
 * import { z } from 'zod';
 *
 * declare const triage: StepActor<{ email: string }, { kind: string }>;
 *
 * export default workflow({
 *   name: 'triage',
 *   budget: { usd: 0.1 },
 *   machine: chart({ input: z.object({ email: z.string() }), actors: { triage } }).createMachine({
 *     initial: 'triaging',
 *     states: { triaging: { invoke: { src: 'triage', onDone: 'done' } }, done: { type: 'final' } },
 *   }),
 * });
 * ```
 */
export function workflow<
  Machine extends AnyStateMachine,
  Input extends ZodType<InputFrom<Machine>> = ZodType<
    InputFrom<Machine>,
    DeclaredOr<Machine, 'input', InputFrom<Machine>>
  >,
  Output extends ZodType = ZodType<DeclaredOr<Machine, 'output', OutputFrom<Machine>>>,
  Events extends EventSchemas<EventFromLogic<Machine>> = never,
>(
  options: WorkflowOptions<Machine, Input, Output, Events>,
): WorkflowActor<
  SchemaInput<Input>,
  SchemaOutput<Output>,
  EventFromLogic<Machine>,
  ContextFrom<Machine>,
  Sendable<EventFromLogic<Machine>, [Events] extends [never] ? DeclaredOr<Machine, 'events', never> : Events>
> {
  checkOptions('workflow()', options, OPTIONS);
  if (typeof options.name !== 'string' || !NAME.test(options.name)) {
    throw new KeelsonError(
      'invalid_workflow',
      `A workflow's name is up to 100 letters, digits, - and _, not ${JSON.stringify(options.name)}. A bare machine is named by its id, or on the command line by its file.`,
    );
  }
  // The schemas and the machine were checked against each other by this function's signature.
  return define(options as AnyOptions) as WorkflowActor<
    SchemaInput<Input>,
    SchemaOutput<Output>,
    EventFromLogic<Machine>,
    ContextFrom<Machine>,
    Sendable<
      EventFromLogic<Machine>,
      [Events] extends [never] ? DeclaredOr<Machine, 'events', never> : Events
    >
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
  const problem = problemWith(options) ?? problemAcrossRuns(options);
  if (problem) refuse(problem);
  const declared = schemasOf(machine);
  const { input = declared?.input, output = declared?.output, events = declared?.events } = options;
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
  const read = readMachine({ name, machine, version, labelled: options.labels !== undefined }, asWorkflow);
  const children = [...read.invokes.values()].flatMap(({ step }) =>
    stepsIn(step).flatMap(({ traits }) => traits.child ?? []),
  );
  const limited = children.find(({ concurrency }) => concurrency);
  if (limited)
    refuse(`its child "${limited.name}" has concurrency, which only whole runs keep. Move it to "${name}".`);
  return {
    ...options,
    ...(declared && { input, output, events }),
    ...logic,
    samples,
    version,
    limits: toLimits(budget),
    ...read,
  };
}

function problemAcrossRuns({ name, concurrency, labels }: AnyOptions): string | undefined {
  if (labels !== undefined && typeof labels !== 'function')
    return 'labels is a function of the context, such as ({ invoice }) => [`invoice:${invoice}`].';
  if (concurrency === undefined) return undefined;
  checkOptions(`Workflow "${name}", concurrency`, concurrency, { key: true, limit: true });
  const { limit } = concurrency;
  if (typeof concurrency.key === 'function' && Number.isSafeInteger(limit) && limit >= 1) return undefined;
  return 'concurrency is { key: (input) => string, limit }, with a whole limit of 1 or more.';
}

export function isWorkflow(value: unknown): value is Workflow {
  return typeof value === 'object' && value !== null && WORKFLOW in value;
}

export function isMachine(value: unknown): value is AnyStateMachine {
  return typeof value === 'object' && value !== null && '__xstatenode' in value && 'implementations' in value;
}

/** For a workflow that runs by itself: a bare machine is named by its id, or if it has none by `unnamed`. */
export function toWorkflow(value: Workflow | AnyStateMachine, unnamed?: string): Workflow {
  if (isWorkflow(value)) return value;
  if (!isMachine(value))
    throw new KeelsonError(
      'invalid_workflow',
      "A workflow must come from workflow() or from XState's createMachine().",
    );
  return workflow({ name: value.config.id || (unnamed ?? value.id), machine: value });
}

/** For a child, which needs no proper name. Undefined for any other actor. */
export function asWorkflow(logic: unknown): Workflow | undefined {
  if (isWorkflow(logic)) return logic;
  return isMachine(logic) ? define({ name: logic.id, machine: logic }) : undefined;
}
