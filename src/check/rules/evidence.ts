import type { Finding } from '../../core/finding.ts';
import type { Step } from '../../core/step.ts';
import type { Move } from '../graph/graph.ts';
import { isBad } from '../graph/states.ts';
import {
  type Arrival,
  gateOf,
  isGoodEnd,
  isModelWork,
  isSameModel,
  onward,
  resultMoves,
  vouchesFor,
} from '../onward.ts';
import { nameOf, pathTo, quoted, warning } from '../report.ts';
import { partsOf, type Scope, scopesIn, type Site } from '../scope.ts';

/** Agents whose word that they are done can end the run well, with no gate after them. */
export function uncheckedAgents(scope: Scope): Finding[] {
  return scope.sites.flatMap((site) => {
    const agent = partsOf(site.invoke.step).find((part) => isModelWork(part) && part.traits.model?.loops);
    const end = agent && unvouched(site, agent).find(isGoodEnd);
    if (!end) return [];
    const { state, invoke } = site;
    const message = `The model of "${invoke.name}" decides when it is done, and the run can end in ${quoted(end.scope, end.node.leaf)} with nothing to check that. Give it \`until\`, or follow it with a check, a judge on another model, or an approval without \`auto\`.`;
    return [
      warning('unchecked-agent', { scope, state, message, path: [...pathTo(scope, state), ...end.path()] }),
    ];
  });
}

/** Judges that are the first gate after work by their own model. */
export function selfJudging(scope: Scope): Finding[] {
  const makers = scopesIn(scope).flatMap(({ sites }) => sites);
  return scope.sites.flatMap(({ state, invoke }) => {
    const judge = gateOf(invoke.step);
    if (!judge?.model) return [];
    for (const maker of makers) {
      const work = partsOf(maker.invoke.step).find(
        (part) => isModelWork(part) && isSameModel(part.traits, judge),
      );
      const arrival =
        work &&
        unvouched(maker, work).find((each) => each.scope === scope && each.node.leaf.chain.includes(state));
      if (!arrival) continue;
      const message = `"${invoke.name}" runs on ${judge.model.name}, which also did the work in "${nameOf(maker.scope, maker.state)}", so its pass is no evidence for that work. Give the judge another model.`;
      const path = [...pathTo(maker.scope, maker.state), ...arrival.path()];
      return [warning('self-judging', { scope, state, message, path })];
    }
    return [];
  });
}

/** Where this work can get before a gate has had its say, for or against. */
function unvouched(site: Site, work: Step): Arrival[] {
  const passesBy = ({ signal, entered }: Move): boolean =>
    !entered.some(isBad) && !('invoke' in signal && vouchesFor(signal.invoke.step, work));
  return onward(site.scope, resultMoves(site, 'done').filter(passesBy), passesBy);
}
