import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, PoolClient } from 'pg';
import { field } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';

const RETRY_MS = 100;
const REGROW_MS = 10_000;

/** The server, a role or a database is at its limit of connections, or PgBouncer is. */
function isAtLimit(error: unknown): boolean {
  return field(error, 'code') === '53300' || messageOf(error).includes('no more connections allowed');
}

/** Lends a pool's connections. Where the server allows fewer than the pool's size, callers queue for those it has. */
export class Connections {
  readonly #pool: Pool;
  readonly #size: number;
  readonly #timeout: number;
  readonly #onNone: () => void;
  readonly #open = new Set<PoolClient>();
  #regrow: NodeJS.Timeout | undefined;

  /** `onNone` is called when the server will not give even one. */
  constructor(pool: Pool, timeout: number, onNone: () => void) {
    this.#pool = pool;
    this.#size = pool.options.max;
    this.#timeout = timeout;
    this.#onNone = onNone;
    pool.on('connect', (client) => this.#open.add(client));
    pool.on('remove', (client) => this.#open.delete(client));
  }

  /** A connection whose work failed is closed, which also rolls back its transaction. */
  async use<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    const client = await this.#acquire();
    let failed = true;
    try {
      const result = await work(client);
      failed = false;
      return result;
    } finally {
      client.release(failed);
    }
  }

  /** Nothing has been sent yet, so trying again is safe. */
  async #acquire(): Promise<PoolClient> {
    for (const deadline = performance.now() + this.#timeout; ;) {
      try {
        return await this.#pool.connect();
      } catch (error) {
        if (!isAtLimit(error) || performance.now() >= deadline) throw error;
        this.#shrink();
        if (this.#open.size > 0) continue;
        await sleep(RETRY_MS);
        if (this.#open.size === 0) this.#onNone();
      }
    }
  }

  /** The limit may be shared with other programs, so the pool tries its full size again later. */
  #shrink(): void {
    const { options } = this.#pool;
    options.max = Math.max(1, this.#open.size);
    clearTimeout(this.#regrow);
    this.#regrow = setTimeout(() => (options.max = this.#size), REGROW_MS).unref();
  }

  end(): Promise<void> {
    clearTimeout(this.#regrow);
    return this.#pool.end();
  }
}
