import { hash } from 'node:crypto';
import { type Data, isList, isRecord } from '../../core/data.ts';
import { KeelsonError, messageOf, runNotFound } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Approval, Run } from '../../core/run.ts';
import type { Revision, Store } from '../../core/store.ts';
import { withGrowingRecords } from '../../kernel/growing.ts';
import type { RunState } from '../../kernel/state.ts';
import { diff, diffPooled, patch } from '../../patch/index.ts';
import { MIN_ENTRY_BYTES } from '../lru.ts';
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
  /** Large strings that later patches may refer to. `diffPooled` keeps it. */
  readonly pool?: readonly string[];
};

/** A document as of one revision. */
export type Cursor = {
  readonly revision: number;
  readonly doc: Document;
  /** The length of the state when it was last written or measured whole, and of what else a load reads. */
  readonly checkpointSize: number;
  readonly patchedSize: number;
  /** The `markOf` this revision's patch, where it is known and the run is large enough to be cached. */
  readonly mark?: string;
};

/** A run's latest known revision, with its owner. */
export type Stored = Cursor & { readonly owner: string | null; readonly ownerAlive: boolean };

const CHECKPOINT_FACTOR = 3;
const MIN_CHECKPOINT_GAP = 32_768;
/** What a checkpoint must spare a load, as a share of its own length. */
const MIN_SAVING = 0.25;
const MARKED = 8192;

/** The length of what was read to reach this revision, which stands for its size in memory. */
export function sizeOf({
  checkpointSize,
  patchedSize,
}: Pick<Cursor, 'checkpointSize' | 'patchedSize'>): number {
  return checkpointSize + patchedSize;
}

/** Tells a patch from another of the same revision. Of a long one the ends suffice, where its times and entries are. */
export function markOf(text: string): string {
  const ends = text.length > 2 * MARKED ? text.slice(0, MARKED) + text.slice(-MARKED) : text;
  return hash('sha1', text.length + ends, 'base64');
}

/** Reads a run, or only what has changed since `known`. Throws `run_not_found` or `run_corrupt`. */
export async function load(store: Store, id: string, now: number, known?: Cursor): Promise<Stored> {
  const row = await store.read(id, { now, after: known?.revision });
  if (!row) throw runNotFound(id);
  const { checkpoint, patches, owner, ownerAlive } = row;
  let cursor = checkpoint ? fromCheckpoint(id, checkpoint) : known;
  for (const revision of patches) cursor = forward(id, cursor, revision);
  if (cursor?.revision !== row.revision) throw corrupt(id, `Revision ${row.revision} is missing.`);
  const last = patches.at(-1);
  const mark = last && sizeOf(cursor) >= MIN_ENTRY_BYTES ? markOf(last.patch) : cursor.mark;
  const { revision, doc, checkpointSize, patchedSize } = cursor;
  return { revision, doc, owner, ownerAlive, checkpointSize, patchedSize, mark };
}

export function fromCheckpoint(
  id: string,
  { revision, seq, state }: Omit<Revision, 'patch'> & { readonly state: string },
): Cursor {
  const doc = decode(id, undefined, { revision, seq, patch: state });
  return { revision, doc, checkpointSize: state.length, patchedSize: 0 };
}

/** Applies the next revision's patch. */
export function forward(id: string, cursor: Cursor | undefined, next: Revision): Cursor {
  const expected = (cursor?.revision ?? 0) + 1;
  if (next.revision !== expected) throw corrupt(id, `Revision ${expected} is missing.`);
  // The first patch is the whole state already.
  if (!cursor) return fromCheckpoint(id, { ...next, state: next.patch });
  const { doc, checkpointSize, patchedSize } = cursor;
  return {
    revision: expected,
    doc: decode(id, doc, next),
    checkpointSize,
    patchedSize: patchedSize + next.patch.length,
  };
}

function decode(
  id: string,
  before: Document | undefined,
  { revision, seq, patch: text }: Revision,
): Document {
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
  return withGrowingRecords(doc);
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
  next: Document,
  { owner, ownedHere }: { readonly owner: string | null; readonly ownedHere: boolean },
): { readonly stored: Stored; readonly patch: string; readonly checkpoint?: string } {
  const { doc, text } = diffPooled(base?.doc, next, !next.run.ended);
  // The first patch is the whole state already.
  let checkpointSize = base?.checkpointSize ?? text.length;
  let patchedSize = base ? base.patchedSize + text.length : 0;
  let checkpoint: string | undefined;
  // Only earlier patches count, so a large one is not encoded twice in one commit, nor at all if it ends the run.
  if (base && base.patchedSize > Math.max(CHECKPOINT_FACTOR * checkpointSize, MIN_CHECKPOINT_GAP)) {
    const whole = diff(undefined, doc);
    const saved = checkpointSize + patchedSize - whole.length;
    // Patches that are mostly one large value are read as fast as a checkpoint, which would store it a second time.
    if (saved >= whole.length * MIN_SAVING) checkpoint = whole;
    checkpointSize = whole.length;
    patchedSize = checkpoint ? 0 : Math.max(saved, 0);
  }
  // Its owner holds it in memory anyway, until the commit that lets go of it.
  const isCached = !ownedHere && sizeOf({ checkpointSize, patchedSize }) >= MIN_ENTRY_BYTES;
  const mark = isCached ? markOf(text) : undefined;
  const revision = (base?.revision ?? 0) + 1;
  return {
    stored: { revision, doc, owner, ownerAlive: owner !== null, checkpointSize, patchedSize, mark },
    patch: text,
    checkpoint,
  };
}
