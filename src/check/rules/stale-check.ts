import { isCode, stepsIn } from '../../core/chart.ts';
import { hasField, listedFields } from '../../core/fields.ts';
import type { Finding } from '../../core/finding.ts';
import { memoize } from '../../core/memoize.ts';
import type { Schema } from '../../core/schema.ts';
import type { Step } from '../../core/step.ts';
import { pathsIn } from '../flow/paths.ts';
import type { Move } from '../graph/graph.ts';
import { reach } from '../graph/search.ts';
import { areConcurrent } from '../graph/states.ts';
import { type Arrival, isAt, isGoodEnd, onward, resultMoves, sitesAt } from '../onward.ts';
import { list, pathTo, warning } from '../report.ts';
import { allSites, partsOf, type Scope, type Site, sitesAround } from '../scope.ts';

/** Approvals at which a person can change a field that a check has passed, with no check of it afterwards. */
export function staleChecks(scope: Scope): Finding[] {
  return scope.sites.flatMap((site) => {
    const { editable = [], covers = [] } =
      partsOf(site.invoke.step).find(({ traits }) => traits.approval)?.traits.approval ?? {};
    const stale = editable.flatMap((field) => {
      const made = madeFrom(scope, field, site);
      for (const fields of made.length > 1 ? [[field], made] : [made]) {
        const check = allSites(scope).find((each) => isLastCheck(each, fields, site));
        const path = check && uncheckedUse(site, fields, covers, new Set());
        if (path) return { field, check, path };
      }
      return [];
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

const inner = new WeakMap<Schema, ReadonlySet<string | null>>();

/** Whether a schema has one of these fields, at any depth. */
function mentions(schema: Schema | undefined, fields: readonly string[]): boolean {
  if (!schema) return false;
  const inside = memoize(
    inner,
    schema,
    () => new Set(listedFields(schema, 'out')?.flatMap((name) => pathsIn(schema, name).flat())),
  );
  return fields.some((field) => inside.has(field) || hasField(schema, field));
}

function checks({ traits }: Step, fields: readonly string[]): boolean {
  return traits.gate === 'check' && mentions(traits.input, fields);
}

/** Allows the moves that pass no check of the fields. The children that `start` is in have had theirs. */
function pastNoCheck(fields: readonly string[], start?: Site): (move: Move) => boolean {
  const around = start ? sitesAround(start).map(({ invoke }) => invoke) : [];
  return ({ signal }) =>
    signal.type !== 'done' ||
    around.includes(signal.invoke) ||
    !stepsIn(signal.invoke.step).some((step) => checks(step, fields));
}

function after(site: Site, fields: readonly string[]): Arrival[] {
  return onward(site.scope, resultMoves(site, 'done'), pastNoCheck(fields, site));
}

const reached = new WeakMap<Site, Arrival[]>();

function leadsTo(site: Site, later: Site): boolean {
  const arrivals = memoize(reached, site, () => onward(site.scope, resultMoves(site, 'done'), () => true));
  return arrivals.some((arrival) => isAt(arrival, later));
}

/** The field, and what code steps can compute from it before the approval. */
function madeFrom(scope: Scope, field: string, approval: Site): string[] {
  const left = new Set(allSites(scope).filter(({ invoke }) => isCode(invoke.step.traits)));
  const made = new Set([field]);
  for (const name of made) {
    for (const site of left) {
      const { input, output } = site.invoke.step.traits;
      if (!mentions(input, [name])) continue;
      left.delete(site);
      if (leadsTo(site, approval)) for (const each of listedFields(output, 'out') ?? []) made.add(each);
    }
  }
  return [...made];
}

function isLastCheck(check: Site, fields: readonly string[], approval: Site): boolean {
  if (!partsOf(check.invoke.step).some((step) => checks(step, fields))) return false;
  const asking = sitesAround(approval);
  const isBeside = ({ scope, state }: Site): boolean =>
    asking.some((each) => each.scope === scope && areConcurrent(each.state, state));
  return (
    sitesAround(check).some(isBeside) ||
    after(check, fields).some((arrival) => asking.some((site) => isAt(arrival, site)))
  );
}

/** A way on from `start`, past no check, to an effect or an output with the field or with what code makes of it. */
function uncheckedUse(
  start: Site,
  fields: readonly string[],
  covers: readonly string[],
  met: Set<Site>,
): string[] | undefined {
  const uses = (site: Site): boolean => {
    const { name, step } = site.invoke;
    const { input, output, gate } = step.traits;
    const isEffect = partsOf(step).some(
      ({ traits }) => traits.effect && (covers.includes(name) || mentions(traits.input, fields)),
    );
    if (isEffect || site.children.some(usesInside)) return true;
    if (gate || met.has(site) || !mentions(input, fields)) return false;
    met.add(site);
    return uncheckedUse(site, [...fields, ...(listedFields(output, 'out') ?? [])], covers, met) !== undefined;
  };
  const usesInside = (scope: Scope): boolean =>
    [...reach(scope.graph.start.to, pastNoCheck(fields)).keys()].some((node) =>
      sitesAt({ scope, node }).some(uses),
    );
  return after(start, fields)
    .find(
      (arrival) =>
        sitesAt(arrival).some(uses) ||
        (isGoodEnd(arrival) && mentions(arrival.scope.workflow.output, fields)),
    )
    ?.path();
}
