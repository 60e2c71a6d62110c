import type { Clock } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { type ModelBatches, type ModelRequest, NO_TOKENS } from '../../core/model.ts';
import { jsonBytes } from '../../core/size.ts';
import type { Reported } from '../../kernel/input.ts';
import type { Task } from '../../kernel/state.ts';
import { Pool } from './pool.ts';

/*
 * The API has no idempotency key, and does not show a batch's calls before it has ended. So a call whose submission
 * was cut off is not sent again until every batch that was made around its launch has ended without it.
 */

const SUBMITTING = { ms: 5000, items: 2000, bytes: 32e6 };
const COLLECTING = { ms: 2000, items: Infinity, bytes: Infinity };

const MINUTE = 60_000;
/** A worker that has stalled for longer than this may have lost the run, and must not submit its call. */
const SUBMIT_WITHIN = 2 * MINUTE;
const UPLOAD_WITHIN = 3 * MINUTE;
/** How far the provider's clock may differ from ours. */
const SKEW = 5 * MINUTE;
const SURE_AFTER = SUBMIT_WITHIN + UPLOAD_WITHIN + SKEW;
/** A batch ends within a day. Until then, one that cannot be found may be hidden by a gateway or a wrong key. */
const GONE_AFTER = 25 * 60 * MINUTE;

const WAITING = { type: 'batched' } as const;

type Call = {
  readonly id: string;
  readonly request: ModelRequest;
  readonly task: Task;
  readonly signal: AbortSignal;
};
type Waiter = Call & { readonly resolve: (result: Reported) => void };
type Pools = { readonly submitting: Pool<Waiter>; readonly collecting: Pool<Waiter> };

/** Pools the calls of all runs into a provider's batches, and fetches their results. It keeps nothing between polls. */
export class Batches {
  readonly #clock: Clock;
  readonly #report: (what: string, error: unknown) => void;
  readonly #pools = new Map<ModelBatches, Pools>();
  #closing = false;

  constructor(clock: Clock, report: (what: string, error: unknown) => void) {
    this.#clock = clock;
    this.#report = report;
  }

  /** Submits a call, or looks for the result of one that may have been submitted. Never rejects. */
  advance(client: ModelBatches | undefined, call: Call): Promise<Reported> {
    if (!client) return Promise.resolve(WAITING);
    const { submitting, collecting } = memoize(this.#pools, client, () => ({
      submitting: new Pool<Waiter>(this.#clock, SUBMITTING, (all, signal) =>
        this.#submit(client, all, signal),
      ),
      collecting: new Pool<Waiter>(this.#clock, COLLECTING, (all, signal) =>
        this.#collect(client, all, signal),
      ),
    }));
    return new Promise((resolve) => {
      if (call.signal.aborted) return resolve(WAITING);
      call.signal.addEventListener('abort', () => resolve(WAITING));
      // An id in a batch is short, and has only letters, digits, - and _.
      const waiter = { ...call, id: `keelson_${digest(call.id)}`, resolve };
      if (call.task.batch?.sent) return collecting.add(waiter);
      submitting.add(waiter, jsonBytes(call.request));
      if (this.#closing) submitting.flush();
    });
  }

  /** Submits what has been gathered at once. A call that a shutdown dropped would have to be searched for. */
  hurry(): void {
    this.#closing = true;
    for (const { submitting } of this.#pools.values()) submitting.flush();
  }

  async #submit(client: ModelBatches, waiters: readonly Waiter[], signal: AbortSignal): Promise<void> {
    const fresh = waiters.filter(({ task }) => this.#clock.now() - task.createdAt <= SUBMIT_WITHIN);
    const late = new AbortController();
    const cancel = this.#clock.after(UPLOAD_WITHIN, () => late.abort());
    try {
      if (fresh.length === 0) return;
      const calls = fresh.map(({ id, request }) => ({ id, request }));
      const result = await client.submit(calls, AbortSignal.any([signal, late.signal]));
      if (result.type !== 'submitted' && !result.tokens) throw new Error(result.message);
      for (const { resolve } of fresh)
        resolve(result.type === 'submitted' ? { ...WAITING, id: result.id } : result);
    } catch (error) {
      if (!signal.aborted) this.#report('A batch may or may not have been submitted', error);
    } finally {
      cancel();
      for (const { resolve } of waiters) resolve(WAITING);
    }
  }

  async #collect(client: ModelBatches, waiters: readonly Waiter[], signal: AbortSignal): Promise<void> {
    const byBatch = new Map<string | undefined, Waiter[]>();
    for (const waiter of waiters) memoize(byBatch, waiter.task.batch?.id, () => []).push(waiter);
    for (const [id, group] of byBatch) {
      try {
        if (id === undefined) await this.#search(client, group, signal);
        else await this.#fetch(client, id, group, signal);
      } catch (error) {
        if (!signal.aborted)
          this.#report('A batch could not be read, and will be asked for again', messageOf(error));
      }
      for (const { resolve } of group) resolve(WAITING);
    }
  }

  async #fetch(
    client: ModelBatches,
    id: string,
    waiters: readonly Waiter[],
    signal: AbortSignal,
  ): Promise<void> {
    const found = await readResults(client, id, waiters, signal);
    if (found === 'pending') return;
    const message = `The results of batch ${id} cannot be found.`;
    for (const { task, resolve } of waiters)
      if (this.#clock.now() - task.createdAt > GONE_AFTER) resolve({ type: 'unavailable', message });
    if (found === 'gone') throw new Error(message);
  }

  /** Looks for calls whose submission was cut off, in the batches that could hold them. */
  async #search(client: ModelBatches, waiters: readonly Waiter[], signal: AbortSignal): Promise<void> {
    const now = this.#clock.now();
    const earliest = waiters.reduce((least, { task }) => Math.min(least, task.createdAt), Infinity) - SKEW;
    const unsure = new Set(waiters.filter(({ task }) => now < task.createdAt + SURE_AFTER));
    for await (const { id, createdAt } of client.list(signal)) {
      if (createdAt < earliest) break;
      const near = waiters.filter(
        ({ task }) => createdAt >= task.createdAt - SKEW && createdAt <= task.createdAt + SURE_AFTER,
      );
      const found = near.length > 0 && (await readResults(client, id, near, signal));
      if (found === 'pending' || (found === 'gone' && now - createdAt <= GONE_AFTER))
        for (const each of near) unsure.add(each);
    }
    const message = 'Its submission was cut off, and it is in no batch.';
    for (const waiter of waiters)
      if (!unsure.has(waiter))
        waiter.resolve({ type: 'unavailable', message, retryAfter: 0, tokens: NO_TOKENS });
  }
}

/** Gives each waiter its result, if the batch has one. Only a first `resolve` counts. */
async function readResults(
  client: ModelBatches,
  batch: string,
  waiters: readonly Waiter[],
  signal: AbortSignal,
): Promise<'pending' | 'gone' | 'read'> {
  const results = await client.results(batch, signal);
  if (typeof results === 'string') return results;
  const left = new Map(waiters.map((waiter) => [waiter.id, waiter]));
  for await (const { id, result } of results) {
    left.get(id)?.resolve(result);
    if (left.delete(id) && left.size === 0) break;
  }
  return 'read';
}
