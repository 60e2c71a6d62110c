import { type Schema, parse } from './schema.ts';
import {
  type Ended,
  failed,
  type Result,
  type Step,
  type StepFunction,
  succeeded,
  type Traits,
} from './step.ts';

/** A step that is one call of one function. */
export function functionStep(traits: Traits, run: StepFunction): Step {
  return {
    traits,
    functions: { run },
    begin: () => ({ type: 'continue', state: undefined, start: { run: { type: 'function', name: 'run' } } }),
    resume: (_state, _slot, result) => asEnded(result),
  };
}

/** For the result of any command but a model call. */
export function asEnded(result: Result): Ended {
  if (result.type === 'value' || result.type === 'failure') return result;
  throw new TypeError(`Expected a value or a failure, not a model's "${result.type}".`);
}

/** A step's output: the value as `schema` parses it, or `invalid_output`. */
export function validOutput(schema: Schema | undefined, value: unknown): Ended {
  const parsed = parse(schema, value);
  if (parsed.ok) return succeeded(parsed.value);
  return failed('invalid_output', `The output is not valid: ${parsed.message}`, { issues: parsed.issues });
}
