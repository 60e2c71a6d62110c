import { type Data, equal, isList, isRecord } from '../core/data.ts';
import type { Finding } from '../core/finding.ts';
import type { Fault } from './faults.ts';
import { labelsTo, type Node, progressAt } from './node.ts';

/** A finding, and the node that shows it. */
export type Sighting = { readonly finding: Finding; readonly node: Node };

export const GUESSED =
  ' This follows a value with no schema and no samples, so it may be only a wrong guess.';
const CHECKED = ' A check on the way may rule this out.';

/** With a `doubt`, which is added to its message, a finding is only a warning. */
export function sighting(node: Node, { rule, state, message }: Fault, doubt?: string): Sighting {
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
      fault.rule !== 'unapproved-effect' &&
      !fault.broken &&
      others.length > 0 &&
      checked.length > 0 &&
      !others.some((other) => equal(other.checked, checked));
    const doubt = guessed ? GUESSED : mayBeChecked ? CHECKED : undefined;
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
