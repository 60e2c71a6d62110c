import type { AnyStateNode } from 'xstate';
import type { Finding } from '../../core/finding.ts';
import { pathOf, stateNodes } from '../../workflow/state-nodes.ts';
import { list, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

/** Approvals with editable fields, after which nothing could keep what the person changed. */
export function ignoredEdits(scope: Scope): Finding[] {
  const { chart, machine } = scope.workflow;
  const readsEvent = (target: string): boolean =>
    stateNodes(machine).some((node) => pathOf(node) === target && mayReadEvent(node));
  return scope.sites.flatMap(({ state, invoke }) => {
    const { editable = [], covers = [] } = invoke.step.traits.approval ?? {};
    // An effect that it covers refuses the old value, which unapproved-effect reports.
    if (editable.length === 0 || covers.length > 0) return [];
    const branches = chart.transitions.filter(
      ({ trigger }) => trigger.type === 'done' && trigger.invoke === invoke.key,
    );
    if (branches.some(({ actions, targets }) => actions.length > 0 || targets.some(readsEvent))) return [];
    const message = `A person may change ${list(editable.map((name) => `\`${name}\``))} in "${invoke.name}", but the run goes on with the old value. Assign event.output.value in onDone.`;
    return [warning('ignored-edit', { scope, state, message })];
  });
}

/** A state's entry actions, its steps' inputs and its output all get the event that led to it. */
function mayReadEvent({ config, invoke }: AnyStateNode): boolean {
  const mappers: unknown[] = [config.output, ...invoke.map(({ input }) => input)];
  return (
    [config.entry ?? []].flat().length > 0 ||
    mappers.some((mapper) => typeof mapper === 'function' && /\bevent\b/.test(String(mapper)))
  );
}
