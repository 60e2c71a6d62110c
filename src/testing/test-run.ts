import type { AnyStateMachine } from 'xstate';
import { type Budget, toLimits } from '../core/budget.ts';
import { type Duration, milliseconds } from '../core/duration.ts';
import type { CancelOptions, Decision, Settlement } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { EventOf, InputOf, RunOf } from '../core/infer.ts';
import type { Entry } from '../core/log.ts';
import { checkOptions } from '../core/options.ts';
import { type Place, placeLabel, type Run } from '../core/run.ts';
import type { Deps } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { PERSON } from '../explore/moves/signers.ts';
import { toWorkflow } from '../workflow/define.ts';
import { Rig, type RigOptions } from './rig.ts';
import { type StandIn, withNamedStandIns } from './stand-ins.ts';

// Mapping over `unknown` would give `{}`, which `unknown` does not fit.
type Parts<Whole> = unknown extends Whole
  ? Whole
  : Whole extends (...args: never) => unknown
    ? Whole
    : { readonly [Key in keyof Whole]?: Parts<Whole[Key]> };

const OPTIONS = {
  input: true,
  steps: true,
  deps: true,
  model: true,
  prices: true,
  offline: true,
  tenant: true,
  by: true,
  budget: true,
  clock: true,
} as const;

/** A scenario's input, its stand-ins, and what its engine is given. */
export type TestRunOptions<Flow = Workflow> = Omit<RigOptions, 'deps'> & {
  readonly input?: InputOf<Flow>;
  /** Only the parts that the scenario's steps use are needed. */
  readonly deps?: Parts<Deps>;
  /** Stand-ins, by actor name, in children too. Every other step really runs. */
  readonly steps?: Readonly<Record<string, StandIn>>;
  /** Replaces these limits of the workflow's own budget. */
  readonly budget?: Budget;
  readonly offline?: boolean;
  readonly tenant?: string;
  /** Who starts the run. */
  readonly by?: string;
};

/** `at` is needed when several approvals are open: a state, such as `reviewing` or `each[2]`, or a step's name. */
export type TestDecision = Omit<Decision, 'decision'> & { readonly at?: string };

/** One run under test. Each method resolves, with the run, once nothing more happens by itself. */
export type TestRun<Flow = Workflow> = {
  readonly run: RunOf<Flow>;
  readonly log: readonly Entry[];
  /** Lets time pass: this long, or else until the next timer. */
  advance(duration?: Duration): Promise<RunOf<Flow>>;
  send(event: EventOf<Flow>): Promise<RunOf<Flow>>;
  approve(decision?: TestDecision): Promise<RunOf<Flow>>;
  reject(decision?: Omit<TestDecision, 'value'>): Promise<RunOf<Flow>>;
  /** Ends a `pending()` step, named by its state or its actor name, with an output or `fails()`. */
  finish(at: string, result?: StandIn): Promise<RunOf<Flow>>;
  settle(settlement: Settlement): Promise<RunOf<Flow>>;
  cancel(options?: CancelOptions): Promise<RunOf<Flow>>;
  /** Kills the engine, with its steps in flight, and starts one that knows only what was stored. */
  restart(): Promise<RunOf<Flow>>;
  /** Aborts the steps that still run and frees the store. A test need not call it: no real timer is set. */
  close(): Promise<void>;
};

/**
 * Starts one run on the real engine, in memory and on a fake clock, and waits until it has gone quiet.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { testRun } from 'keelson/testing';
 * import { expect, test } from 'vitest';
 *
 * declare const refund: Workflow;
 *
 * test('an approved refund is paid', async () => {
 *   const steps = { triage: { kind: 'refund', amount: 50 }, pay: { receipt: 'r-1' } };
 *   const scenario = await testRun(refund, { input: { text: 'It arrived broken' }, steps });
 *   expect(await scenario.approve({ by: 'ada' })).toMatchObject({ state: 'paid' });
 * });
 * ```
 */
export function testRun<Flow extends Workflow | AnyStateMachine>(
  given: Flow,
  options?: TestRunOptions<NoInfer<Flow>>,
): Promise<TestRun<Flow>>;
export async function testRun(
  given: Workflow | AnyStateMachine,
  options: TestRunOptions = {},
): Promise<TestRun> {
  checkOptions('testRun()', options, OPTIONS, 'invalid_request');
  const { input, steps = {}, budget, offline, tenant, by: startedBy } = options;
  const real = toWorkflow(given);
  const limits = toLimits(budget, real.limits, 'invalid_request');
  // A step that uses a part of deps that was left out fails, as the test then shows.
  const rig = new Rig<StandIn>(options as RigOptions);
  await rig.start(
    withNamedStandIns({ ...real, limits }, steps, (ctx) => rig.hold(ctx)),
    input,
    { offline, tenant, by: startedBy },
  );

  const { id } = rig.run;
  const after = async (change: Promise<unknown>): Promise<Run> => {
    await change;
    return rig.quiet();
  };
  const decide = async (
    decision: Decision['decision'],
    { at, by = PERSON, ...rest }: TestDecision = {},
  ): Promise<Run> => {
    const { items } = await rig.engine.approvals({ runId: id, limit: 200, omit: true });
    const approval = pick(items, at, 'open approval', rig.run);
    return after(rig.engine.decide(approval.id, { ...rest, decision, by }));
  };
  return {
    get run() {
      return rig.run;
    },
    log: rig.log,
    advance: async (duration) =>
      rig.advance(
        duration === undefined ? undefined : milliseconds(duration, 'advance()', 'invalid_request'),
      ),
    send: (event) => after(rig.engine.send(id, event)),
    approve: (decision) => decide('approve', decision),
    reject: (decision) => decide('reject', decision),
    async finish(at, result) {
      pick(rig.held, at, 'pending step', rig.run).resolve(result);
      return rig.quiet();
    },
    settle: (settlement) => after(rig.engine.settle(id, settlement)),
    cancel: (cancelOptions) => after(rig.engine.cancel(id, cancelOptions)),
    restart: () => rig.restart('kill'),
    close: () => rig.close(),
  };
}

/** The oldest that `at` names, or the only one there is. */
function pick<Open extends Place & { readonly step: string }>(
  open: readonly Open[],
  at: string | undefined,
  what: string,
  run: Run,
): Open {
  const namesOf = (each: Open): string[] => [
    placeLabel(each),
    each.state,
    each.step,
    `${placeLabel(each)} ${each.step}`,
  ];
  const found = open.find((each) => (at === undefined ? open.length === 1 : namesOf(each).includes(at)));
  if (found) return found;
  const stands = `The run is ${run.status} in "${run.state}"${run.error ? `: ${run.error.message}` : '.'}`;
  const problem =
    open.length === 0
      ? `There is no ${what}. ${stands}`
      : `Say which ${what} you mean${at ? `; "${at}" is none` : ', with at'}: ${open.map(placeLabel).join(', ')}.`;
  throw new KeelsonError('invalid_request', problem);
}
