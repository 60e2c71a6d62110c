import type { Finding } from '../../core/finding.ts';
import { quoted, warning } from '../report.ts';
import { partsOf, type Scope, type Site } from '../scope.ts';

const TANGLED_BRANCHES = 3;
const MOST_STEPS_ON_A_LEVEL = 15;
const MANY_AGENTS = 3;

// A clause that opens with "if", or any "otherwise". `if (` is the prompt function's own code.
const BRANCH =
  /\b(?:otherwise|else)\b[ ,]+if\b(?!\s*\()|\botherwise\b|(?:^|[.;:!?,`'"*•)-]|\\n|\b(?:but|and))\s*if\b(?!\s*\()/gim;

/** Prompts that ask the model to follow branches. A judge's criteria are conditions by nature. */
export function tangledPrompts(scope: Scope): Finding[] {
  return scope.sites.flatMap(({ state, invoke }) => {
    const counts = partsOf(invoke.step).map(({ traits: { model, gate } }) =>
      model && !gate ? (`${model.system ?? ''}\n${model.prompt}`.match(BRANCH)?.length ?? 0) : 0,
    );
    const branches = Math.max(...counts);
    if (branches < TANGLED_BRANCHES) return [];
    const message = `The prompt of "${invoke.name}" has ${branches} if/otherwise branches, which no test can follow. Have the model classify, and branch in guards.`;
    return [warning('tangled-prompt', { scope, state, message })];
  });
}

export function mostlyAgents(scope: Scope): Finding[] {
  const state = scope.graph.states.get('');
  const isAgent = ({ invoke }: Site): boolean =>
    partsOf(invoke.step).some(({ traits }) => traits.model?.loops);
  const agents = scope.sites.filter(isAgent).length;
  if (!state || agents < MANY_AGENTS || agents * 2 <= scope.sites.length) return [];
  const message = `${agents} of this chart's ${scope.sites.length} steps are agents, so the chart decides little. One bounded agent with \`until\` may serve better, or code and single calls where the work is known.`;
  return [warning('mostly-agents', { scope, state, message })];
}

export function largeCharts(scope: Scope): Finding[] {
  return [...scope.graph.states.values()].flatMap((state) => {
    const steps = state.children.flatMap(({ invokes }) => invokes).length;
    if (steps <= MOST_STEPS_ON_A_LEVEL) return [];
    const message = `There are ${steps} steps directly in ${quoted(scope, state)}, and over ${MOST_STEPS_ON_A_LEVEL} are hard to review. Group them in nested states, or move some to a child workflow.`;
    return [warning('large-chart', { scope, state, message })];
  });
}

/** A fan-out's `why` speaks for its items, and a step's for its fallback. */
export function missingWhys(scope: Scope): Finding[] {
  return scope.sites.flatMap(({ state, invoke }) => {
    const parts = partsOf(invoke.step);
    const first = parts.findIndex(({ traits }) => traits.model);
    if (first < 0 || parts.slice(0, first + 1).some(({ traits }) => traits.why?.trim())) return [];
    const message = `"${invoke.name}" calls a model and does not say why. Add \`why\`, with what keeps code from doing it.`;
    return [warning('missing-why', { scope, state, message })];
  });
}
