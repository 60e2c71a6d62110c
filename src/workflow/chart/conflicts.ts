import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { pathOf, stateNodes, transitionsOf } from '../state-nodes.ts';
import { namesIn, type Write, writesIn } from '../writes.ts';
import { badChart } from './schemas.ts';

type Writer = { readonly node: AnyStateNode; readonly write: Write };

/** Refuses parallel regions that write one field, where a default is one of them: the slower would win. */
export function checkConflicts(machine: AnyStateMachine): void {
  for (const parallel of stateNodes(machine).filter(({ type }) => type === 'parallel')) {
    const earlier = new Map<string, Writer[]>();
    for (const region of Object.values(parallel.states)) {
      const written = writersIn(region).flatMap((writer) =>
        namesIn(writer.write).map((name) => [name, writer] as const),
      );
      for (const [name, writer] of written) {
        const other = earlier.get(name)?.find(({ write }) => conflict(write, writer.write));
        if (!other) continue;
        throw badChart(
          `"${pathOf(other.node)}" and "${pathOf(writer.node)}" run in parallel, and both write "${name}". Give one of them its own \`assign\`, to another field.`,
        );
      }
      for (const [name, writer] of written) earlier.set(name, [...(earlier.get(name) ?? []), writer]);
    }
  }
}

function writersIn(node: AnyStateNode): Writer[] {
  // The region's own `onDone` still runs beside the others.
  const actions = [
    ...node.entry,
    ...node.exit,
    ...transitionsOf(node).flatMap(({ definition }) => definition.actions),
  ];
  return [
    ...writesIn(actions, node.machine.implementations.actions).map((write) => ({ node, write })),
    ...Object.values(node.states).flatMap(writersIn),
  ];
}

/** Two regions that take the same event write the same values. */
function conflict(one: Write, other: Write): boolean {
  if (one.type !== 'copy' || other.type !== 'copy') return one.type === 'copy' || other.type === 'copy';
  return one.copy.event === undefined || one.copy.event !== other.copy.event;
}
