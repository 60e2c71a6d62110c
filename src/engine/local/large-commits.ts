import { BatchSender, bytesOf, type Outgoing } from './batch.ts';
import { sizeOf } from './document.ts';
import type { Host } from './host.ts';
import type { RevisionBuilder } from './revision-builder.ts';

/** However long a stage took, the next waits no longer than this. */
const MAX_PAUSE_MS = 250;
/** A batch is sent once it has reached this size. */
const STAGE_BYTES = 1_000_000;

/**
 * Keeps large runs from holding up small ones. Their commits leave the flush, and are made in stages: a batch is
 * encoded, and then sent. After each stage small runs, if any are at work, get as much time as it took.
 */
export class LargeCommits<Update> {
  readonly #host: Host;
  readonly #encode: (updates: Update[]) => Iterator<Outgoing>;
  #waiting: Update[] = [];
  #stages: AsyncGenerator<void> | undefined;
  #pausedUntil = 0;

  /** `encode` takes each update out of the list as it comes to it. */
  constructor(host: Host, encode: (updates: Update[]) => Iterator<Outgoing>) {
    this.#host = host;
    this.#encode = encode;
  }

  get isEmpty(): boolean {
    return this.#stages === undefined && this.#waiting.length === 0;
  }

  /** Any revision of a large run may need a checkpoint. */
  takes(builder: RevisionBuilder): boolean {
    return (
      (builder.base !== undefined && sizeOf(builder.base) >= this.#host.largeBytes) || builder.logsLargeValue
    );
  }

  /** `began` is when their inputs began to be applied, by `Host.elapsed`. That work counts as a stage. */
  add(updates: readonly Update[], began: number): void {
    if (updates.length === 0) return;
    // Only the first of a line waits for this, or a stream of them would put off every stage.
    if (this.isEmpty) this.#pauseAfter(began);
    this.#waiting = this.#waiting.concat(updates);
  }

  /** Does the next stage, unless it is small runs' turn. Once the host has stopped it does all, to answer their callers. */
  async proceed(smallRunsAtWork: boolean): Promise<void> {
    const host = this.#host;
    const began = host.elapsed();
    // A clock that was set back must not lengthen the pause.
    const isPaused = began < this.#pausedUntil && this.#pausedUntil - began <= MAX_PAUSE_MS;
    try {
      if (smallRunsAtWork && isPaused) return;
      this.#pausedUntil = 0;
      await this.#nextStage().finally(() => this.#pauseAfter(began));
    } finally {
      while (host.phase === 'stopped' && !this.isEmpty) await this.#nextStage().catch(() => {});
    }
  }

  async #nextStage(): Promise<void> {
    const stages = this.#stages ?? this.#commit(this.#waiting.splice(0));
    let isOver = true;
    try {
      isOver = (await stages.next()).done === true;
    } finally {
      this.#stages = isOver ? undefined : stages;
    }
  }

  async *#commit(updates: Update[]): AsyncGenerator<void> {
    const sender = new BatchSender(this.#host);
    const outgoing = this.#encode(updates);
    for (;;) {
      const batch = nextBatch(outgoing);
      // A launch is sent at once, because its step's timeout runs from its encoding.
      if (batch.length > 0 && !batch.some(({ launches }) => launches)) yield;
      if (batch.length > 0) await sender.send(batch);
      if (updates.length === 0) break;
      yield;
    }
    sender.throwIfFailed();
  }

  #pauseAfter(began: number): void {
    const now = this.#host.elapsed();
    const left = Math.max(this.#pausedUntil - now, 0);
    this.#pausedUntil = now + Math.min(left + now - began, MAX_PAUSE_MS);
  }
}

function nextBatch(outgoing: Iterator<Outgoing>): Outgoing[] {
  const batch: Outgoing[] = [];
  for (let bytes = 0; bytes < STAGE_BYTES;) {
    const next = outgoing.next();
    if (next.done) break;
    batch.push(next.value);
    bytes += bytesOf(next.value.commit);
  }
  return batch;
}
