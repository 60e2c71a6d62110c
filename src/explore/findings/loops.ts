import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import { stepOf } from '../../kernel/lookup.ts';
import { distancesToEnd, UNCAUGHT_ERROR } from '../graph/distances.ts';
import { isLateItem, loopName, type Node, progressAt, traceTo } from '../graph/node.ts';
import type { Pausable } from '../pausable.ts';
import type { Miss } from './coverage.ts';
import { counterexample, type Counterexample, GUESSED } from './faults.ts';

/** Cycles through a model call or an effect that repeat a state exactly, with nothing to interrupt them. */
export function unboundedLoops(workflow: Workflow, nodes: readonly Node[]): Counterexample[] {
  const found = new Map<string, Counterexample>();
  for (const node of nodes) {
    if (!node.repeats || node.fault) continue;
    const round = traceTo(node).slice(node.repeats.depth);
    const neverWaits = round.slice(1).every(({ move }) => move?.type === 'output' || move?.type === 'error');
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
    if (!neverWaits || !alone || state === undefined || costly.some((each) => found.has(each))) continue;
    const message = `The loop ${loopName(node)} comes back with nothing changed, so only the budget ends it. Give "${state}" maxVisits, or count the rounds in context.`;
    const caveat = node.guessed ? GUESSED : undefined;
    found.set(state, counterexample(node, { rule: 'unbounded-loop', state, message }, caveat));
  }
  return [...found.values()];
}

/** Loops and waits from which no sample led to an end. These are warnings: a sample may be missing. */
export function* deadEnds(nodes: readonly Node[], unfinished: readonly Node[]): Pausable<Counterexample[]> {
  const expanded = new Set(nodes.map(({ parent }) => parent?.control));
  const suspects = nodes.filter(
    ({ end, fault, switches, move, previous, control }) =>
      !end && !fault && switches === 0 && !isLateItem(move) && (previous ?? !expanded.has(control)),
  );
  if (suspects.length === 0) return [];
  const open = new Set(unfinished.map(({ control }) => control));
  const distances = yield* distancesToEnd(nodes, (node) => !!node.fault || open.has(node.control));
  const isTrapped = ({ control }: Node): boolean =>
    !open.has(control) &&
    [...(distances.get(control)?.values() ?? [])].every((cost) => cost >= UNCAUGHT_ERROR);

  const found = new Map<string, Counterexample>();
  const named = new Set<number>();
  for (const node of suspects) {
    const { previous, control } = node;
    if (named.has(control) || !isTrapped(node)) continue;
    for (const each of traceTo(node).slice(previous?.depth ?? node.depth)) named.add(each.control);
    const state = progressAt(node).states.at(-1) ?? '';
    const message = previous
      ? `The loop ${loopName(node)} never ended, on any sample. Give it a way out, or add a sample that takes the one it has.`
      : `No sample event was taken in "${state}", so the run would wait there for ever. Check its guards.`;
    memoize(found, state, () => counterexample(node, { rule: 'dead-end', state, message }, ''));
  }
  return [...found.values()];
}

/** A loop that outlasted the search, with a guarded way out of it that was never taken. */
export function neverExitedLoop(looping: Node | undefined, misses: readonly Miss[]): Counterexample[] {
  if (!looping?.previous) return [];
  const round = traceTo(looping).slice(looping.previous.depth + 1);
  const triggers = new Set(round.flatMap((node) => progressAt(node).taken.map(triggerOf)));
  const exit = misses.find(({ transition }) => triggers.has(triggerOf(transition.id)))?.transition;
  if (!exit) return [];
  const message = `The loop ${loopName(looping)} went round ${looping.round} times and never took "${exit.id}". Check that its guard can come true.`;
  // The second round shows the loop just as the last does, on a shorter path.
  const shown =
    traceTo(looping).find((node) => node.control === looping.control && node.round === 1) ?? looping;
  return [counterexample(shown, { rule: 'unbounded-loop', state: exit.source, message }, '')];
}

/** A transition's id without its branch index. */
function triggerOf(id: string): string {
  return id.slice(0, id.lastIndexOf(':'));
}
