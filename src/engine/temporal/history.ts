import type { WorkflowHandle } from '@temporalio/client';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import type { RunState } from '../../kernel/state.ts';
import { runNotFound } from '../requests.ts';
import type { Target } from './ids.ts';
import type { Address, Advanced, Commit, Opening } from './protocol.ts';
import { type Document, patched, type Revisions } from './revisions.ts';
import { type Server, STATUS } from './server.ts';

type Event = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];
type Payloads = { readonly payloads?: readonly { readonly data?: Uint8Array | null }[] | null } | null;

/** A run as of one revision. `terminated` marks the last of a run that was ended from outside Keelson. */
export type Cursor = Address & { readonly doc: Document; readonly terminated?: true };

// Most reads need only the last few events.
const FIRST_PAGE = 40;
const PAGE = 500;
// The server answers a long poll within 20 seconds.
const LONG_POLL_MS = 70_000;

function decode<Value>(holder: Payloads | undefined): Value | undefined {
  const data = holder?.payloads?.[0]?.data;
  return data?.length ? JSON.parse(Buffer.from(data).toString()) : undefined;
}

/** An execution's first revision is its argument. Each later one is the result of a local activity. */
function commitIn(event: Event): Commit | undefined {
  const started = event.workflowExecutionStartedEventAttributes;
  if (started) return decode<Opening>(started.input)?.commit;
  return decode<Partial<Advanced>>(event.markerRecordedEventAttributes?.details?.result)?.commit;
}

function terminates(event: Event): boolean {
  return Boolean(
    event.workflowExecutionTerminatedEventAttributes ??
    event.workflowExecutionFailedEventAttributes ??
    event.workflowExecutionTimedOutEventAttributes,
  );
}

/** No worker will ever record the end of such a run, so readers supply it. */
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
  readonly #revisions: Revisions;

  constructor(server: Server, taskQueue: string, revisions: Revisions) {
    this.#server = server;
    this.#taskQueue = taskQueue;
    this.#revisions = revisions;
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
    return this.#revisions.get(mark) ?? (await this.#read(workflowId, execution, revision))?.doc;
  }

  /** Whether this revision is the one that was committed under its number. Undefined while none is. */
  async holds(workflowId: string, { execution, revision, mark }: Address): Promise<boolean | undefined> {
    for await (const event of this.#backwards(workflowId, execution)) {
      const commit = commitIn(event);
      if (commit && commit.revision <= revision)
        return commit.revision < revision ? undefined : commit.mark === mark;
    }
    return false;
  }

  /** Goes back only as far as a revision that is in memory. */
  async #read(workflowId: string, execution: string, revision: number): Promise<Cursor | undefined> {
    const commits: Commit[] = [];
    let last: Commit | undefined;
    let doc: Document | undefined;
    let cut = false;
    for await (const event of this.#backwards(workflowId, execution)) {
      cut ||= revision === Infinity && terminates(event);
      const commit = commitIn(event);
      if (!commit || commit.revision > revision) continue;
      last ??= commit;
      doc = this.#revisions.get(commit.mark);
      if (doc) break;
      commits.push(commit);
    }
    if (!last) return undefined;
    doc = this.#revisions.put(last, patched(doc, commits.map(({ patch }) => patch).reverse()));
    const cursor = { execution, revision: last.revision, mark: last.mark, doc };
    return cut ? terminated(cursor) : cursor;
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
      const commit = first && commitIn(first);
      if (!commit) return;
      yield { execution, commit };
      execution = first.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    }
  }

  /** The argument of a workflow's current execution. */
  async argument<Value>(workflowId: string): Promise<Value | undefined> {
    return decode((await this.#firstEvent(workflowId))?.workflowExecutionStartedEventAttributes?.input);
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

  /** The latest revision at the start of an execution that loses no entry above `after`. */
  async seek(workflowId: string, latest: Cursor, after: number): Promise<Cursor> {
    const { run, log } = latest.doc;
    if (run.seq - log.length <= after) return latest;
    let found: { execution: string; commit: Commit } | undefined;
    for await (found of this.executions(workflowId, latest.execution)) if (found.commit.since <= after) break;
    if (!found) throw runNotFound(run.id);
    const { revision, mark, patch } = found.commit;
    return { execution: found.execution, revision, mark, doc: patched(undefined, [patch]) };
  }

  /** Every revision after `from`. With `live` it waits for more, until the workflow closes or that aborts. */
  async *after(workflowId: string, from: Cursor, live?: AbortSignal): AsyncGenerator<Cursor> {
    let cursor = from;
    for (let execution: string | undefined = from.execution; execution && !cursor.terminated;) {
      const current: string = execution;
      execution = undefined;
      for await (const event of this.#forwards(workflowId, current, live)) {
        execution = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
        if (terminates(event)) yield (cursor = terminated(cursor));
        const commit = commitIn(event);
        if (!commit || commit.revision <= cursor.revision) continue;
        const { revision, mark, patch } = commit;
        if (revision !== cursor.revision + 1) {
          throw new KeelsonError(
            'run_corrupt',
            `The history of run ${cursor.doc.run.id} lacks revision ${cursor.revision + 1}.`,
          );
        }
        const doc = this.#revisions.get(mark) ?? patched(cursor.doc, [patch]);
        yield (cursor = { execution: current, revision, mark, doc });
      }
    }
  }

  async *#forwards(workflowId: string, runId: string, live?: AbortSignal): AsyncGenerator<Event> {
    let nextPageToken: Uint8Array | undefined;
    do {
      live?.throwIfAborted();
      const request = { execution: { workflowId, runId }, nextPageToken, waitNewEvent: live !== undefined };
      const page = await this.#server.call((client) => {
        const { namespace } = client.options;
        const read = (): ReturnType<typeof client.workflowService.getWorkflowExecutionHistory> =>
          client.workflowService.getWorkflowExecutionHistory({
            ...request,
            namespace,
            maximumPageSize: PAGE,
          });
        // The SDK never removes its listener, so each call gets a signal of its own.
        return live ? client.withAbortSignal(AbortSignal.any([live]), read) : read();
      }, LONG_POLL_MS);
      yield* page.history?.events ?? [];
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  }
}
