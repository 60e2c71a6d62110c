import { resultMoves } from '../check/onward.ts';
import { errorsFirst, proofsOf } from '../check/prove.ts';
import { type Proof, toFinding, warning } from '../check/report.ts';
import { runawayLoop } from '../check/rules/unbounded-loop.ts';
import { rootScope, scopesIn } from '../check/scope.ts';
import { withoutSilenced } from '../check/silence.ts';
import { summarize, type Summary } from '../check/summary.ts';
import type { EngineTerms } from '../check/summary/most.ts';
import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { exploring, type Searched } from './explore.ts';
import { observedIn, unseenOnSamples } from './findings/values.ts';
import { type Pausable, runSync } from './pausable.ts';
import type { ExploreOptions } from './types.ts';

type ReviewOptions = ExploreOptions & EngineTerms;

export type Review = {
  /** Errors first. */
  readonly findings: readonly Finding[];
  readonly summary: Summary;
  readonly exploration: Searched;
};

/** All that `keelson check` reports: the static proofs on the chart, and the findings of the search. */
export function review(workflow: Workflow, options: ReviewOptions): Review {
  return runSync(reviewing(workflow, options));
}

/** `review`, as a pausable computation. */
export function* reviewing(
  workflow: Workflow,
  { prices, patience, ...options }: ReviewOptions,
): Pausable<Review> {
  const exploration = yield* exploring(workflow, options);
  yield;
  const proved = proofsOf(workflow);
  yield;
  const sampled = withoutSilenced(workflow, [
    ...exploration.findings,
    ...unseenOnSamples(workflow, exploration.departures),
    ...runaways(workflow, exploration),
    ...idleFanOuts(workflow, exploration),
  ]).filter((finding) => !proved.some((proof) => isSubsumed(finding, proof)));
  const proofsLeft = proved
    .filter((proof) => !sampled.some((finding) => isSameRuleAndState(finding, proof)))
    .map(toFinding);
  return {
    findings: errorsFirst([...proofsLeft, ...sampled]),
    summary: summarize(workflow, { prices, patience }, observedIn(exploration.departures)),
    exploration,
  };
}

/** The loop that cut the search short, if no finding of the samples has named it already. */
function runaways(workflow: Workflow, { cut, runaway: states, findings }: Searched): Finding[] {
  if (!cut || !states) return [];
  if (findings.some(({ rule, state }) => rule === 'unbounded-loop' && states.includes(state))) return [];
  return scopesIn(rootScope(workflow))
    .flatMap((scope) => runawayLoop(scope, states, cut))
    .map((finding) => ({ ...finding, basis: 'samples' }));
}

/** Fan-outs that only ever got an empty list. Their child is never entered, so no other finding reports it. */
function idleFanOuts(workflow: Workflow, { transitions }: Searched): Finding[] {
  const missed = new Set(transitions.missed.map(({ id }) => id));
  return scopesIn(rootScope(workflow)).flatMap(({ parent, prefix, workflow: { chart } }): Finding[] => {
    if (!parent?.invoke.step.traits.fanOut || chart.transitions.length === 0) return [];
    const { scope, state, invoke } = parent;
    const finished = resultMoves(parent, 'done').some(
      ({ transition }) => !missed.has(scope.prefix + transition.id),
    );
    if (!finished || !chart.transitions.every(({ id }) => missed.has(prefix + id))) return [];
    const message = `No path takes a transition of "${chart.name}", because "${invoke.name}" never ran an item. Check that its input is assigned, or add a sample that fills it.`;
    return [{ ...warning('uncovered-transition', { scope, state, message }), basis: 'samples' }];
  });
}

function isSameRuleAndState(a: Finding, b: Finding): boolean {
  return a.rule === b.rule && a.state === b.state;
}

/** The proof says the same, and is at least as severe. */
function isSubsumed(finding: Finding, proof: Proof): boolean {
  if (finding.severity === 'error' && proof.severity === 'warning') return false;
  if (isSameRuleAndState(finding, proof)) return true;
  // The proof and the search may report one loop at different states.
  return finding.rule === proof.rule && (proof.loop ?? []).includes(finding.state);
}
