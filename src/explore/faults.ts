import { type Data, isList, isRecord } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import type { Rule } from '../core/finding.ts';
import type { Entry } from '../core/log.ts';
import type { RunError } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { transitionsIn } from './charts.ts';
import type { Act } from './path.ts';
import { clausesOf } from './samples/clues.ts';

/** Something that is the chart's doing, whatever the steps do. */
export type Fault = {
  readonly rule: Rule;
  readonly state: string;
  readonly message: string;
  /** For a broken schema: the value, and the paths of the fields that break it. */
  readonly broken?: { readonly value: Data; readonly fields: readonly string[] };
};

/** Finds the fault, if any, in what one move logged. `error` is what the run was stopped with in that move. */
export type FaultFinder = (
  log: readonly Entry[],
  error: RunError | null | undefined,
  act?: Act,
) => Fault | undefined;

export function faultFinder(workflow: Workflow): FaultFinder {
  // A guard that names the code shows that the chart means the schema to turn some inputs away.
  const expectsInvalid = new Set(
    transitionsIn(workflow)
      .filter(({ guard }) => clausesOf(guard).some((clause) => clause.includes('invalid_input')))
      .map(({ source }) => source),
  );
  return (log, error, act) => {
    const injected = act?.type === 'error' ? act.error : undefined;
    const isOwn = ({ code, message }: Failure): boolean =>
      code !== injected?.code || message !== injected.message;
    for (const entry of log) {
      if (entry.type !== 'step.failed' || !isOwn(entry.error)) continue;
      const { state, invocation } = entry;
      const { code, message } = entry.error;
      if (code === 'not_approved') {
        const fix = 'Pass it the value that was approved, event.output.value, on every route.';
        return { rule: 'unapproved-effect', state, message: `${message} ${fix}` };
      }
      if (code === 'invalid_input' && !expectsInvalid.has(state)) {
        const started = log.find((each) => each.type === 'step.started' && each.invocation === invocation);
        return brokenSchema(
          { ...entry.error, state },
          started?.type === 'step.started' ? started.input : undefined,
        );
      }
      // A stand-in's own output always passes, so this is a child's.
      if (code === 'invalid_output') return brokenSchema({ ...entry.error, state }, undefined);
      if (code === 'invalid_input') break;
    }
    const fault = error && isOwn(error) ? stoppedBy(error) : undefined;
    return fault?.message.includes('Infinite loop detected') ? eventlessLoop(workflow, fault) : fault;
  };
}

function stoppedBy(error: RunError): Fault | undefined {
  const { code, message, details } = error;
  const [state = ''] = error.state.split(', ');
  if (code === 'stuck') return { rule: 'dead-end', state, message };
  if (code === 'invalid_output') return brokenSchema({ ...error, state }, undefined);
  if (code !== 'chart_error') return undefined;
  return {
    rule: isRecord(details) && details.cause === 'not_durable' ? 'not-durable' : 'chart-throws',
    state,
    message,
  };
}

/** XState says that its microsteps did not end, but not where. The chart's circles of `always` do. */
function eventlessLoop(workflow: Workflow, fault: Fault): Fault {
  const eventless = transitionsIn(workflow).filter(({ trigger }) => trigger.type === 'always');
  const after = (state: string): string[] =>
    eventless.flatMap(({ source, scope, targets }) =>
      source !== state ? [] : targets.length > 0 ? targets.map((target) => scope + target) : source,
    );
  const circles = (state: string): boolean => {
    const reached = new Set(after(state));
    for (const each of reached) for (const next of after(each)) reached.add(next);
    return reached.has(state);
  };
  const states = [...new Set(eventless.map(({ source }) => source))].filter(circles);
  const [state] = states;
  if (state === undefined) return fault;
  return {
    ...fault,
    state,
    message: `The always transitions of ${states.map((each) => `"${each}"`).join(', ')} go round without end. Check that a guard lets them stop.`,
  };
}

function brokenSchema({ state, message, details }: RunError, value: Data): Fault {
  const issues = isRecord(details) && isList(details.issues) ? details.issues.filter(isRecord) : [];
  const fields = issues.flatMap(({ path }) => (typeof path === 'string' ? path : []));
  const fix = 'Assign it on this path, guard against such a value, or make the two schemas agree.';
  return {
    rule: 'missing-input',
    state,
    message: `${message.replace(/\.$/, '')}. ${fix}`,
    broken: { value, fields },
  };
}
