import type { Finding } from '../../core/finding.ts';
import { list, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

/** Approvals with editable fields, whose `onDone` has no action that could keep what the person changed. */
export function ignoredEdits(scope: Scope): Finding[] {
  const { transitions, states } = scope.workflow.chart;
  const readsEvent = (target: string): boolean =>
    states.some(({ path, entry }) => path === target && entry.length > 0);
  return scope.sites.flatMap(({ state, invoke }) => {
    const { editable = [], covers = [] } = invoke.step.traits.approval ?? {};
    // An effect that it covers refuses the old value, which unapproved-effect reports.
    if (editable.length === 0 || covers.length > 0) return [];
    const branches = transitions.filter(
      ({ trigger }) => trigger.type === 'done' && trigger.invoke === invoke.key,
    );
    if (branches.some(({ actions, targets }) => actions.length > 0 || targets.some(readsEvent))) return [];
    const message = `A person may change ${list(editable.map((name) => `\`${name}\``))} in "${invoke.name}", but the run goes on with the old value. Assign event.output.value in onDone.`;
    return [warning('ignored-edit', { scope, state, message })];
  });
}
