import { type Data, editedFields, isRecord, own } from '../../core/data.ts';
import type { Entry } from '../../core/log.ts';
import { changed, undecided } from './divergence.ts';
import type { Paired, Player } from './player.ts';

type Decided = Extract<Entry, { type: 'approval.decided' | 'approval.signed' }>;

export const AUTOMATIC = 'approved automatically';
export const ASKS = 'goes to a person';

/** Gives today's approval the decision that a person made. Throws if it takes that otherwise. */
export function replayDecision(player: Player, paired: Paired, entry: Decided): void {
  const { recorded, task, earlier } = paired;
  const { state, by, roles, comment } = entry;
  if (task?.command.type !== 'ask') throw player.mismatch(undefined, player.ahead.first);
  const decision = entry.type === 'approval.signed' ? 'approve' : entry.decision;
  const value = decision === 'approve' ? editsIn(paired, entry) : undefined;
  const refusal = player.offer({
    type: 'decision',
    task: task.id,
    decision,
    by,
    roles,
    comment: comment ?? undefined,
    value,
  });
  // Roles are logged only for an approval that has rules for them.
  const hadRules = earlier?.approval?.eligible !== undefined || earlier?.approval?.count !== undefined;
  if (refusal?.code === 'not_eligible' && hadRules)
    throw changed(state, 'person', 'decided by this person', 'needs someone else');
  if (refusal?.code === 'not_eligible')
    throw undecided(
      state,
      `"${recorded.step}" now says who may decide, and the roles of those who did were not logged.`,
    );
  if (refusal) throw undecided(state, `The person's decision would be refused: ${refusal.message}`);

  const isOpen = player.paired(recorded.id)?.task?.command.type === 'ask';
  const needs = (more: boolean): string => (more ? 'needs another signature' : 'has enough signatures');
  if (isOpen !== (entry.type === 'approval.signed'))
    throw changed(state, 'person', needs(!isOpen), needs(isOpen));
}

/** Only what this person changed, since the rest may hold a time that the replay has a little differently. */
function editsIn({ recorded }: Paired, entry: Decided): Data {
  const requests = recorded.entries.filter((each) => each.type === 'approval.requested');
  const asked = requests.findLast(({ seq }) => seq < entry.seq)?.input;
  const next =
    entry.type === 'approval.signed' && entry.replacedBy && requests.find(({ seq }) => seq > entry.seq);
  const value = entry.type === 'approval.decided' ? entry.value : next ? next.input : asked;
  const fields = editedFields(asked, value);
  if (fields.length === 0 || !isRecord(value)) return undefined;
  return Object.fromEntries(fields.map((field) => [field, own(value, field)]));
}
