import { stepsIn } from '../../core/chart.ts';
import { hasField, listedFields } from '../../core/fields.ts';
import type { Finding } from '../../core/finding.ts';
import type { Schema } from '../../core/schema.ts';
import type { Step } from '../../core/step.ts';
import { pathsIn } from '../flow/paths.ts';
import type { Move } from '../graph/graph.ts';
import { isAt, isGoodEnd, onward, resultMoves, sitesAt } from '../onward.ts';
import { list, pathTo, warning } from '../report.ts';
import { allSites, partsOf, type Scope, type Site, sitesAround } from '../scope.ts';

/** Approvals at which a person can change a field that a check has passed, with no check of it afterwards. */
export function staleChecks(scope: Scope): Finding[] {
  return scope.sites.flatMap((site) => {
    const { editable = [], covers = [] } =
      partsOf(site.invoke.step).find(({ traits }) => traits.approval)?.traits.approval ?? {};
    const stale = editable.flatMap((field) => {
      const check = allSites(scope).find((each) => isLastCheck(each, field, site));
      const path = check && uncheckedUse(site, field, covers);
      return path ? { field, check, path } : [];
    });
    const [first] = stale;
    if (!first) return [];
    const { state, invoke } = site;
    const checks = list([...new Set(stale.map(({ check }) => `"${check.invoke.name}"`))]);
    const message = `A person may change ${list(stale.map(({ field }) => `\`${field}\``))} in "${invoke.name}" after ${checks} has passed, and no check reads the new value. Run the check again after the approval, or put its limit in the approval's schema and allow this.`;
    return [
      warning('stale-check', { scope, state, message, path: [...pathTo(scope, state), ...first.path] }),
    ];
  });
}

/** Whether a schema has a field of this name, at any depth. */
function mentions(schema: Schema | undefined, field: string): boolean {
  const inside = (name: string): boolean => pathsIn(schema, name).some((path) => path.includes(field));
  return hasField(schema, field) || (listedFields(schema, 'out') ?? []).some(inside);
}

function checks({ traits }: Step, field: string): boolean {
  return traits.gate === 'check' && mentions(traits.input, field);
}

const passesBy =
  (field: string) =>
  ({ signal }: Move): boolean =>
    signal.type !== 'done' || !stepsIn(signal.invoke.step).some((step) => checks(step, field));

function isLastCheck(check: Site, field: string, approval: Site): boolean {
  if (!partsOf(check.invoke.step).some((step) => checks(step, field))) return false;
  const around = sitesAround(check).map(({ invoke }) => invoke);
  const allowed = (move: Move): boolean =>
    passesBy(field)(move) || (move.signal.type === 'done' && around.includes(move.signal.invoke));
  return onward(check.scope, resultMoves(check, 'done'), allowed).some((arrival) =>
    sitesAround(approval).some((site) => isAt(arrival, site)),
  );
}

/** A way from the approval to an effect or an output with the field, past no check of it. */
function uncheckedUse(approval: Site, field: string, covers: readonly string[]): string[] | undefined {
  const around = sitesAround(approval).map(({ invoke }) => invoke);
  const allowed = (move: Move): boolean =>
    passesBy(field)(move) || (move.signal.type === 'done' && around.includes(move.signal.invoke));
  const uses = ({ invoke: { name, step } }: Site): boolean =>
    !stepsIn(step).some((each) => checks(each, field)) &&
    (covers.includes(name) ||
      stepsIn(step).some(({ traits }) => traits.effect && mentions(traits.input, field)));
  return onward(approval.scope, resultMoves(approval, 'done'), allowed)
    .find(
      (arrival) =>
        sitesAt(arrival).some(uses) || (isGoodEnd(arrival) && mentions(arrival.scope.workflow.output, field)),
    )
    ?.path();
}
