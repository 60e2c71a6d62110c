import { resultMoves } from '../check/onward.ts';
import { errorsFirst, proofsOf, toFinding } from '../check/prove.ts';
import { type Proof, warning } from '../check/report.ts';
import { runawayLoop } from '../check/rules/unbounded-loop.ts';
import { rootScope, scopesIn } from '../check/scope.ts';
import { withoutSilenced } from '../check/silence.ts';
import { summarize, type Summary } from '../check/summary.ts';
import type { Prices } from '../core/cost.ts';
import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { exploring, type Searched } from './explore.ts';
import type { ExploreOptions } from './path.ts';
import { atOnce, type Work } from './work.ts';

export type ReviewOptions = ExploreOptions & { readonly prices: Prices };

export type Review = {
  /** Errors first. */
  readonly findings: readonly Finding[];
  readonly summary: Summary;
  readonly exploration: Searched;
};

/** All that `keelson check` says of a workflow: what its graph proves and what its samples show. */
export function review(workflow: Workflow, options: ReviewOptions): Review {
  return atOnce(reviewing(workflow, options));
}

/** `review`, as work that can be paused. */
export function* reviewing(workflow: Workflow, { prices, ...options }: ReviewOptions): Work<Review> {
  const exploration = yield* exploring(workflow, options);
  yield;
  const proved = proofsOf(workflow);
  yield;
  const seen = withoutSilenced(workflow, [
    ...exploration.findings,
    ...runaways(workflow, exploration),
    ...idleFanOuts(workflow, exploration),
  ]).filter((finding) => !proved.some((proof) => repeats(finding, proof)));
  const standing = proved
    .filter((proof) => !seen.some((finding) => isSamePlace(finding, proof)))
    .map(toFinding);
  return { findings: errorsFirst([...standing, ...seen]), summary: summarize(workflow, prices), exploration };
}

/** The loop that cut the search short, if no finding of the samples has named it already. */
function runaways(workflow: Workflow, { cut, runaway: states, findings }: Searched): Finding[] {
  if (!cut || !states) return [];
  if (findings.some(({ rule, state }) => rule === 'unbounded-loop' && states.includes(state))) return [];
  return scopesIn(rootScope(workflow))
    .flatMap((scope) => runawayLoop(scope, states, cut))
    .map((finding) => ({ ...finding, basis: 'samples' }));
}

/** Fan-outs that finished, but never with an item. Their child's states are not reached, so no miss names them. */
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

function isSamePlace(a: Finding, b: Finding): boolean {
  return a.rule === b.rule && a.state === b.state;
}

/** The proof says the same, and is at least as severe. */
function repeats(finding: Finding, proof: Proof): boolean {
  if (finding.severity === 'error' && proof.severity === 'warning') return false;
  if (isSamePlace(finding, proof)) return true;
  // Each side may know a loop by another of its states.
  return finding.rule === proof.rule && (proof.loop ?? []).includes(finding.state);
}
