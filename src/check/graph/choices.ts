import type { ChartGuard, ChartTransition } from '../../core/chart.ts';
import { matchesEvent } from '../../core/workflow.ts';
import { failureCodesOf, type Signal } from './signals.ts';
import { areConcurrent, type Branch, liesIn, type State } from './states.ts';

/**
 * - `sure`: the signal takes this transition.
 * - `guarded`: it does if the guards' code says so.
 * - `doubtful`: it may be impossible for a reason that the graph does not follow, such as where another
 *   region stands. Such a choice can show that a state is reachable, but never that a bad route exists.
 */
type Certainty = 'sure' | 'guarded' | 'doubtful';

export type Choice = {
  readonly signal: Signal;
  readonly transition: ChartTransition;
  readonly certainty: Certainty;
};

export type Selection = {
  readonly choices: readonly Choice[];
  /** One of the branches takes the signal whatever the guards say. */
  readonly taken: boolean;
};

/** The transitions that XState can select for `signal` at `leaf`: inner states first, and no branch that is shadowed. */
export function select(leaf: State, signal: Signal, beside: readonly State[]): Selection {
  const choices: Choice[] = [];
  let certainty: Certainty = isDoubtful(signal) ? 'doubtful' : 'sure';
  for (const state of leaf.chain) {
    if (state.type === 'parallel' && isHandledBeside(leaf, state, signal, beside)) certainty = 'doubtful';
    for (const { transition, guarded } of branchesFor(state, signal.event)) {
      const guard = transition?.guard;
      const holds = guard ? evaluate(guard, signal) : guarded ? undefined : true;
      if (holds === false) continue;
      if (holds === undefined && certainty !== 'doubtful')
        certainty = readsState(guard) ? 'doubtful' : 'guarded';
      if (transition) choices.push({ signal, transition, certainty });
      if (holds) return { choices, taken: true };
    }
  }
  return { choices, taken: false };
}

function isDoubtful(signal: Signal): boolean {
  if (signal.type === 'error') return !failureCodesOf(signal.invoke.step).includes(signal.code);
  return signal.type === 'overheard';
}

/** An event goes on to a parallel state only if none of its regions takes it. */
function isHandledBeside(leaf: State, parallel: State, signal: Signal, beside: readonly State[]): boolean {
  if (signal.type === 'always') return false;
  return beside.some(
    (other) =>
      liesIn(other, parallel) && areConcurrent(leaf, other) && branchesFor(other, signal.event).length > 0,
  );
}

/** The exact descriptor first, and then wildcards from the longest. */
function branchesFor({ handlers }: State, event: string): readonly Branch[] {
  const exact = handlers.get(event) ?? [];
  if (event === '') return exact;
  const wildcards = [...handlers.keys()]
    .filter((descriptor) => descriptor !== event && matchesEvent(descriptor, event))
    .sort((a, b) => b.length - a.length);
  return [...exact, ...wildcards.flatMap((descriptor) => handlers.get(descriptor) ?? [])];
}

/** Undefined when only the guard's code knows. */
function evaluate(guard: ChartGuard, signal: Signal): boolean | undefined {
  if (guard.failedWith) return signal.type === 'error' ? guard.failedWith.includes(signal.code) : undefined;
  const values = guard.operands?.map((operand) => evaluate(operand, signal)) ?? [undefined];
  if (guard.name === 'or' && values.includes(true)) return true;
  if (guard.name === 'and' && values.includes(false)) return false;
  if (values.includes(undefined)) return undefined;
  if (guard.name === 'not') return !values[0];
  return guard.name === 'or' ? false : values.every(Boolean);
}

function readsState(guard: ChartGuard | undefined): boolean {
  return guard?.name === 'stateIn' || (guard?.operands?.some(readsState) ?? false);
}
