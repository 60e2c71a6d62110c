import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type DataRecord, field } from '../core/data.ts';
import { checkOptions } from '../core/options.ts';
import { isMachine, isWorkflow, toWorkflow } from '../workflow/define.ts';
import { readScores } from './scores.ts';
import { badEvaluation, toSubject } from './subject.ts';
import type { Evaluation, EvaluationOptions } from './types.ts';

const EVALUATION = Symbol.for('keelson.evaluation');
const MAX_TRIALS = 100;

const OPTIONS = {
  workflow: true,
  step: true,
  cases: true,
  trials: true,
  require: true,
  score: true,
  steps: true,
  decide: true,
} as const;

/**
 * Holds a step, or a whole workflow, to cases. Export it from a `*.eval.ts` file for `keelson eval`, or call its `run`.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { evaluation } from 'keelson/testing';
 *
 * declare const refund: Workflow;
 *
 * export default evaluation({
 *   workflow: refund,
 *   step: 'triage',
 *   cases: [{ input: { text: 'Please refund 45 dollars' }, expected: { kind: 'refund', amount: 45 } }],
 *   require: { passRate: 0.9 },
 * });
 * ```
 */
export function evaluation<Input = DataRecord, Output = DataRecord>(
  options: EvaluationOptions<NoInfer<Input>, NoInfer<Output>>,
): Evaluation;
export function evaluation(options: EvaluationOptions): Evaluation {
  checkOptions('evaluation()', options, OPTIONS, 'invalid_request');
  const { workflow, cases, trials = 1, require = {}, decide } = options;
  if (!isWorkflow(workflow) && !isMachine(workflow))
    throw badEvaluation("workflow must come from workflow() or from XState's createMachine().");
  if (typeof cases !== 'string' && !(cases instanceof URL) && !Array.isArray(cases))
    throw badEvaluation("cases is a list of { input, expected }, or a file, such as 'refund.cases.csv'.");
  if (!Number.isInteger(trials) || trials < 1 || trials > MAX_TRIALS)
    throw badEvaluation(
      `trials must be a whole number from 1 to ${MAX_TRIALS}, not ${JSON.stringify(trials)}.`,
    );
  checkOptions('evaluation(): require', require, { passRate: true }, 'invalid_request');
  const { passRate = 0 } = require;
  if (typeof passRate !== 'number' || !(passRate >= 0 && passRate <= 1))
    throw badEvaluation(
      `require.passRate is a share from 0 to 1, such as 0.9, not ${JSON.stringify(passRate)}.`,
    );
  if (decide !== undefined && typeof decide !== 'function')
    throw badEvaluation("decide is a function, such as () => ({ decision: 'reject' }).");

  const plan = {
    subject: toSubject(toWorkflow(workflow), options),
    scores: readScores(options.score),
    cases:
      typeof cases === 'string'
        ? resolve(callerFolder(), cases)
        : cases instanceof URL
          ? fileURLToPath(cases)
          : cases,
    trials,
    require,
  };
  const run: Evaluation['run'] = async (given = {}) => (await import('./run.ts')).runEvaluation(plan, given);
  return Object.assign({ run }, { [EVALUATION]: true });
}

export function isEvaluation(value: unknown): value is Evaluation {
  return typeof value === 'object' && value !== null && EVALUATION in value;
}

/** The folder of the file that called `evaluation`, so that its cases are found from any working folder. */
function callerFolder(): string {
  const before = field(Error, 'prepareStackTrace');
  const holder: { stack?: string } = {};
  try {
    Error.prepareStackTrace = (_error, [caller]) => caller?.getFileName() ?? '';
    Error.captureStackTrace(holder, evaluation);
    const file = holder.stack ?? '';
    return dirname(file.startsWith('file:') ? fileURLToPath(file) : file);
  } finally {
    Reflect.set(Error, 'prepareStackTrace', before);
  }
}
