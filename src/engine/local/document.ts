import { type Data, isList, isRecord } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Approval, Run } from '../../core/run.ts';
import type { Revision, Store } from '../../core/store.ts';
import type { RunState } from '../../kernel/state.ts';
import { diff, patch } from '../../patch/index.ts';
import { runNotFound } from '../requests.ts';
import type { TraceParent } from '../telemetry.ts';

/** A pending call of a hook. `at` is when to try it next. */
export type Notice = { readonly id: string; readonly failures: number; readonly at: number } & (
  | { readonly hook: 'onApproval'; readonly approval: Approval }
  /** `run` is the run as it ended. It is stored only if a retry resumes the run before the call is made. */
  | { readonly hook: 'onEnd'; readonly run?: Run }
);

/** What is stored for a run. Every field name here is part of the storage format. */
export type Document = {
  readonly run: RunState;
  /** Tasks that the owner may have started. Write-ahead: each is committed here before it runs. */
  readonly started: readonly number[];
  readonly notices: readonly Notice[];
  /** Only the entries that this revision added. */
  readonly log: readonly Entry[];
  /** A process other than the owner wrote this revision. The owner clears the flag to acknowledge it. */
  readonly nudged?: true;
  readonly trace?: TraceParent;
};

/** A document as of one revision. */
export type Cursor = { readonly revision: number; readonly doc: Document };

/** A run's latest known revision, with its owner. */
export type Stored = Cursor & {
  readonly owner: string | null;
  readonly ownerAlive: boolean;
  /** The length of the last checkpoint, and of the patches since. */
  readonly checkpointSize: number;
  readonly patchedSize: number;
};

const CHECKPOINT_FACTOR = 3;
const MIN_CHECKPOINT_GAP = 32_768;

/** Reads a run, or only what has changed since `known`. Throws `run_not_found` or `run_corrupt`. */
export async function load(store: Store, id: string, now: number, known?: Stored): Promise<Stored> {
  const row = await store.read(id, { now, after: known?.revision });
  if (!row) throw runNotFound(id);
  const { checkpoint, owner, ownerAlive } = row;
  let cursor: Cursor | undefined = checkpoint ? fromCheckpoint(id, checkpoint) : known;
  let patchedSize = known?.patchedSize ?? 0;
  for (const revision of row.patches) {
    cursor = forward(id, cursor, revision);
    patchedSize += revision.patch.length;
  }
  if (cursor?.revision !== row.revision) throw corrupt(id, `Revision ${row.revision} is missing.`);
  const checkpointSize = checkpoint?.state.length ?? known?.checkpointSize ?? 0;
  return { revision: cursor.revision, doc: cursor.doc, owner, ownerAlive, checkpointSize, patchedSize };
}

export function fromCheckpoint(
  id: string,
  { revision, seq, state }: Omit<Revision, 'patch'> & { readonly state: string },
): Cursor {
  return decode(id, undefined, { revision, seq, patch: state });
}

/** Applies the next revision's patch. */
export function forward(id: string, cursor: Cursor | undefined, next: Revision): Cursor {
  const expected = (cursor?.revision ?? 0) + 1;
  if (next.revision !== expected) throw corrupt(id, `Revision ${expected} is missing.`);
  return decode(id, cursor?.doc, next);
}

function decode(id: string, before: Document | undefined, { revision, seq, patch: text }: Revision): Cursor {
  let doc: Data;
  try {
    doc = patch(before, text);
  } catch (error) {
    throw new KeelsonError('run_corrupt', `Run ${id}, revision ${revision}: ${messageOf(error)}`, {
      cause: error,
    });
  }
  if (!isDocument(doc) || doc.run.id !== id || doc.run.seq !== seq) {
    throw corrupt(id, `Revision ${revision} is not this run's state.`);
  }
  return { revision, doc };
}

function isDocument(doc: Data): doc is Document {
  if (!isRecord(doc) || !isRecord(doc.run)) return false;
  const { frames, invocations, tasks, usage, limits } = doc.run;
  return (
    [doc.started, doc.notices, doc.log].every(isList) &&
    [frames, invocations, tasks, usage, limits].every(isRecord)
  );
}

function corrupt(id: string, problem: string): KeelsonError {
  const message = `Run ${id} cannot be read. ${problem} Restore the database from a backup.`;
  return new KeelsonError('run_corrupt', message);
}

/** The next revision as a patch, plus a checkpoint once the patches outgrow the last one: storage stays linear. */
export function encode(
  base: Stored | undefined,
  doc: Document,
  owner: Pick<Stored, 'owner' | 'ownerAlive'>,
): { readonly stored: Stored; readonly patch: string; readonly checkpoint?: string } {
  const text = diff(base?.doc, doc);
  // The first patch is the whole state already.
  const patchedSize = base ? base.patchedSize + text.length : 0;
  const lastSize = base?.checkpointSize ?? text.length;
  const checkpoint =
    patchedSize > Math.max(CHECKPOINT_FACTOR * lastSize, MIN_CHECKPOINT_GAP)
      ? diff(undefined, doc)
      : undefined;
  const stored = {
    revision: (base?.revision ?? 0) + 1,
    doc,
    owner: owner.owner,
    ownerAlive: owner.ownerAlive,
    checkpointSize: checkpoint?.length ?? lastSize,
    patchedSize: checkpoint ? 0 : patchedSize,
  };
  return { stored, patch: text, checkpoint };
}
