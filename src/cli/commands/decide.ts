import { findApproval } from '../../../server/pages.ts';
import { stepAt } from '../../../server/workflows.ts';
import type { Decision } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { parseWaitId, type Run } from '../../core/run.ts';
import { placeLabel } from '../../explore/labels.ts';
import { actOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly comment?: string;
  readonly value?: string;
  readonly field?: readonly string[];
};

export function approve(terminal: Terminal, id: string, options: Options): Promise<number> {
  return decide(terminal, 'approve', id, options);
}

export function reject(terminal: Terminal, id: string, options: Options): Promise<number> {
  return decide(terminal, 'reject', id, options);
}

/** `id` is an approval's, or that of a run with one open approval. */
function decide(
  terminal: Terminal,
  decision: Decision['decision'],
  id: string,
  options: Options,
): Promise<number> {
  const named = parseWaitId(id);
  return actOn(terminal, named?.runId ?? id, options, async (engine, run, workflow) => {
    const approvalId = named ? id : onlyApproval(run);
    const approval = await findApproval(engine, run.id, approvalId);
    const value = await readValue(terminal, {
      flag: '--value',
      json: options.value,
      fields: options.field,
      schema: approval && stepAt(workflow, approval)?.traits.input,
      base: approval?.input,
    });
    return engine.decide(approvalId, { decision, value, comment: options.comment, by: actor(options) });
  });
}

function onlyApproval(run: Run): string {
  const open = run.waitingFor.filter((wait) => wait.type === 'approval');
  if (open[0] && open.length === 1) return open[0].id;
  if (open.length === 0) {
    const standing = run.outcome ? `ended ${run.outcome}` : `is ${run.status}`;
    throw new KeelsonError(
      'approval_not_found',
      `Run ${run.id} has no open approval: it ${standing} in ${run.state}.`,
    );
  }
  const choices = open.map((wait) => `\n  ${wait.id}  ${placeLabel(wait)}`);
  throw new KeelsonError(
    'invalid_request',
    `Run ${run.id} has ${open.length} open approvals. Give one:${choices.join('')}`,
  );
}
