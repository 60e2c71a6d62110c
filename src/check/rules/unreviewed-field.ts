import type { Finding } from '../../core/finding.ts';
import { approvalFor, approversOf, needsIn, sitesAround } from '../grants.ts';
import { list, warning } from '../report.ts';
import type { Scope } from '../scope.ts';
import { field } from '../../core/read-machine.ts';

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

/** The fields that a schema lets through, if it names them all. It reads Zod's definitions so as not to load Zod. */
function fieldsOf(schema: unknown, ofElements: boolean): string[] | undefined {
  const definition = field(field(schema, '_zod'), 'def');
  const part = (name: string): unknown => field(definition, name);
  const ofAll = (schemas: unknown): string[] | undefined => {
    const lists = [schemas].flat().map((each) => fieldsOf(each, ofElements));
    return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((each) => each ?? []))];
  };
  switch (part('type')) {
    case 'object': {
      const rest = field(field(field(part('catchall'), '_zod'), 'def'), 'type');
      return rest === undefined || rest === 'never' ? Object.keys(part('shape') ?? {}) : undefined;
    }
    case 'array':
      return ofElements ? ofAll(part('element')) : undefined;
    case 'union':
      return ofAll(part('options'));
    case 'intersection':
      return ofAll([part('left'), part('right')]);
    case 'pipe':
      return ofAll(part('out'));
    default:
      return part('innerType') ? ofAll(part('innerType')) : undefined;
  }
}
