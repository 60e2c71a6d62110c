import { createHash } from 'node:crypto';
import type { Cipher } from '../core/cipher.ts';
import { type Data, isRecord } from '../core/data.ts';
import type { Approval, Outcome, RunSummary, Status } from '../core/run.ts';
import type { Commit, Revision, StoredRun } from '../core/store.ts';
import type { StoredApproval, StoredSummary } from '../core/stored.ts';
import { diff, patch } from '../patch/index.ts';

/** Postgres cannot index a value of more than about 2,700 bytes. */
const LONGEST_NAME = 256;

/** How many runs `prune` removes in one transaction, so that commits never wait long for it. */
export const PRUNE_BATCH = 200;

/** The tables whose rows go with their run. One that has ended has no claims. */
export const RUN_PARTS = ['journal', 'checkpoints', 'approvals', 'labels', 'deliveries', 'tallies'];

/** Text as any database keeps it: NUL and lone surrogates are escaped. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Any text as a short value to look a row up by. No escaped text starts with `\#`. */
export function lookupKey(text: string): string {
  const name = escaped(text);
  return name.length <= LONGEST_NAME ? name : `\\#${createHash('sha256').update(name).digest('hex')}`;
}

/** A run's key as its column holds it. Escaped text has no line break, so a tenant's key is never another's. */
export function storedKey(key: string, tenant?: string | null): string {
  return tenant ? `${escaped(tenant)}\n${lookupKey(key)}` : lookupKey(key);
}

/** A tenant is indexed as a label that no user can write. */
export function tenantLabel(tenant: string): string {
  return `\n${escaped(tenant)}`;
}

/** The values of a label's `kind`. */
export const LABEL = { tenant: 0, given: 1, computed: 2 } as const;

type LabelRow = { readonly label: string; readonly kind: number };

/** All of a run's labels, if this commit changes them. */
export function labelRows({ summary, revision, computedLabels }: Commit): LabelRow[] | undefined {
  const { tenant, labels } = summary;
  if (!computedLabels && !(tenant && revision === 1)) return undefined;
  const rows = labels.map((label) => ({
    label: escaped(label),
    kind: computedLabels?.includes(label) ? LABEL.computed : LABEL.given,
  }));
  return tenant ? [...rows, { label: tenantLabel(tenant), kind: LABEL.tenant }] : rows;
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
export const NEEDS = { settlement: 1, migration: 2, spend: 4 } as const;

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

export function runRow({ summary, revision, version, chart, owner, wakeAt }: Commit, cipher: Cipher): RunRow {
  let needs = 0;
  for (const wait of summary.waitingFor) {
    if (wait.type === 'settlement' || wait.type === 'migration') needs |= NEEDS[wait.type];
    else if (wait.type === 'turn' && wait.for === 'spend') needs |= NEEDS.spend;
  }
  const retired = summary.status === 'done' && owner === null && wakeAt === null;
  return {
    id: summary.id,
    workflow: summary.workflow,
    key: summary.key === null ? null : storedKey(summary.key, summary.tenant),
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
    // Only an error, or the reason for a migration, can quote users' data.
    summary:
      summary.error || needs & NEEDS.migration
        ? cipher.encrypt(writeSummary(summary), `summary of run ${summary.id}`)
        : writeSummary(summary),
  };
}

/** A commit's patch and checkpoint, as they are stored. */
export function writeState(
  { summary: { id }, revision, patch: text, checkpoint }: Commit,
  cipher: Cipher,
): Pick<Commit, 'patch' | 'checkpoint'> {
  if (cipher.ids.length === 0) return { patch: text, checkpoint };
  return {
    patch: cipher.encrypt(text, `revision ${revision} of run ${id}`),
    checkpoint: checkpoint && cipher.encrypt(checkpoint, `checkpoint ${revision} of run ${id}`),
  };
}

export function readRevision(id: string, stored: Revision, cipher: Cipher): Revision {
  const text = cipher.decrypt(stored.patch, `revision ${stored.revision} of run ${id}`);
  return text === stored.patch ? stored : { ...stored, patch: text };
}

export function readRun(id: string, { checkpoint, patches, ...run }: StoredRun, cipher: Cipher): StoredRun {
  const state =
    checkpoint && cipher.decrypt(checkpoint.state, `checkpoint ${checkpoint.revision} of run ${id}`);
  return {
    ...run,
    ...(checkpoint && state !== undefined && { checkpoint: { ...checkpoint, state } }),
    patches: patches.map((each) => readRevision(id, each, cipher)),
  };
}

/** The body of an item or of a delivered event. `place` is `item <lookup key>` or `event <id>`. */
export function writeBody(body: string, place: string, cipher: Cipher): string {
  return cipher.encrypt(escaped(body), place);
}

export function readBody(stored: string, place: string, cipher: Cipher): string {
  return unescaped(cipher.decrypt(stored, place));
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
  readonly tenant: string | null;
  readonly state: string;
  readonly created_at: number;
  readonly deadline: number;
  readonly body: string;
};

/** The deadline of an approval that has none: later than any date. */
export const NEVER = 9e15;

export function approvalRow(approval: Approval, cipher: Cipher): ApprovalRow {
  return {
    id: approval.id,
    workflow: approval.workflow,
    tenant: approval.tenant ? escaped(approval.tenant) : null,
    state: escaped(approval.state),
    created_at: Date.parse(approval.createdAt),
    deadline: approval.expiresAt ? Date.parse(approval.expiresAt) : NEVER,
    body: cipher.encrypt(diff(undefined, approval), `approval ${approval.id}`),
  };
}

export type ListedRun = Pick<RunRow, 'id' | 'workflow' | 'created_at' | 'status' | 'outcome' | 'summary'>;

/** A run whose summary is damaged is still listed, with what its other columns say and an error. */
export function readSummary(row: ListedRun, cipher: Cipher): StoredSummary {
  const read = (): Data => parseSummary(cipher.decrypt(row.summary, `summary of run ${row.id}`));
  // It has this run's id, so `runRow` wrote it.
  const summary = readDocument(row.id, read) as StoredSummary | undefined;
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
export function readApproval(
  { id, body }: Pick<ApprovalRow, 'id' | 'body'>,
  cipher: Cipher,
): StoredApproval | undefined {
  // It has this approval's id, so `approvalRow` wrote it.
  return readDocument(id, () => patch(undefined, cipher.decrypt(body, `approval ${id}`))) as
    | StoredApproval
    | undefined;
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
function unescaped(text: string): string {
  return String(JSON.parse(`"${text}"`));
}
