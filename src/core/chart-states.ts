import type { Chart, ChartInvoke, ChartState, ChartStep } from './chart.ts';
import type { StepPlace } from './log.ts';

/** A state of a chart or of a child. `scope` is the prefix that a run gives its names. */
export type ScopedState = { readonly state: ChartState; readonly chart: Chart; readonly scope: string };

export type States = ReadonlyMap<string, ScopedState>;

/** What a fan-out runs for each item. Any other step is itself. */
export function itemStep(step: ChartStep): ChartStep {
  return step.fanOut ? itemStep(step.fanOut.each) : step;
}

/** Every state, children's too, by the name that logs, findings and diagrams use. */
export function statesOf(root: Chart): States {
  const within = (chart: Chart, scope: string): ScopedState[] =>
    chart.states.flatMap((state) => [
      { state, chart, scope },
      ...state.invokes.flatMap(({ key, step }) => {
        const { child } = itemStep(step);
        return child ? within(child, `${scope}${key}/`) : [];
      }),
    ]);
  return new Map(within(root, '').map((each) => [each.scope + each.state.path, each]));
}

/** The invoke that ran a step, with its key as the API's `steps` has it. */
export function invokeAt(states: States, at: Pick<StepPlace, 'state' | 'step'>): ChartInvoke | undefined {
  const found = states.get(at.state);
  const invoke = found?.state.invokes.find(({ step }) => step.name === at.step);
  return found && invoke && { key: found.scope + invoke.key, step: invoke.step };
}

/** The keys of the children that a state lies in, outermost first: what must be open for it to be seen. */
export function childrenAround(path: string): string[] {
  return [...path.matchAll(/\\.|\//g)]
    .filter(([mark]) => mark === '/')
    .map(({ index }) => path.slice(0, index));
}

/** The states that invoke those children. */
export function statesAround(path: string): string[] {
  return childrenAround(path).map((key) => key.replace(/\[\d+\]$/, ''));
}

/** The state itself if it is drawn, or else the closed child that it lies in. */
export function nearestDrawn(path: string, drawn: { has(state: string): boolean }): string | undefined {
  return [...statesAround(path), path].findLast((each) => drawn.has(each));
}

/** Why running this step again would do more than compute a result. `chartStep` makes its argument of a `Step`. */
export function obstacleTo(step: ChartStep): string | undefined {
  if (step.effect) return 'it has an effect, which would be applied again';
  if (step.approval) return 'it asks a person';
  if (step.model?.tools.some(({ access }) => access === 'write')) return 'its agent has tools that write';
  const children = step.child?.states.flatMap(({ invokes }) => invokes.map((invoke) => invoke.step)) ?? [];
  return [step.fallback, step.fanOut?.each, ...children]
    .map((each) => each && obstacleTo(each))
    .find(Boolean);
}
