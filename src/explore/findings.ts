import { type Data, equal, isList, isRecord } from '../core/data.ts';
import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { stepOf } from '../kernel/lookup.ts';
import { distancesToEnd, GIVING_UP } from './distances.ts';
import type { Fault } from './faults.ts';
import { isLateItem, labelsTo, loopName, type Node, progressAt, trail } from './node.ts';
import { once } from './once.ts';

/** A finding, and the node that shows it. */
export type Sighting = { readonly finding: Finding; readonly node: Node };

const GUESSED = ' This follows a value with no schema and no samples, so it may be only a wrong guess.';
const CHECKED = ' A check on the way may rule this out.';

function sighting(node: Node, { rule, state, message }: Fault, doubt?: string): Sighting {
  const severity = doubt === undefined ? 'error' : 'warning';
  return {
    node,
    finding: {
      rule,
      severity,
      state,
      message: message + (doubt ?? ''),
      path: labelsTo(node),
      basis: 'samples',
    },
  };
}

/** One sighting of each fault: the nearest of those that are certain, or else the nearest. */
export function faultsIn(nodes: readonly Node[]): Sighting[] {
  const moveOf = ({ parent, key }: Node): string => `${parent?.control} ${key}`;
  const faulty = nodes.filter(({ fault }) => fault).sort((a, b) => a.depth - b.depth);
  const sound = new Map(faulty.map((node) => [moveOf(node), [] as Node[]]));
  const entered = new Set<string>();
  for (const node of faulty.length > 0 ? nodes : []) {
    if (node.fault) continue;
    sound.get(moveOf(node))?.push(node);
    for (const state of progressAt(node).states) entered.add(state);
  }

  const found = new Map<string, Sighting>();
  for (const node of faulty) {
    const { fault, checked, guessed } = node;
    if (!fault || (entered.has(fault.state) && wasChecked(fault, checked))) continue;
    const others = sound.get(moveOf(node)) ?? [];
    // The same move went well elsewhere, but never after a check had seen what this one saw.
    const mayBeChecked =
      !fault.broken &&
      others.length > 0 &&
      checked.length > 0 &&
      !others.some((other) => equal(other.checked, checked));
    const doubt = guessed
      ? GUESSED
      : mayBeChecked && fault.rule !== 'unapproved-effect'
        ? CHECKED
        : undefined;
    const key = `${fault.rule} ${fault.state} ${fault.broken?.fields[0]?.replace(/\d+/g, '')}`;
    const before = found.get(key);
    if (!before || (doubt === undefined && before.finding.severity === 'warning'))
      found.set(key, sighting(node, fault, doubt));
  }
  return [...found.values()];
}

/** A stand-in check passes anything. The real one was shown these very fields, and is there to refuse them. */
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
    return value !== undefined && checked.some((input) => holds(input, value));
  });
}

function holds(whole: Data, part: Data): boolean {
  if (equal(whole, part)) return true;
  return (isRecord(whole) || isList(whole)) && Object.values(whole).some((inner) => holds(inner, part));
}

/** Loops through a model or an effect that came back to exactly where they began, with nothing else going on. */
export function unboundedLoops(workflow: Workflow, nodes: readonly Node[]): Sighting[] {
  const found = new Map<string, Sighting>();
  for (const node of nodes) {
    if (!node.repeats || node.fault) continue;
    const round = trail(node).slice(node.repeats.depth);
    const unpaced = round.slice(1).every(({ move }) => move?.type === 'output' || move?.type === 'error');
    const runs = round.slice(0, -1).flatMap(({ run }) => run ?? []);
    const alone = runs.every(
      ({ tasks, invocations }) =>
        Object.values(tasks).every(
          ({ command, owner }, index) =>
            command.type === 'function' && (index === 0 || invocations[owner]?.item),
        ) && Object.values(invocations).every(({ deadline }) => deadline === undefined),
    );
    const costly = runs
      .flatMap(({ invocations }) => Object.values(invocations))
      .filter((invocation) => {
        const { model, effect } = stepOf(workflow, invocation).traits;
        return model ?? effect;
      })
      .map(({ state }) => state);
    const [state] = costly;
    if (!unpaced || !alone || state === undefined || costly.some((each) => found.has(each))) continue;
    const message = `The loop ${loopName(node)} comes back with nothing changed, so only the budget ends it. Give "${state}" maxVisits, or count the rounds in context.`;
    found.set(
      state,
      sighting(node, { rule: 'unbounded-loop', state, message }, node.guessed ? GUESSED : undefined),
    );
  }
  return [...found.values()];
}

/** Loops and waits from which no sample led to an end. A sample may be all that is missing, so these are warnings. */
export function traps(nodes: readonly Node[], unfinished: readonly Node[]): Sighting[] {
  const open = new Set(unfinished.map(({ control }) => control));
  const distances = distancesToEnd(nodes, ({ fault, control }) => fault !== undefined || open.has(control));
  const left = new Set(nodes.map(({ parent }) => parent?.control));
  const isTrapped = ({ control }: Node): boolean =>
    !open.has(control) && Math.min(...(distances.get(control)?.values() ?? [])) >= GIVING_UP;

  const found = new Map<string, Sighting>();
  const named = new Set<number>();
  for (const node of nodes) {
    const { end, fault, previous, control, switches, move } = node;
    if (end || fault || switches > 0 || isLateItem(move) || named.has(control)) continue;
    if ((!previous && left.has(control)) || !isTrapped(node)) continue;
    for (const each of trail(node).slice(previous?.depth ?? node.depth)) named.add(each.control);
    const state = progressAt(node).states.at(-1) ?? '';
    const message = previous
      ? `The loop ${loopName(node)} never ended, on any sample. Give it a way out, or add a sample that takes the one it has.`
      : `No sample event was taken in "${state}", so the run would wait there for ever. Check its guards.`;
    once(found, state, () => sighting(node, { rule: 'dead-end', state, message }, ''));
  }
  return [...found.values()];
}
