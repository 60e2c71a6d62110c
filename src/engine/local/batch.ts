import { jsonBytes } from '../../core/size.ts';
import type { Commit } from '../../core/store.ts';
import type { Host } from './host.ts';

/** A batch is closed before it passes this size. A larger commit goes alone. */
export const BATCH_BYTES = 8_000_000;
/** Enough to find a few bad commits among thousands. More than that, or slow failures, mean an outage. */
const MAX_FAILURES = 64;
const MAX_FAILING_MS = 2000;

type Failed = { readonly error: unknown };

/** Whether a commit was applied or lost a race. After an error, it may or may not have been applied. */
export type CommitOutcome = boolean | Failed;

export function bytesOf({ patch, checkpoint = '', opened }: Commit): number {
  return patch.length + checkpoint.length + (opened.length > 0 ? jsonBytes(opened, BATCH_BYTES) : 0);
}

export type Outgoing = {
  readonly commit: Commit;
  /** It records the launch of a task, whose timeout is running from then on. */
  readonly launches: boolean;
  readonly done: (outcome: CommitOutcome) => void;
};

/**
 * Sends the batches of one flush. One that fails is sent again in halves, so that a commit which the store cannot take
 * does not fail the others. A repeat is safe, because a commit applies only on top of the revision before it.
 */
export class BatchSender {
  readonly #host: Host;
  #failure: Failed | undefined;
  #failures = 0;
  #failingMs = 0;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Takes commits only as it needs them, so the patches of one batch are in memory at a time. Throws the last failure. */
  async sendAll(all: Iterable<Outgoing>): Promise<void> {
    let batch: Outgoing[] = [];
    let bytes = 0;
    for (const outgoing of all) {
      const size = bytesOf(outgoing.commit);
      if (batch.length > 0 && bytes + size > BATCH_BYTES) {
        await this.send(batch);
        [batch, bytes] = [[], 0];
        // SQLite commits without yielding, and the lease must be renewed meanwhile.
        await new Promise((resolve) => setImmediate(resolve));
      }
      batch.push(outgoing);
      bytes += size;
    }
    if (batch.length > 0) await this.send(batch);
    this.throwIfFailed();
  }

  throwIfFailed(): void {
    if (this.#failure) throw this.#failure.error;
  }

  async send(batch: readonly Outgoing[]): Promise<void> {
    const outcomes = await this.#commit(batch.map(({ commit }) => commit));
    for (const [index, { done }] of batch.entries()) done(outcomes[index] ?? false);
  }

  async #commit(commits: readonly Commit[], earlier?: Failed): Promise<readonly CommitOutcome[]> {
    const host = this.#host;
    const failure = this.#failure;
    if (failure && (this.#failures >= MAX_FAILURES || this.#failingMs > MAX_FAILING_MS))
      return commits.map(() => failure);
    if (host.phase === 'stopped') return commits.map(() => false);
    const began = host.now();
    try {
      const applied = await host.store.commit(commits);
      // A repeat may have lost its race to the attempt that seemed to fail.
      return earlier ? applied.map((won) => won || earlier) : applied;
    } catch (error) {
      const failed = (this.#failure = { error });
      this.#failures++;
      this.#failingMs += host.now() - began;
      if (commits.length === 1) return [failed];
      const half = commits.length >> 1;
      return [
        ...(await this.#commit(commits.slice(0, half), failed)),
        ...(await this.#commit(commits.slice(half), failed)),
      ];
    }
  }
}
