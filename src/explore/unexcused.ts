import { silencer } from '../check/silence.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { transitionsIn } from './charts.ts';
import type { Coverage } from './path.ts';

/** The missed transitions that neither `allow`, a list of their ids, nor a state's `meta.allow` excuses. */
export function unexcused(
  workflow: Workflow,
  { missed }: Coverage,
  allow: readonly string[] = [],
): Coverage['missed'] {
  const refuse = (problem: string): never => {
    const ids = missed.map(({ id }) => `"${id}"`).join(', ') || 'none';
    throw new KeelsonError('invalid_request', `${problem} Uncovered: ${ids}.`);
  };
  if (!Array.isArray(allow)) refuse('allow is a list of the ids of transitions.');
  const sources = new Map(transitionsIn(workflow).map(({ id, source }) => [id, source]));
  const unknown = allow.find((id) => !sources.has(id));
  if (unknown !== undefined)
    refuse(`allow names "${unknown}", which is no transition of "${workflow.name}".`);
  const isSilenced = silencer(workflow);
  return missed.filter(
    ({ id }) => !allow.includes(id) && !isSilenced('uncovered-transition', sources.get(id) ?? ''),
  );
}
