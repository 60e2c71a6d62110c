import { stepsIn } from '../../core/chart.ts';
import type { Data } from '../../core/data.ts';
import { validOutput } from '../../core/function-step.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { type Ended, failed, type Next, type Step, type StepFunction } from '../../core/step.ts';
import { transforms } from '../../core/transforms.ts';
import { asWorkflow } from '../../workflow/define.ts';
import { readActor } from '../../workflow/read-actor.ts';
import { badOption } from '../options.ts';

type Schemas = { readonly input?: Schema; readonly output?: Schema };

/**
 * The kernel gives a fallback the input as its model step parsed it, and takes its output as that step's.
 * Where the two steps do not share a schema, the one that this would skip is applied here.
 */
export function readFallback(kind: string, actor: unknown, own: Required<Schemas>): Step {
  if (typeof actor !== 'object') {
    throw badOption(kind, 'fallback must be a step, such as code({ input, output, run }).');
  }
  const step = readActor(actor, `${kind}(): fallback`, asWorkflow);
  if (stepsIn(step).some(({ traits }) => traits.effect)) {
    throw badOption(kind, 'an effect is never a fallback. Give it a state of its own, reached by onError.');
  }
  if (step.traits.child || step.traits.fanOut) {
    throw badOption(
      kind,
      'a fallback is one step. Give a workflow or a fan-out a state of its own, reached by onError.',
    );
  }
  const differs = (side: keyof Schemas): boolean => step.traits[side] !== own[side];
  for (const side of ['input', 'output'] as const) {
    if (!differs(side) || !transforms(own[side])) continue;
    throw badOption(
      kind,
      `${side} has a transform, which must be applied once, and fallback has another schema. Give both the same ${side} schema, from one constant.`,
    );
  }
  return through(step, {
    input: differs('input') ? step.traits.input : undefined,
    output: differs('output') ? own.output : undefined,
  });
}

/** `step`, with its input and its output passed through these schemas. */
function through(step: Step, { input, output }: Schemas): Step {
  if (!input && !output) return step;
  const { traits } = step;

  const given = <Result>(value: Data, use: (parsed: Data) => Result): Result | Ended => {
    const parsed = parse(input, value);
    if (parsed.ok) return use(parsed.value);
    const { message, issues } = parsed;
    return failed('invalid_input', `The input of the fallback is not valid: ${message}`, { issues });
  };
  const checked = (next: Next<Data>): Next<Data> =>
    next.type === 'value' ? { ...validOutput(output, next.value), notes: next.notes } : next;
  const functions = Object.entries(step.functions).map(([name, run]): [string, StepFunction] => [
    name,
    (value, args, ctx) => given(value, (parsed) => run(parsed, args, ctx)),
  ]);
  return {
    traits: { ...traits, fallback: traits.fallback && through(traits.fallback, { input, output }) },
    functions: Object.fromEntries(functions),
    begin: (env) => given(env.input, (parsed) => checked(step.begin({ ...env, input: parsed }))),
    resume: (state, slot, result, env) =>
      given(env.input, (parsed) => checked(step.resume(state, slot, result, { ...env, input: parsed }))),
  };
}
