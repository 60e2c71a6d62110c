import { type Data, equal, isList, isRecord } from '../../core/data.ts';
import type { Failure } from '../../core/failure.ts';
import type { Finding } from '../../core/finding.ts';
import type { Entry } from '../../core/log.ts';
import type { RunError } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import { transitionsIn } from '../charts.ts';
import { type Node, progressAt, traceTo } from '../graph/node.ts';
import { clausesOf } from '../samples/clues.ts';
import type { Act, Fault } from '../types.ts';

/** Finds the fault, if any, in the log of one move. `error` is what stopped the run in that move. */
export type FaultFinder = (
  log: readonly Entry[],
  error: RunError | null | undefined,
  act?: Act,
) => Fault | undefined;

export function faultFinder(workflow: Workflow): FaultFinder {
  // A guard that names invalid_input shows that the schema is meant to reject some inputs.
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
  const isNotDurable = isRecord(details) && details.cause === 'not_durable';
  return { rule: isNotDurable ? 'not-durable' : 'chart-throws', state, message };
}

/** XState reports an endless run of microsteps, but not where. Look for cycles of `always` transitions. */
function eventlessLoop(workflow: Workflow, fault: Fault): Fault {
  const eventless = transitionsIn(workflow).filter(({ trigger }) => trigger.type === 'always');
  const after = (state: string): string[] =>
    eventless.flatMap(({ source, scope, targets }) =>
      source !== state ? [] : targets.length > 0 ? targets.map((target) => scope + target) : source,
    );
  const isOnCycle = (state: string): boolean => {
    const reached = new Set(after(state));
    for (const each of reached) for (const next of after(each)) reached.add(next);
    return reached.has(state);
  };
  const states = [...new Set(eventless.map(({ source }) => source))].filter(isOnCycle);
  const [state] = states;
  if (state === undefined) return fault;
  const names = states.map((each) => `"${each}"`).join(', ');
  const message = `The always transitions of ${names} go round without end. Check that a guard lets them stop.`;
  return { ...fault, state, message };
}

function brokenSchema({ state, message, details }: RunError, value: Data): Fault {
  const issues = isRecord(details) && isList(details.issues) ? details.issues.filter(isRecord) : [];
  const fields = issues.flatMap(({ path }) => (typeof path === 'string' ? path : []));
  const fix = 'Assign it on this path, guard against such a value, or make the two schemas agree.';
  const broken = { value, fields };
  return { rule: 'missing-input', state, message: `${message.replace(/\.$/, '')}. ${fix}`, broken };
}

/** A finding, and the node that shows it. */
export type Counterexample = { readonly finding: Finding; readonly node: Node };

export const GUESSED =
  ' This follows a value with no schema and no samples, so it may be only a wrong guess.';
const CHECKED = ' A check on the way may rule this out.';

/** With a `caveat`, which is appended to its message, a finding is only a warning. */
export function counterexample(node: Node, fault: Fault, caveat?: string): Counterexample {
  const { rule, state } = fault;
  const message = fault.message + (caveat ?? '');
  const severity = caveat === undefined ? 'error' : 'warning';
  const path = traceTo(node).map(({ move, start }) => move?.label ?? start.label);
  return { node, finding: { rule, severity, state, message, path, basis: 'samples' } };
}

/** One counterexample for each fault: the shortest that is an error, or else the shortest. */
export function counterexamplesIn(nodes: readonly Node[]): Counterexample[] {
  const moveOf = ({ parent, key }: Node): string => `${parent?.control} ${key}`;
  const faulty = nodes.filter(({ fault }) => fault).sort((a, b) => a.depth - b.depth);
  const faultless = new Map(faulty.map((node) => [moveOf(node), [] as Node[]]));
  const entered = new Set<string>();
  for (const node of faulty.length > 0 ? nodes : []) {
    if (node.fault) continue;
    faultless.get(moveOf(node))?.push(node);
    for (const state of progressAt(node).states) entered.add(state);
  }

  const found = new Map<string, Counterexample>();
  for (const node of faulty) {
    const { fault, checked, guessed } = node;
    if (!fault || (entered.has(fault.state) && wasChecked(fault, checked))) continue;
    const others = faultless.get(moveOf(node)) ?? [];
    // The same move succeeded elsewhere, but never after checks with these inputs, so a real check may stop it.
    const mayBeChecked =
      fault.rule !== 'unapproved-effect' &&
      !fault.broken &&
      others.length > 0 &&
      checked.length > 0 &&
      !others.some((other) => equal(other.checked, checked));
    const caveat = guessed ? GUESSED : mayBeChecked ? CHECKED : undefined;
    const key = `${fault.rule} ${fault.state} ${fault.broken?.fields[0]?.replace(/\d+/g, '')}`;
    const before = found.get(key);
    if (!before || (caveat === undefined && before.finding.severity === 'warning'))
      found.set(key, counterexample(node, fault, caveat));
  }
  return [...found.values()];
}

/** A stand-in check passes anything. If it saw the invalid fields, the real one is trusted to reject them. */
function wasChecked({ broken }: Fault, checked: readonly Data[]): boolean {
  if (!broken || broken.fields.length === 0 || checked.length === 0) return false;
  return broken.fields.every((field) => {
    const keys = field.split(/[.[\]]+/).filter(Boolean);
    const valueAt = (path: readonly string[]): Data =>
      path.reduce(
        (value: Data, key) => (isRecord(value) || isList(value) ? Reflect.get(value, key) : undefined),
        broken.value,
      );
    // A field that is absent was seen if the object that lacks it was.
    const value = valueAt(keys) === undefined ? valueAt(keys.slice(0, -1)) : valueAt(keys);
    return value !== undefined && checked.some((input) => contains(input, value));
  });
}

function contains(whole: Data, part: Data): boolean {
  if (equal(whole, part)) return true;
  return (isRecord(whole) || isList(whole)) && Object.values(whole).some((inner) => contains(inner, part));
}
