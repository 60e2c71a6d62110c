import { field, isRecord } from '../../core/data.ts';
import { recordTaint, type Taint } from './taint.ts';
import { activeTracker, type Args, type ChartFunction, type Closure, type Tracker } from './tracker.ts';

/*
 * Wraps a chart's functions so that they report to the tracker. XState's built-in actions keep their arguments
 * in fields that their `resolve` reads, so a copy of the action with other fields behaves as the action does.
 */

type Report = (tracker: Tracker, value: unknown, taint: Taint) => void;

/** A function that gives what `code` gives, or `code` itself if that is a value, and reports the taint. */
export function traced(code: unknown, report: Report, closure?: Closure): ChartFunction {
  return (args, params) => {
    const value = evaluate(code, args, params);
    const tracker = activeTracker();
    if (tracker) report(tracker, value, tracker.trace(code, args, params, value, closure));
    return value;
  };
}

function evaluate(code: unknown, args: Args, params: unknown): unknown {
  return typeof code === 'function' ? code(args, params) : code;
}

export function tracedAction<Action>(action: Action, closure?: Closure): Action {
  const needsTracing = (code: unknown): boolean =>
    typeof code === 'function' || (!!closure && code !== undefined);
  if (typeof action !== 'function') {
    if (!isRecord(action) || !needsTracing(action.params)) return action;
    const report: Report = (tracker, value, taint) => tracker.resolvedParams(value, taint);
    return { ...action, params: traced(action.params, report, closure) };
  }
  const copyWith = (fields: object): Action => Object.assign(() => undefined, action, fields);
  const type = field(action, 'resolve') && field(action, 'type');
  if (type === 'xstate.assign')
    return copyWith({ assignment: tracedAssignment(field(action, 'assignment'), closure) });
  if (type === 'xstate.enqueueActions') return copyWith({ resolve: tracedEnqueue(action, closure) });
  const event = field(action, 'event');
  if ((type !== 'xstate.raise' && type !== 'xstate.sendTo') || !needsTracing(event)) return action;
  return copyWith({ event: traced(event, (tracker, value, taint) => tracker.raised(value, taint), closure) });
}

/** Each property of `assign({ a, b })` is traced by itself, so what one reads does not taint the other. */
function tracedAssignment(assignment: unknown, closure?: Closure): ChartFunction {
  if (typeof assignment === 'function' || closure) {
    const whole = isRecord(assignment)
      ? (args: Args, params: unknown) => evaluateAll(assignment, args, params)
      : assignment;
    return traced(whole, (tracker, update, taint) => tracker.assigned(update, taint), closure);
  }
  const properties = isRecord(assignment) ? assignment : {};
  return (args, params) => {
    const update = evaluateAll(properties, args, params);
    const tracker = activeTracker();
    const taintOf = (key: string): Taint => tracker?.trace(properties[key], args, params, field(update, key));
    if (tracker && isRecord(update)) tracker.assigned(update, recordTaint(update, taintOf));
    return update;
  };
}

function evaluateAll(properties: object, args: Args, params: unknown): object {
  const update: Record<string, unknown> = {};
  for (const [key, code] of Object.entries(properties)) update[key] = evaluate(code, args, params);
  return update;
}

type Resolve = (
  ...given: [scope: unknown, snapshot: unknown, args: Args, params: unknown, ...unknown[]]
) => [unknown, unknown, unknown[]];

function tracedEnqueue(action: unknown, outer?: Closure): Resolve {
  // XState's signature for the `resolve` of a built-in action, which it does not export.
  const resolve = field(action, 'resolve') as Resolve;
  return (...given) => {
    const [snapshot, resolved, actions] = resolve(...given);
    const closure = activeTracker()?.closure(field(action, 'collect'), given[2], given[3], outer);
    return [snapshot, resolved, closure ? actions.map((each) => tracedAction(each, closure)) : actions];
  };
}
