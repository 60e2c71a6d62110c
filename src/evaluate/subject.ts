import { z } from 'zod';
import { obstacleTo } from '../core/chart-states.ts';
import { chartStep, itemStep, stepsIn } from '../core/chart.ts';
import { type Data, isRecord } from '../core/data.ts';
import { KeelsonError } from '../core/errors.ts';
import { validOutput } from '../core/function-step.ts';
import { invokesIn } from '../core/invokes.ts';
import { memoize } from '../core/memoize.ts';
import type { Schema } from '../core/schema.ts';
import type { Next, Step } from '../core/step.ts';
import { suggest } from '../core/suggest.ts';
import type { Workflow } from '../core/workflow.ts';
import { standIn, withSteps } from '../explore/moves/replay.ts';
import { forAnySigners } from '../explore/moves/signers.ts';
import { readClues } from '../explore/samples/clues.ts';
import { outputsOf } from '../explore/samples/outcomes.ts';
import { stepWorkflow } from '../history/one-step.ts';
import { withNamedStandIns } from '../testing/stand-ins.ts';
import type { Case } from './cases/case.ts';
import type { EvaluationOptions } from './types.ts';

/** What is evaluated: a step or a whole workflow, in a form that can change nothing. */
export type Subject = {
  readonly name: string;
  readonly step: string | null;
  /** It is a check or a judge, whose failure is an answer: `{ pass: false }`. */
  readonly isGate: boolean;
  readonly input?: Schema;
  readonly output?: Schema;
  readonly states?: readonly string[];
  readonly decide: EvaluationOptions['decide'];
  /** How many of its steps `modelName` would apply to. */
  readonly modelSteps: number;
  /** What one trial runs, and what that is started with. */
  forTrial(given: Case, modelName: string | undefined): { workflow: Workflow; input: Data };
};

const GateOutput = z.object({ pass: z.boolean() });

export function badEvaluation(problem: string): KeelsonError {
  return new KeelsonError('invalid_request', `evaluation(): ${problem}`);
}

export function toSubject(workflow: Workflow, options: EvaluationOptions): Subject {
  if (options.step === undefined) return wholeWorkflow(workflow, options);
  if (options.steps || options.decide)
    throw badEvaluation('steps and decide are for a whole workflow. Leave them out, or leave out step.');
  const { step, name } = findStep(workflow, options.step);
  const obstacle = obstacleTo(chartStep(step, name));
  if (obstacle)
    throw badEvaluation(
      `"${name}" cannot run by itself: ${obstacle}. Leave out step to run the workflow with stand-ins.`,
    );
  const swapped = step.traits.model ? new Set([step]) : modelStepsIn(stepsIn(step));
  return {
    name: workflow.name,
    step: name,
    ...schemasOf(step),
    decide: undefined,
    modelSteps: swapped.size,
    forTrial({ input, isParsed }, modelName) {
      // The copy of the step that skips its schema still has its reducer.
      const isSwapped = (each: Step): boolean =>
        swapped.has(each) || (swapped.has(step) && each.functions === step.functions);
      const alone = stepWorkflow(workflow, step, { parsed: isParsed });
      return {
        workflow: withSteps(alone, (each) => forEvaluation(each, isSwapped(each) ? modelName : undefined)),
        input,
      };
    },
  };
}

export function schemasOf({ traits }: Step): Pick<Subject, 'input' | 'output' | 'isGate'> {
  const isGate = traits.gate === 'check' || traits.gate === 'judge';
  return { isGate, input: traits.input, output: isGate ? GateOutput : traits.output };
}

/** A step by its actor name or its state, in children too. For a fan-out, it is the step of one item. */
export function findStep(workflow: Workflow, wanted: string): { step: Step; name: string; states: string[] } {
  const invokes = invokesIn(workflow).map(({ name, scope, state, step }) => ({
    name,
    state: scope + state,
    step: itemStep(step),
  }));
  const named = invokes.filter(({ name }) => name === wanted);
  const found = named.length > 0 ? named : invokes.filter(({ state }) => state === wanted);
  const [first] = found;
  const states = found.map(({ state }) => state);
  if (first && found.every(({ step }) => step === first.step)) return { ...first, states };
  const problem = first
    ? `has several steps that "${wanted}" could mean: ${found.map(({ name, state }) => `${name} in ${state}`).join(', ')}. Give a name or a state that only one has.`
    : `has no step "${wanted}". ${suggest(wanted, [...new Set(invokes.map(({ name }) => name))])}`;
  throw new KeelsonError('invalid_request', `The workflow "${workflow.name}" ${problem}`);
}

function wholeWorkflow(workflow: Workflow, { steps = {}, decide }: EvaluationOptions): Subject {
  if (!isRecord(steps))
    throw badEvaluation("steps holds stand-ins by name, such as { pay: { receipt: 'r-1' } }.");
  const swapped = modelStepsIn([...workflow.invokes.values()].flatMap(({ step }) => stepsIn(step)));
  const samples = new Map<Step, Data>();

  const harmless = (modelName: string | undefined): Workflow => {
    // Made for each trial, because a sequence() counts its calls.
    const named = withNamedStandIns(workflow, steps, () => {
      throw new Error('Nothing finishes a pending() step in an evaluation. Give it an output.');
    });
    return withSteps({ ...workflow, concurrency: undefined }, (real, name) => {
      const step = named.substitute?.(real, name) ?? real;
      if (step !== real) return forEvaluation(step, undefined);
      if (step.traits.model?.tools.some(({ access }) => access === 'write')) {
        throw badEvaluation(
          `the agent of "${name}" has tools that write, and an evaluation changes nothing. Give it a stand-in: steps: { ${name}: <its output> }.`,
        );
      }
      if (!step.traits.effect) return forEvaluation(step, swapped.has(step) ? modelName : undefined);
      const sample = memoize(
        samples,
        step,
        () => outputsOf(step.traits, name, readClues(workflow)).values[0],
      );
      const ended = validOutput(step.traits.output, sample);
      if (ended.type === 'failure')
        throw badEvaluation(
          `no output could be made up for the effect "${name}". Give one: steps: { ${name}: <its output> }.`,
        );
      return forEvaluation(
        standIn(step, () => ended),
        undefined,
      );
    });
  };
  // Refuses now what a trial could meet later.
  const checked = harmless(undefined);
  const visit = (real: Step, name: string): void => {
    const { fallback, fanOut, child } = checked.substitute?.(real, name).traits ?? {};
    for (const inner of [fallback, fanOut?.each]) if (inner) visit(inner, name);
    for (const invoke of child?.invokes.values() ?? []) visit(invoke.step, invoke.name);
  };
  for (const { step, name } of workflow.invokes.values()) visit(step, name);

  return {
    name: workflow.name,
    step: null,
    isGate: false,
    input: workflow.input,
    output: workflow.output,
    states: workflow.chart.states.map(({ path }) => path).filter(Boolean),
    decide,
    modelSteps: swapped.size,
    forTrial: ({ input }, modelName) => ({ workflow: harmless(modelName), input }),
  };
}

/** Judges and fallbacks are left out: they are there to be another model than the one that they check or replace. */
function modelStepsIn(steps: readonly Step[]): Set<Step> {
  const fallbacks = new Set(steps.map(({ traits }) => traits.fallback));
  return new Set(steps.filter((step) => step.traits.model && !step.traits.gate && !fallbacks.has(step)));
}

/** The step with made-up people eligible to sign it, no waiting out an outage, and `modelName` for its model. */
export function forEvaluation(step: Step, modelName: string | undefined): Step {
  const model = step.traits.model && {
    ...step.traits.model,
    patience: undefined,
    ...(modelName && { name: modelName }),
  };
  const traits = { ...step.traits, signing: forAnySigners(step.traits.signing), model };
  if (!modelName) return { ...step, traits };
  const redirected = (next: Next<Data>): Next<Data> => {
    if (next.type !== 'continue' || !next.start) return next;
    const start = Object.entries(next.start).map(([slot, command]) => [
      slot,
      command.type === 'model' ? { ...command, request: { ...command.request, model: modelName } } : command,
    ]);
    return { ...next, start: Object.fromEntries(start) };
  };
  return {
    ...step,
    traits,
    begin: (env) => redirected(step.begin(env)),
    resume: (state, slot, result, env) => redirected(step.resume(state, slot, result, env)),
  };
}
