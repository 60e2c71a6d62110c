import type { ApprovalFilter } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { omittedBytes } from '../../core/omitted.ts';
import { type Approval, placeLabel } from '../../core/run.ts';
import { splitShown } from '../../core/shown.ts';
import type { Workflow } from '../../core/workflow.ts';
import { EXIT } from '../exit-status.ts';
import { dbExists, withReader, withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { approvalLines } from '../print/run.ts';
import { pageLines } from '../print/table.ts';
import { count, type Line, styled } from '../print/text.ts';
import { fromNow, valueLines } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

type Options = Omit<ApprovalFilter, 'labels'> &
  Where & {
    readonly label?: readonly string[];
    readonly for?: string;
    readonly role?: readonly string[];
  };

export async function approvals(
  terminal: Terminal,
  id: string | undefined,
  { db, machines, label: labels, for: name, role: roles, ...filter }: Options,
): Promise<number> {
  if (id !== undefined) {
    const approval = await withRunReader(db, (engine) => engine.approval(id));
    terminal.result(approval, () => approvalLines(approval, true, terminal.width, true).slice(1));
    return EXIT.ok;
  }
  // The table has room for only the start of a value.
  const omit = filter.omit ?? !terminal.json;
  if (roles && name === undefined)
    throw new KeelsonError('invalid_request', '--role goes with --for <name>.');
  const approver = name === undefined ? undefined : { name, roles };
  const workflows = approver ? await workflowsAt(machines) : [];
  const page = await withReader(db, (engine) => engine.approvals({ ...filter, labels, approver, omit }), {
    workflows,
  });
  const columns: Record<string, (approval: Approval) => Line> = {
    APPROVAL: (approval) => approval.id,
    WORKFLOW: (approval) => approval.workflow,
    ...(page.items.some(({ tenant }) => tenant) && { TENANT: ({ tenant }) => tenant ?? '' }),
    STATE: placeLabel,
    ...(page.items.some(({ count: needed }) => needed > 1) && {
      SIGNED: (approval) => `${approval.signedBy.length} of ${approval.count}`,
    }),
    ...(page.items.some(({ forkedFrom }) => forkedFrom) && { FORK: fork }),
    EXPIRES: ({ expiresAt }) => (expiresAt ? fromNow(expiresAt) : 'never'),
    ...(page.items.some(({ modelWritten }) => modelWritten.length > 0) && { 'BY A MODEL': byModel }),
    ...(page.items.some(({ failures }) => failures.length > 0) && { DESPITE: despite }),
    VALUE: (approval) =>
      omittedBytes(approval.input)
        ? '(too large to list)'
        : valueLines(splitShown(approval).value).join(', '),
  };
  terminal.result(page, () => [
    ...pageLines(page, columns, terminal.width),
    ...(page.total === undefined ? [] : [`${count(page.total, 'approval')} in all.`]),
  ]);
  if (page.items.length === 0 && !terminal.json) {
    const { workflow, runId, tenant, search } = filter;
    const isFiltered = [workflow, runId, tenant, search, labels, name].some((each) => each !== undefined);
    const none = isFiltered ? 'No open approval matches.' : 'No approvals are open.';
    terminal.note([dbExists(db) ? none : `There is no database at ${db}.`]);
  }
  return EXIT.ok;
}

/** Only the code knows who is eligible. Any other list is read without loading it. */
async function workflowsAt(path: string): Promise<Workflow[]> {
  const { loadWorkflows } = await import('../load/workflows.ts');
  return (await loadWorkflows(path)).map(({ workflow }) => workflow);
}

function byModel({ modelWritten }: Approval): Line {
  return modelWritten.map((name) => name || 'the value').join(', ');
}

function fork({ forkedFrom, forkedBy, repeatEffects }: Approval): Line {
  if (!forkedFrom) return '';
  const origin = `of ${forkedFrom.runId}${forkedBy === undefined ? '' : ` by ${forkedBy}`}`;
  return repeatEffects ? styled('yellow', `may repeat effects, ${origin}`) : origin;
}

function despite({ failures }: Approval): Line {
  return failures.length > 0 ? styled('yellow', count(failures.length, 'failure')) : '';
}
