import { setTimeout } from 'node:timers/promises';
import type { WorkflowHandle, WorkflowService } from '@temporalio/client';
import { isKeelsonError, KeelsonError, runNotFound } from '../../core/errors.ts';
import type { RunState } from '../../kernel/state.ts';
import type { Codec, Payload } from './codec.ts';
import { applyPatches, type Document, type RevisionCache } from './document.ts';
import type { Target } from './ids.ts';
import type { Settings } from './options.ts';
import { Pacer } from './pacer.ts';
import type { Address, AdvanceResult, Commit, WorkflowArgs } from './protocol.ts';
import { type Server, STATUS } from './server.ts';

type Event = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];
type HistoryRequest = Parameters<WorkflowService['getWorkflowExecutionHistory']>[0];
type HistoryPage = { readonly events: readonly Event[]; readonly nextPageToken: Uint8Array | undefined };
type Payloads = { readonly payloads?: readonly Payload[] | null } | null;

/** A run as of one revision. `terminated` marks the last of a run that was ended from outside Keelson. */
export type Cursor = Address & { readonly doc: Document; readonly terminated?: true };

/** How to wait for revisions that are still to come. */
export type Live = {
  /** Ends the wait. */
  readonly signal: AbortSignal;
  /** With it, reads are paced, and so may be late, until it aborts or the workflow closes. */
  readonly pacedUntil?: AbortSignal;
};

// Most reads need only the last few events.
const FIRST_PAGE = 40;
const PAGE = 500;
// The server answers a long poll within 20 seconds.
const LONG_POLL_MS = 70_000;
// Temporal's number for the filter that leaves only an execution's last event.
const CLOSE_EVENT = 2;

function decode<Value>(holder: Payloads | undefined, codec: Codec): Value | undefined {
  const { data } = codec.decrypt(holder?.payloads?.[0] ?? {});
  return data?.length ? JSON.parse(Buffer.from(data).toString()) : undefined;
}

/** An execution's first revision is its argument. Each later one is the result of a local activity. */
function commitIn(event: Event, codec: Codec): Commit | undefined {
  const started = event.workflowExecutionStartedEventAttributes;
  if (started) return decode<WorkflowArgs>(started.input, codec)?.commit;
  return decode<Partial<AdvanceResult>>(event.markerRecordedEventAttributes?.details?.result, codec)?.commit;
}

function terminates(event: Event): boolean {
  return Boolean(
    event.workflowExecutionTerminatedEventAttributes ??
    event.workflowExecutionFailedEventAttributes ??
    event.workflowExecutionTimedOutEventAttributes,
  );
}

/** No worker will record the end of a terminated run, so readers synthesize it. */
const TERMINATED = {
  ended: { outcome: 'incomplete', ending: 'stopped' },
  error: { code: 'cancelled', message: 'It was terminated in Temporal.', state: '' },
} as const;

function terminated(cursor: Cursor): Cursor {
  const { run } = cursor.doc;
  const error = run.ended ? (run.stopped?.error ?? null) : TERMINATED.error;
  const over: RunState = { ...run, ended: run.ended ?? TERMINATED.ended, stopped: { error } };
  return { ...cursor, terminated: true, doc: { run: over, log: [], approvals: [] } };
}

/** Reads runs from their Temporal histories. That shows only what is committed, and needs no worker. */
export class History {
  readonly #server: Server;
  readonly #taskQueue: string;
  readonly #codec: Codec;
  readonly #cache: RevisionCache;
  readonly #pacer = new Pacer();

  constructor(server: Server, { taskQueue, codec }: Settings, cache: RevisionCache) {
    this.#server = server;
    this.#taskQueue = taskQueue;
    this.#codec = codec;
    this.#cache = cache;
  }

  /** The current execution of a run of this task queue. Throws `run_not_found`. */
  async execution({ given, workflowId }: Target): Promise<string> {
    const described = await this.#server.unless(STATUS.notFound, ({ workflowService, options }) =>
      workflowService.describeWorkflowExecution({ namespace: options.namespace, execution: { workflowId } }),
    );
    const execution = described?.workflowExecutionInfo?.execution?.runId;
    if (execution && described.executionConfig?.taskQueue?.name === this.#taskQueue) return execution;
    throw runNotFound(given);
  }

  /** The run as it is now. Throws `run_not_found`. */
  async latest(target: Target): Promise<Cursor> {
    const { given, workflowId, runId } = target;
    const cursor = await this.#read(workflowId, await this.execution(target), Infinity);
    if (!cursor || (runId !== undefined && cursor.doc.run.id !== runId)) throw runNotFound(given);
    return cursor;
  }

  /** As `latest`, but undefined if there is no such run. */
  async find(target: Target): Promise<Cursor | undefined> {
    try {
      return await this.latest(target);
    } catch (error) {
      if (isKeelsonError(error) && error.code === 'run_not_found') return undefined;
      throw error;
    }
  }

  /** Undefined if Temporal no longer has that execution. */
  async at(workflowId: string, { execution, revision, mark }: Address): Promise<Document | undefined> {
    return this.#cache.get(mark) ?? (await this.#read(workflowId, execution, revision))?.doc;
  }

  /** Whether this revision is the one committed under its number. Undefined until one is. */
  async isCommitted(
    workflowId: string,
    { execution, revision, mark }: Address,
  ): Promise<boolean | undefined> {
    for await (const event of this.#backwards(workflowId, execution)) {
      const commit = commitIn(event, this.#codec);
      if (commit && commit.revision <= revision)
        return commit.revision < revision ? undefined : commit.mark === mark;
    }
    return false;
  }

  /** Reads backwards only as far as a cached revision. */
  async #read(workflowId: string, execution: string, revision: number): Promise<Cursor | undefined> {
    const commits: Commit[] = [];
    let last: Commit | undefined;
    let doc: Document | undefined;
    let wasTerminated = false;
    for await (const event of this.#backwards(workflowId, execution)) {
      wasTerminated ||= revision === Infinity && terminates(event);
      const commit = commitIn(event, this.#codec);
      if (!commit || commit.revision > revision) continue;
      last ??= commit;
      doc = this.#cache.get(commit.mark);
      if (doc) break;
      commits.push(commit);
    }
    if (!last) return undefined;
    doc = this.#cache.put(last, applyPatches(doc, commits.map(({ patch }) => patch).reverse()));
    const cursor = { execution, revision: last.revision, mark: last.mark, doc };
    return wasTerminated ? terminated(cursor) : cursor;
  }

  async *#backwards(workflowId: string, runId: string): AsyncGenerator<Event> {
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { execution: { workflowId, runId }, nextPageToken };
      const maximumPageSize = nextPageToken ? PAGE : FIRST_PAGE;
      const page = await this.#server.unless(STATUS.notFound, ({ workflowService, options: { namespace } }) =>
        workflowService.getWorkflowExecutionHistoryReverse({ ...request, namespace, maximumPageSize }),
      );
      if (!page && nextPageToken) throw runNotFound(workflowId);
      yield* page?.history?.events ?? [];
      nextPageToken = page?.nextPageToken;
    } while (nextPageToken?.length);
  }

  /** The executions of a run that Temporal still has, from this one back, each with its first revision. */
  async *executions(workflowId: string, from: string): AsyncGenerator<{ execution: string; commit: Commit }> {
    for (let execution: string | null | undefined = from; execution;) {
      const first: Event | undefined = await this.#firstEvent(workflowId, execution);
      const commit = first && commitIn(first, this.#codec);
      if (!commit) return;
      yield { execution, commit };
      execution = first.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    }
  }

  /** The argument of a workflow's current execution. */
  async argument<Value>(workflowId: string): Promise<Value | undefined> {
    return decode(
      (await this.#firstEvent(workflowId))?.workflowExecutionStartedEventAttributes?.input,
      this.#codec,
    );
  }

  async #firstEvent(workflowId: string, runId?: string): Promise<Event | undefined> {
    const page = await this.#server.unless(STATUS.notFound, ({ workflowService, options: { namespace } }) =>
      workflowService.getWorkflowExecutionHistory({
        namespace,
        execution: { workflowId, runId },
        maximumPageSize: 1,
      }),
    );
    return page?.history?.events?.[0];
  }

  /** The latest starting point from which a replay yields every entry above `after`. */
  async seek(workflowId: string, latest: Cursor, after: number): Promise<Cursor> {
    const { run, log } = latest.doc;
    if (run.seq - log.length <= after) return latest;
    let found: { execution: string; commit: Commit } | undefined;
    for await (found of this.executions(workflowId, latest.execution)) if (found.commit.since <= after) break;
    if (!found) throw runNotFound(run.id);
    const { revision, mark, patch } = found.commit;
    return { execution: found.execution, revision, mark, doc: applyPatches(undefined, [patch]) };
  }

  /** Every revision after `from`. With `live` it waits for more, until the workflow closes. */
  async *after(workflowId: string, from: Cursor, live?: Live): AsyncGenerator<Cursor> {
    let cursor = from;
    for (let execution: string | undefined = from.execution; execution && !cursor.terminated;) {
      const current: string = execution;
      execution = undefined;
      for await (const event of this.#forwards(workflowId, current, live)) {
        execution = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
        if (terminates(event)) yield (cursor = terminated(cursor));
        const commit = commitIn(event, this.#codec);
        if (!commit || commit.revision <= cursor.revision) continue;
        const { revision, mark, patch } = commit;
        if (revision !== cursor.revision + 1) {
          const message = `The history of run ${cursor.doc.run.id} lacks revision ${cursor.revision + 1}.`;
          throw new KeelsonError('run_corrupt', message);
        }
        const doc = this.#cache.get(mark) ?? applyPatches(cursor.doc, [patch]);
        yield (cursor = { execution: current, revision, mark, doc });
      }
    }
  }

  /** A long poll returns for every few events, so under load unpaced readers slow the runs that they follow. */
  async *#forwards(workflowId: string, runId: string, live?: Live): AsyncGenerator<Event> {
    const execution = { workflowId, runId };
    let hurry: AbortSignal | undefined;
    for (let nextPageToken: Uint8Array | undefined; ;) {
      const page = await this.#page({ execution, nextPageToken }, live?.signal);
      yield* page.events;
      ({ nextPageToken } = page);
      if (!nextPageToken) return;
      if (!live?.pacedUntil || (hurry ?? live.pacedUntil).aborted || page.events.length >= PAGE) continue;
      const delay = this.#pacer.reserve(performance.now());
      if (delay === 0) continue;
      hurry ??= AbortSignal.any([live.pacedUntil, this.#closed(execution, live.signal)]);
      await setTimeout(delay, undefined, { signal: hurry }).catch(() => {});
    }
  }

  /** Aborts when the execution closes, or when that can no longer be watched. */
  #closed(execution: HistoryRequest['execution'], live: AbortSignal): AbortSignal {
    const closed = new AbortController();
    const request = { execution, historyEventFilterType: CLOSE_EVENT };
    const poll = async (): Promise<void> => {
      let nextPageToken: Uint8Array | undefined;
      do ({ nextPageToken } = await this.#page({ ...request, nextPageToken }, live));
      while (nextPageToken);
    };
    const abort = (): void => closed.abort();
    poll().then(abort, abort);
    return closed.signal;
  }

  /** With `live` it is a long poll. */
  async #page(request: HistoryRequest, live: AbortSignal | undefined): Promise<HistoryPage> {
    live?.throwIfAborted();
    const { history, nextPageToken } = await this.#server.call((client) => {
      const { namespace } = client.options;
      const service = client.workflowService;
      const paging = { maximumPageSize: PAGE, waitNewEvent: live !== undefined };
      const read = (): ReturnType<typeof service.getWorkflowExecutionHistory> =>
        service.getWorkflowExecutionHistory({ ...request, ...paging, namespace });
      // The SDK never removes its listener, so each call gets a signal of its own.
      return live ? client.withAbortSignal(AbortSignal.any([live]), read) : read();
    }, LONG_POLL_MS);
    return {
      events: history?.events ?? [],
      nextPageToken: nextPageToken?.length ? nextPageToken : undefined,
    };
  }
}
