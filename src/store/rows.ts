import { createHash } from 'node:crypto';
import { type Data, isRecord } from '../core/data.ts';
import type { Approval, Outcome, RunSummary, Status } from '../core/run.ts';
import type { Commit } from '../core/store.ts';
import { diff, patch } from '../patch/index.ts';

/** Postgres cannot index a value of more than about 2,700 bytes. */
const LONGEST_NAME = 256;

/** How many runs `prune` removes in one transaction, so that commits never wait long for it. */
export const PRUNE_BATCH = 200;

/** Text as any database keeps it: NUL and lone surrogates are escaped. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Any text as a short value to look a row up by. No escaped text starts with `\#`. */
export function lookupKey(text: string): string {
  const name = escaped(text);
  return name.length <= LONGEST_NAME ? name : `\\#${createHash('sha256').update(name).digest('hex')}`;
}

/** A state's path in a form that begins the forms of all the states inside it, and of no others. */
export function stateMark(path: string): string {
  return `\n${escaped(path).replaceAll('/', './')}.`;
}

/** SQL for the bytes of a run's checkpoint and of its later patches, in a query of `runs`. It reads neither. */
export function storedSize(prefix: string): string {
  const saved = (column: string): string =>
    `coalesce((SELECT ${column} FROM ${prefix}checkpoints WHERE run = n), 0)`;
  return `${saved('octet_length(state)')} + (
    SELECT coalesce(sum(octet_length(patch)), 0) FROM ${prefix}journal
    WHERE run = n AND revision > ${saved('revision')}
  )`;
}

/** The bits of the `needs` column. */
export const NEEDS = { settlement: 1, migration: 2 } as const;

/** The columns of `runs` that a commit sets. */
export type RunRow = {
  readonly id: string;
  readonly workflow: string;
  readonly key: string | null;
  readonly created_at: number;
  readonly revision: number;
  readonly status: Status;
  readonly outcome: Outcome | null;
  readonly states: string;
  readonly needs: number;
  readonly version: number;
  readonly chart: string;
  readonly owner: string | null;
  readonly wake_at: number | null;
  /** When it ended, once nothing is left to do for it. */
  readonly retired_at: number | null;
  readonly summary: string;
};

export function runRow({ summary, revision, version, chart, owner, wakeAt }: Commit): RunRow {
  let needs = 0;
  for (const { type } of summary.waitingFor) {
    if (type === 'settlement' || type === 'migration') needs |= NEEDS[type];
  }
  const retired = summary.status === 'done' && owner === null && wakeAt === null;
  return {
    id: summary.id,
    workflow: summary.workflow,
    key: summary.key === null ? null : lookupKey(summary.key),
    created_at: Date.parse(summary.createdAt),
    revision,
    status: summary.status,
    outcome: summary.outcome,
    states: summary.states.map(stateMark).join(''),
    needs,
    version,
    chart,
    owner,
    wake_at: wakeAt,
    retired_at: retired ? Date.parse(summary.updatedAt) : null,
    summary: writeSummary(summary),
  };
}

/** Every commit writes one, so it is plain JSON. Only an error's details can hold what JSON cannot. */
function writeSummary(summary: RunSummary): string {
  return JSON.stringify(summary.error ? { ...summary, error: diff(undefined, summary.error) } : summary);
}

function parseSummary(text: string): Data {
  const summary: Data = JSON.parse(text);
  if (!isRecord(summary) || typeof summary.error !== 'string') return summary;
  return { ...summary, error: patch(undefined, summary.error) };
}

export type ApprovalRow = {
  readonly id: string;
  readonly workflow: string;
  readonly created_at: number;
  readonly body: string;
};

export function approvalRow(approval: Approval): ApprovalRow {
  return {
    id: approval.id,
    workflow: approval.workflow,
    created_at: Date.parse(approval.createdAt),
    body: diff(undefined, approval),
  };
}

export type ListedRun = Pick<RunRow, 'id' | 'workflow' | 'created_at' | 'status' | 'outcome' | 'summary'>;

/** A run whose summary is damaged is still listed, with what its other columns say and an error. */
export function readSummary(row: ListedRun): RunSummary {
  // It has this run's id, so `runRow` wrote it.
  const summary = readDocument(row.id, () => parseSummary(row.summary)) as RunSummary | undefined;
  if (summary) return summary;
  const createdAt = (new Date(row.created_at).toJSON() as string | null) ?? new Date(0).toJSON();
  return {
    id: row.id,
    workflow: row.workflow,
    key: null,
    status: row.status,
    state: '',
    states: [],
    outcome: row.outcome,
    ending: null,
    offline: false,
    error: { code: 'run_corrupt', message: "This run's stored summary cannot be read.", state: '' },
    waitingFor: [],
    usage: { modelCalls: 0, inputTokens: 0, outputTokens: 0, usd: 0 },
    createdAt,
    updatedAt: createdAt,
    scheduledAt: null,
  };
}

/** A damaged approval is left out: nobody should decide on what cannot be shown. */
export function readApproval(row: ApprovalRow): Approval | undefined {
  // It has this approval's id, so `approvalRow` wrote it.
  return readDocument(row.id, () => patch(undefined, row.body)) as Approval | undefined;
}

function readDocument(id: string, parse: () => Data): Data {
  try {
    const document = parse();
    return isRecord(document) && document.id === id ? document : undefined;
  } catch {
    return undefined;
  }
}

/** The reverse of `escaped`. */
export function unescaped(text: string): string {
  return String(JSON.parse(`"${text}"`));
}
