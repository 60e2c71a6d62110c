import { fieldsOf } from '../../core/fields.ts';
import type { Finding } from '../../core/finding.ts';
import { approvalFor, approversOf, needsIn } from '../grants.ts';
import { list, warning } from '../report.ts';
import { type Scope, sitesAround } from '../scope.ts';

/** Fields that an irreversible effect takes and an approval of it does not show. Only shared fields are compared. */
export function unreviewedFields(scope: Scope): Finding[] {
  return needsIn(scope).flatMap((need) => {
    const taken = fieldsOf(need.effect.traits.input, false) ?? [];
    const inFanOut = sitesAround(need.site).some(({ invoke }) => invoke.step.traits.fanOut);
    for (const approver of approversOf(need)) {
      const shown = fieldsOf(approvalFor(need, approver.invoke.step)?.traits.input, inFanOut);
      const unseen = shown ? taken.filter((name) => !shown.includes(name)) : [];
      if (unseen.length === 0) continue;
      const message = `"${need.site.invoke.name}" takes ${list(unseen.map((name) => `\`${name}\``))}, which "${approver.invoke.name}" never shows, so any value passes. Give both steps the same input schema.`;
      return [warning('unreviewed-field', { scope, state: need.site.state, message })];
    }
    return [];
  });
}
