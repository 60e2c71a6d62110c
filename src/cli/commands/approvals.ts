import type { ApprovalFilter } from '../../core/engine.ts';
import { omittedBytes } from '../../core/omitted.ts';
import type { Approval } from '../../core/run.ts';
import { placeLabel } from '../../explore/labels.ts';
import { EXIT } from '../exit-status.ts';
import { dbExists, withReader, withRunReader } from '../open-engine.ts';
import { approvalLines } from '../print/run.ts';
import { pageLines } from '../print/table.ts';
import { count, type Line, styled } from '../print/text.ts';
import { fromNow, valueLines } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

export async function approvals(
  terminal: Terminal,
  id: string | undefined,
  { db, ...filter }: ApprovalFilter & { db: string },
): Promise<number> {
  if (id !== undefined) {
    const approval = await withRunReader(db, (engine) => engine.approval(id));
    terminal.result(approval, () => approvalLines(approval, true, terminal.width, true).slice(1));
    return EXIT.ok;
  }
  // The table has room for only the start of a value.
  const omit = filter.omit ?? !terminal.json;
  const page = await withReader(db, (engine) => engine.approvals({ ...filter, omit }));
  const columns: Record<string, (approval: Approval) => Line> = {
    APPROVAL: (approval) => approval.id,
    WORKFLOW: (approval) => approval.workflow,
    STATE: placeLabel,
    EXPIRES: ({ expiresAt }) => (expiresAt ? fromNow(expiresAt) : 'never'),
    ...(page.items.some(({ modelWritten }) => modelWritten.length > 0) && { 'BY A MODEL': byModel }),
    ...(page.items.some(({ failures }) => failures.length > 0) && { DESPITE: despite }),
    VALUE: ({ input }) => (omittedBytes(input) ? '(too large to list)' : valueLines(input).join(', ')),
  };
  terminal.result(page, () => pageLines(page, columns, terminal.width));
  if (page.items.length === 0 && !terminal.json) {
    terminal.note([dbExists(db) ? 'No approvals are open.' : `There is no database at ${db}.`]);
  }
  return EXIT.ok;
}

function byModel({ modelWritten }: Approval): Line {
  return modelWritten.map((name) => name || 'the value').join(', ');
}

function despite({ failures }: Approval): Line {
  return failures.length > 0 ? styled('yellow', count(failures.length, 'failure')) : '';
}
