import { itemStep } from '../core/chart.ts';
import { type Data, isList, isRecord, own } from '../core/data.ts';
import { KeelsonError } from '../core/errors.ts';
import { CATCHABLE, type FailureCode } from '../core/failure.ts';
import { validOutput } from '../core/function-step.ts';
import { invokesIn } from '../core/invokes.ts';
import { memoize } from '../core/memoize.ts';
import { countOf } from '../core/signing.ts';
import { type Ended, failed, type Step, type StepContext, succeeded, type Traits } from '../core/step.ts';
import { suggest } from '../core/suggest.ts';
import type { Workflow } from '../core/workflow.ts';
import { isLeaf, standIn, withSteps } from '../explore/moves/replay.ts';
import { sampleFailure } from '../explore/samples/outcomes.ts';

const SCRIPT = Symbol.for('keelson.standIn');

type Script =
  | { readonly type: 'sequence'; readonly each: readonly StandIn[] }
  | { readonly type: 'fails'; readonly code: FailureCode; readonly message?: string; readonly details?: Data }
  | { readonly type: 'pending'; readonly timeout: boolean };

type Scripted = { readonly [SCRIPT]: Script };

// A method's parameters are compared both ways, so a function with a narrower `input` fits.
type StandInFunction = { run(input: unknown, ctx: StepContext): unknown }['run'];

/** What takes a step's place: its output, a function that gives it, `sequence()`, `fails()` or `pending()`. */
export type StandIn = StandInFunction | Scripted | Data;

/**
 * A stand-in for a step that runs more than once: one for each invocation, items included. The last repeats.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { sequence, testRun } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const fixUntilGreen: Workflow;
 *
 * const runTests = sequence({ pass: false, reason: '2 tests fail' }, { pass: true });
 * const { run } = await testRun(fixUntilGreen, { steps: { fix: { summary: 'Fixed' }, runTests } });
 * expect(run.state).toBe('green');
 * ```
 */
export function sequence(...each: [StandIn, ...StandIn[]]): StandIn {
  if (each.length === 0) throw new KeelsonError('invalid_request', 'sequence() needs at least one stand-in.');
  if (new Set(each.flatMap(timeoutsIn)).size > 1) {
    throw new KeelsonError(
      'invalid_request',
      'sequence(): a step has its timeout on every invocation or on none. Give { timeout: false } to each pending(), or to none.',
    );
  }
  return { [SCRIPT]: { type: 'sequence', each } };
}

/**
 * A stand-in that fails with this code.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { fails, testRun } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const refund: Workflow;
 *
 * const steps = { triage: fails('model_unavailable', 'The provider is down.') };
 * const { run } = await testRun(refund, { input: { text: 'It arrived broken' }, steps });
 * expect(run.error?.code).toBe('model_unavailable');
 * ```
 */
export function fails(code: (typeof CATCHABLE)[number], message?: string, details?: Data): StandIn {
  if (!CATCHABLE.includes(code)) {
    throw new KeelsonError(
      'invalid_request',
      `fails(): no step fails with ${JSON.stringify(code)}. ${suggest(String(code), CATCHABLE)}`,
    );
  }
  return { [SCRIPT]: { type: 'fails', code, message, details } };
}

/**
 * A stand-in that keeps running until the test calls `finish`, or, unless that is turned off, it times out.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { pending, testRun } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const refund: Workflow;
 *
 * const scenario = await testRun(refund, { input: { text: 'It arrived broken' }, steps: { triage: pending() } });
 * expect(scenario.run.state).toBe('triaging');
 * await scenario.finish('triage', { kind: 'refund', amount: 50 });
 * expect(scenario.run.state).toBe('reviewing');
 * ```
 */
export function pending({ timeout = true }: { readonly timeout?: boolean } = {}): StandIn {
  return { [SCRIPT]: { type: 'pending', timeout } };
}

function scriptOf(value: unknown): Script | undefined {
  return typeof value === 'object' && value !== null ? Reflect.get(value, SCRIPT) : undefined;
}

/** The `timeout` option of each `pending()` in a stand-in. */
function timeoutsIn(given: unknown): boolean[] {
  const script = scriptOf(given);
  if (script?.type === 'sequence') return script.each.flatMap(timeoutsIn);
  return script?.type === 'pending' ? [script.timeout] : [];
}

/** Waits until the test gives the stand-in to go on with. */
type Hold = (ctx: StepContext) => Promise<unknown>;

const START_AUTO = {
  type: 'continue',
  state: undefined,
  start: { auto: { type: 'function', name: 'auto' } },
} as const;

/** The workflow with stand-ins for the steps that `steps` names. */
export function withNamedStandIns(
  workflow: Workflow,
  steps: Readonly<Record<string, StandIn>>,
  hold: Hold,
): Workflow {
  const invokes = invokesIn(workflow);
  for (const name of Object.keys(steps)) {
    const named = invokes.filter((invoke) => invoke.name === name);
    if (named.length === 0) {
      const names = [...new Set(invokes.map((invoke) => invoke.name))].join(', ');
      throw new KeelsonError(
        'invalid_request',
        `steps.${name}: "${workflow.name}" has no such step. It has ${names || 'none'}.`,
      );
    }
    if (steps[name] !== false && named.every(({ step }) => itemStep(step).traits.approval?.auto === false)) {
      throw new KeelsonError(
        'invalid_request',
        `steps.${name}: only a person decides this approval. Use approve() or reject().`,
      );
    }
  }
  const leaves = new Set(invokes.flatMap(({ name, step }) => (isLeaf(itemStep(step)) ? name : [])));
  const keysByStep = new Map<string, Map<string, number>>();

  return withSteps(workflow, (step, name): Step => {
    // A fan-out stays real, and its items get the stand-in. So does a child that holds a step of the same name.
    if (!Object.hasOwn(steps, name) || step.traits.fanOut || (step.traits.child && leaves.has(name)))
      return step;
    const given = own(steps, name);
    const seen = memoize(keysByStep, name, () => new Map<string, number>());
    const replacement = standIn(step, async (input, _args, ctx) => {
      const nth = memoize(seen, ctx.idempotencyKey, () => seen.size);
      // No rule approves what needs several people.
      let answer: unknown = countOf(step.traits.signing, input) > 1 ? false : given;
      for (;;) {
        const script = scriptOf(answer);
        if (script?.type === 'sequence') answer = script.each[Math.min(nth, script.each.length - 1)];
        else if (script?.type === 'pending') answer = await hold(ctx);
        else if (typeof answer === 'function') answer = await answer(input, ctx);
        else return endedAs(step.traits, answer);
      }
    });
    const timeout = timeoutsIn(given).includes(false) ? undefined : step.traits.timeout;
    // It no longer runs a chart, so the log should not say that it does.
    const kind = step.traits.child ? 'code' : step.traits.kind;
    // An approval skips its rule where several must sign, and a sequence would lose count of the invocations.
    const begin = step.traits.approval?.auto ? { begin: () => START_AUTO } : {};
    return { ...replacement, ...begin, traits: { ...replacement.traits, timeout, kind } };
  });
}

/** A gate's stand-in gives what the gate itself would: a verdict, or for an approval what `auto` returns. */
function endedAs(traits: Traits, answer: unknown): Ended {
  const script = scriptOf(answer);
  if (script?.type === 'fails') {
    const { code, message, details } = sampleFailure(traits, script.code);
    return failed(code, script.message ?? message, script.details ?? details);
  }
  if (traits.gate === 'approval') {
    return typeof answer === 'boolean'
      ? succeeded(answer)
      : failed(
          'invalid_output',
          "An approval's stand-in is true, to approve without a person, or false, to ask one.",
        );
  }
  if (traits.gate === 'check') {
    if (isRecord(answer) && answer.pass === true) return validOutput(undefined, answer);
    if (!isRecord(answer) || answer.pass !== false)
      return failed('invalid_output', "A check's stand-in is { pass: true } or { pass: false, reason }.");
    return failed(
      'check_failed',
      typeof answer.reason === 'string' ? answer.reason : 'The check did not pass.',
    );
  }
  const verdicts =
    traits.gate === 'judge' && isRecord(answer) && isList(answer.verdicts) ? answer.verdicts : [];
  const missed = verdicts.filter(isRecord).filter(({ pass }) => pass === false);
  if (missed.length === 0) return validOutput(traits.output, answer);
  return failed(
    'check_failed',
    missed.flatMap(({ reason }) => (typeof reason === 'string' ? reason : [])).join('\n'),
    { verdicts },
  );
}
