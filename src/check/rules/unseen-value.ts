import { itemStep, stepsIn } from '../../core/chart.ts';
import type { Finding } from '../../core/finding.ts';
import { memoize } from '../../core/memoize.ts';
import type { Traits } from '../../core/step.ts';
import { describeRoute, type Routed, WHAT_IS_UNSEEN } from '../flow/facts.ts';
import { flowOf } from '../flow/flow.ts';
import type { State } from '../graph/states.ts';
import { catches, endsWell, isSameModel, onward, resultMoves, sitesAt } from '../onward.ts';
import { error, list, nameOf, warning } from '../report.ts';
import type { Scope, Site } from '../scope.ts';
import { goesWell } from './fields.ts';

/** A model's value in a field of an effect or of the output, which no gate has been shown. */
export type Leak = { readonly field: string; readonly from: Site };

/** Effects and ends that a model's value can reach unseen, though the chart has a gate for that model or demands one. */
export function unseenValues(scope: Scope): Finding[] {
  const { inputs = [], outputs = [] } = flowOf(scope, WHAT_IS_UNSEEN) ?? {};
  const report = (state: State, value: readonly Routed[], site?: Site): Finding[] => {
    const leaks = value
      .flatMap(({ field, claim, route }) => (claim.type === 'unseen' ? { field, from: claim.by, route } : []))
      .filter((leak) => isUnexpected(leak, site));
    const refused = leaks.filter(({ field }) => requiresSeen(site, field));
    const [first] = refused.length > 0 ? refused : leaks;
    if (!first) return [];
    const problem = { scope, state, message: explain(leaks, site), path: describeRoute(first.route) };
    return [(refused.length > 0 ? error : warning)('unseen-value', problem)];
  };
  const ends = new Map<State, Routed[]>();
  for (const [node, { value }] of scope.parent ? [] : outputs)
    if (endsWell(node)) memoize(ends, node.leaf, () => []).push(...value.filter(goesWell));
  return [
    ...[...inputs].flatMap(([site, { value }]) => (effectOf(site) ? report(site.state, value, site) : [])),
    ...[...ends].flatMap(([state, value]) => report(state, value)),
  ];
}

export function effectOf({ invoke }: Site): Traits['effect'] {
  return itemStep(invoke.step).traits.effect;
}

function requiresSeen(effect: Site | undefined, field: string): boolean {
  const required = effect && effectOf(effect)?.requireSeen;
  return !!required && (required === true || field === '' || required.includes(field));
}

const gated = new WeakMap<Site, boolean>();

/** A chart with no gate after a model step never claims to have checked it. Without an `effect`, it is the output. */
export function isUnexpected({ field, from }: Leak, effect?: Site): boolean {
  const { traits } = itemStep(from.invoke.step);
  const isGate = ({ invoke }: Site): boolean =>
    stepsIn(invoke.step).some((each) => each.traits.gate && !isSameModel(each.traits, traits));
  const hasGateAfter = (): boolean =>
    onward(from.scope, resultMoves(from, 'done'), () => true).some((arrival) =>
      sitesAt(arrival).some(isGate),
    );
  // Such an effect does not start, and a chart that catches that has a way to go on.
  if (effect && requiresSeen(effect, field)) return !catches(effect, 'not_seen');
  return memoize(gated, from, hasGateAfter);
}

export function explain(leaks: readonly Leak[], effect?: Site): string {
  const fields = [...new Set(leaks.map(({ field }) => field))];
  const what = list(fields.map((field) => (field ? `\`${field}\`` : 'a value')));
  const writers = list([...new Set(leaks.map(({ from }) => `"${nameOf(from.scope, from.state)}"`))]);
  const isRefused = fields.some((field) => requiresSeen(effect, field));
  const result = isRefused ? 'it fails with not_seen' : 'the run ends unverified';
  const orElse = isRefused
    ? "Or catch failedWith('not_seen'), and ask a person."
    : 'An `auto` rule sees nothing: where that is meant, allow this warning.';
  return `${effect ? `"${effect.invoke.name}" can get` : 'The output can have'} ${what} from the model in ${writers} with no gate shown that value first, and then ${result}. Put ${fields.length > 1 ? 'them' : 'it'} in the input of a check, a judge on another model or an approval on this route. ${orElse}`;
}
