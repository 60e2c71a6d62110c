import type { VNode } from 'preact';
import type { Entry } from '../../../src/core/log.ts';
import { type Invocation, lastOf } from '../../../src/history/invocations.ts';
import { href } from '../route.ts';
import { placeName } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';

/** The entry with which a fork began. All before it happened in its source. */
export type Forked = Extract<Entry, { type: 'run.forked' }>;

export function forkedIn(entries: readonly Entry[]): Forked | undefined {
  return entries.findLast((entry) => entry.type === 'run.forked');
}

/** Whether a step was over before the fork began. `invocations` must come from the whole log. */
export function inheritedAmong(invocations: readonly Invocation[], forked: Forked | undefined): Set<number> {
  const isOver = ({ status, entries }: Invocation): boolean =>
    entries.some(({ type }) => type === `step.${status}`) &&
    entries.every(({ seq }) => seq < (forked?.seq ?? 0));
  return new Set(invocations.filter(isOver).map(({ id }) => id));
}

export function SourceLink({ forked }: { forked: Forked }): VNode {
  return <a href={href(['runs', forked.from.runId])}>run {forked.from.runId}</a>;
}

const NAMED = 5;

/** What a fork is, and which of the approvals and effects in its log are not its own. */
export function ForkNotice({
  forked,
  inherited,
}: {
  forked: Forked;
  inherited: readonly Invocation[];
}): VNode {
  const weighty = inherited.filter((each) => each.traits.effect ?? lastOf(each, 'approval.decided'));
  const names = [...new Set(weighty.map(({ state }) => state))];
  return (
    <Notice tone="info" icon="fork">
      <strong>
        This is a fork of <SourceLink forked={forked} />, from {placeName(forked.from)} on.
      </strong>{' '}
      All before that happened in the source, and was not done again
      {names.length > 0 &&
        `, including the approvals and effects in ${names.slice(0, NAMED).join(', ')}${names.length > NAMED ? ' and more' : ''}`}
      .
      {forked.replaced && ` The output of ${placeName(forked.from)} was given by ${forked.by ?? 'a person'}.`}
      {forked.repeatEffects && (
        <strong> It was allowed to repeat the source’s later irreversible effects.</strong>
      )}
    </Notice>
  );
}
