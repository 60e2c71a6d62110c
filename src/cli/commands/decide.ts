import { findApproval, pickEntries } from '../../../server/pages.ts';
import { stepAt } from '../../core/invokes.ts';
import { type ClosedApproval, describeClosing, readClosing } from '../../core/closed-approval.ts';
import type { Decision, Engine } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { parseWaitId, placeLabel, type Run } from '../../core/run.ts';
import { actOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { commandLine } from '../next.ts';
import { type ActOptions, actor } from '../options.ts';
import { styled, wrap } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly comment?: string;
  readonly role?: readonly string[];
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
    const approvalId = named ? id : await onlyApproval(engine, run);
    const approval = await findApproval(engine, run.id, approvalId);
    if (!named && decision === 'approve' && approval?.edited.length) {
      const show = commandLine(terminal, options)('approvals', approvalId);
      const message = `A signer has changed ${approval.edited.join(', ')}. Read the new value with \`${show}\`, and approve it by that id.`;
      throw new KeelsonError('invalid_request', message);
    }
    const traits = approval && stepAt(workflow, approval)?.traits;
    const value = await readValue(terminal, {
      flag: '--value',
      json: options.value,
      fields: options.field,
      schema: traits?.input,
      base: approval?.input,
      refusesAmbiguous: traits?.signing !== undefined,
    });
    const { comment } = options;
    const by = actor(options);
    const decided = await engine.decide(approvalId, { decision, value, comment, by, roles: options.role });
    if (decided.open) {
      const { id: open, count, signedBy } = decided.open;
      const edited = open === approvalId ? '' : ` The edited value is asked as ${open}.`;
      const note = `Signed by ${signedBy.join(', ')}: ${signedBy.length} of ${count}. It is not approved yet.${edited}`;
      terminal.note(wrap(note, terminal.noteWidth).map((line) => styled('yellow', line)));
    }
    const counted = decided.approval;
    if (
      counted?.status === 'decided' &&
      (!approval || counted.by !== by || counted.comment !== (comment ?? null))
    ) {
      const repeat = `${describeClosing(counted)} That decision counts, and this one changes nothing.`;
      terminal.note(wrap(repeat, terminal.noteWidth).map((line) => styled('yellow', line)));
    }
    return decided;
  });
}

async function onlyApproval(engine: Engine, run: Run): Promise<string> {
  const open = run.waitingFor.filter((wait) => wait.type === 'approval');
  if (open[0] && open.length === 1) return open[0].id;
  if (open.length === 0) {
    const standing = run.outcome ? `ended ${run.outcome}` : `is ${run.status}`;
    const message = `Run ${run.id} has no open approval: it ${standing} in ${run.state}.`;
    const last = await lastApproval(engine, run);
    throw new KeelsonError('approval_not_found', last ? `${message} ${describeClosing(last)}` : message, {
      details: last,
    });
  }
  const choices = open.map((wait) => `\n  ${wait.id}  ${placeLabel(wait)}`);
  throw new KeelsonError(
    'invalid_request',
    `Run ${run.id} has ${open.length} open approvals. Give one:${choices.join('')}`,
  );
}

/** How the last approval that a run asked was closed. */
async function lastApproval(engine: Engine, run: Run): Promise<ClosedApproval | undefined> {
  const requests = await pickEntries(
    engine,
    run.id,
    ({ type, seq }) => type === 'approval.requested' && seq <= run.seq,
  );
  const last = requests.at(-1);
  return last?.type === 'approval.requested' ? readClosing(engine, last.id) : undefined;
}
