import type { ActorLogic, AnyStateMachine, EventObject, Snapshot, StateValue } from 'xstate';
import type { Limits } from './budget.ts';
import type { Chart } from './chart.ts';
import type { OutsideEvent, Run } from './run.ts';
import type { Schema } from './schema.ts';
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

/** At most `limit` runs with the same key are unfinished at once. The others wait for their turn. */
export type Concurrency<Input = unknown> = { key(input: Input): string; readonly limit: number };

/** What a chart gets when its run is cancelled. Add it to `types.events` to handle it. */
export type CancelEvent = { readonly type: 'keelson.cancel'; readonly reason?: string; readonly by?: string };

/** Brings a stored run up to date. `version` is the one it was stored under. */
export type Migrate = (stored: {
  readonly version: number;
  readonly state: StateValue;
  readonly context: Readonly<Record<string, unknown>>;
}) => { readonly state: StateValue; readonly context: object };

/** One `invoke` of a machine. */
export type Invoke = {
  readonly key: string;
  /** The path of its state. */
  readonly state: string;
  /** XState's id, which its events and `sendTo` use. */
  readonly id: string;
  /** The actor's name in `setup`. An inline actor is named by the invoke's id, or else by its state. */
  readonly name: string;
  readonly step: Step;
};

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
  readonly concurrency?: Concurrency;
  labels?(context: unknown): unknown;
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

/** Whether a key of `on`, which may be a wildcard, stands for this event. */
export function matchesEvent(descriptor: string, type: string): boolean {
  if (descriptor === '*' || descriptor === type) return true;
  return descriptor.endsWith('.*') && `${type}.`.startsWith(descriptor.slice(0, -1));
}

export function isReservedEvent(type: string): boolean {
  return type.startsWith('xstate.') || type.startsWith('keelson.');
}
