import type { FailureCode } from './failure.ts';
import type { Step, Traits } from './step.ts';

/** A workflow's structure as JSON: what proofs, diagrams and stored runs work from. */
export type Chart = {
  readonly name: string;
  /** Changes whenever anything else here does, or the workflow's `version`. */
  readonly hash: string;
  /** In document order. The first is the root, whose path is empty. */
  readonly states: readonly ChartState[];
  readonly transitions: readonly ChartTransition[];
};

export type ChartState = {
  /** The keys from the root, joined by dots. A dot, slash or backslash in a key has a backslash before it. */
  readonly path: string;
  readonly key: string;
  readonly parent?: string;
  readonly type: 'atomic' | 'compound' | 'parallel' | 'final' | 'history';
  readonly history?: 'shallow' | 'deep';
  /** A compound state's initial state, or a history state's default target. */
  readonly initial: readonly string[];
  readonly tags: readonly string[];
  readonly description?: string;
  /** Warnings silenced here: the reason for each rule. */
  readonly allow: Readonly<Record<string, string>>;
  readonly entry: readonly ChartAction[];
  readonly exit: readonly ChartAction[];
  readonly invokes: readonly ChartInvoke[];
};

export type ChartInvoke = {
  /** Unique in its chart: the state's path, with `[n]` after it for all but the state's first invoke. */
  readonly key: string;
  readonly step: ChartStep;
};

/** A step's traits without its schemas and functions. */
export type ChartStep = Pick<
  Traits,
  'kind' | 'why' | 'timeout' | 'retries' | 'maxVisits' | 'errors' | 'model' | 'gate' | 'approval' | 'effect'
> & {
  /** Its actor name. */
  readonly name: string;
  readonly fanOut?: Omit<NonNullable<Traits['fanOut']>, 'each'> & { readonly each: ChartStep };
  readonly fallback?: ChartStep;
  /** A run names this chart's states and transitions with the invoke's key and `/` in front. */
  readonly child?: Chart;
};

export type Trigger =
  | { readonly type: 'event'; readonly event: string }
  /** The invoke with this key succeeded, or failed. */
  | { readonly type: 'done' | 'error'; readonly invoke: string }
  /** The state reached a final state inside it. */
  | { readonly type: 'final' }
  /** `ms` is absent when a function computes the delay. */
  | { readonly type: 'after'; readonly delay: string; readonly ms?: number }
  | { readonly type: 'always' };

export type ChartTransition = {
  /** Unique in its chart, such as `triaging:done:0`. The number is its place among the trigger's branches. */
  readonly id: string;
  readonly source: string;
  /** Empty when it only runs actions. */
  readonly targets: readonly string[];
  readonly trigger: Trigger;
  readonly guard?: ChartGuard;
  readonly actions: readonly ChartAction[];
  readonly reenter: boolean;
  readonly description?: string;
};

export type ChartGuard = {
  /** Its name in `setup({ guards })`; `and`, `or`, `not` or `stateIn`; or absent for an inline function. */
  readonly name?: string;
  /** The function's source text. */
  readonly source?: string;
  /** Static parameters, as JSON. */
  readonly params?: string;
  readonly failedWith?: readonly FailureCode[];
  readonly operands?: readonly ChartGuard[];
};

/** `type` is a name from `setup({ actions })`, a built-in such as `xstate.assign`, or `inline`. */
export type ChartAction = {
  readonly type: string;
  /** What a named action is, if it is a built-in. */
  readonly builtin?: string;
  /** The event that it raises or sends, where that is static. */
  readonly event?: string;
};

export function chartStep({ traits }: Step, name: string): ChartStep {
  const {
    kind,
    why,
    timeout,
    retries,
    maxVisits,
    errors,
    model,
    gate,
    approval,
    effect,
    fanOut,
    fallback,
    child,
  } = traits;
  return {
    name,
    kind,
    why,
    timeout,
    retries,
    maxVisits,
    errors,
    model,
    gate,
    approval,
    effect,
    fanOut: fanOut && { ...fanOut, each: chartStep(fanOut.each, name) },
    fallback: fallback && chartStep(fallback, name),
    child: child?.chart,
  };
}

/** Whether `path` is the state `outer` or lies inside it. */
export function isWithin(path: string, outer: string): boolean {
  return outer === '' || path === outer || path.startsWith(`${outer}.`);
}

/** Whether two states lie in different regions of a parallel state. */
export function areInParallel({ states }: Chart, one: string, other: string): boolean {
  const around = states.findLast(({ path }) => isWithin(one, path) && isWithin(other, path));
  return around?.type === 'parallel' && around.path !== one && around.path !== other;
}

/** Whether a step is plain code: no model, gate or effect, and no steps inside. */
export function isCode({ model, gate, effect, fanOut, child }: Traits): boolean {
  return !(model ?? gate ?? effect ?? fanOut ?? child);
}

/** The step that does the work: for a fan-out, what it runs on each item. */
export function itemStep(step: Step): Step {
  return step.traits.fanOut ? itemStep(step.traits.fanOut.each) : step;
}

/** Every step that a step can run, itself first: its fallback, its items, and its child's steps. */
export function stepsIn(step: Step): Step[] {
  const { fallback, fanOut, child } = step.traits;
  const inner = [
    fallback,
    fanOut?.each,
    ...[...(child?.invokes.values() ?? [])].map((invoke) => invoke.step),
  ];
  return [step, ...inner.flatMap((each) => (each ? stepsIn(each) : []))];
}
