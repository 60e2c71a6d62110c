import { randomUUID } from 'node:crypto';
import type { Engine, SigningKeys } from '../src/core/engine.ts';
import { type ErrorCode, isKeelsonError, KeelsonError } from '../src/core/errors.ts';
import { jsonLogger, type Logger } from '../src/core/logger.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { createGuard, type Guard, type GuardOptions } from './guard.ts';
import { LIMITS } from './limits.ts';
import { HttpError, overLimit, redact } from './problem.ts';
import { type RouteEngine, withinTenant } from './tenant.ts';
import type { Caller } from './tokens.ts';

export type ServiceOptions = GuardOptions & {
  /** Gets a line for each request, and the cause of each failure. By default only failures are printed. */
  readonly logger?: Logger;
};

export type ServerStatus = {
  /** Changes whenever workflows are loaded. */
  readonly load: string;
  /** Why the latest save did not load. The workflows from before it are still served. */
  readonly loadError: {
    readonly code: ErrorCode;
    readonly message: string;
    /** The saved workflows that an engine refuses, with the hashes of their charts. */
    readonly refused?: readonly { readonly workflow: string; readonly chart: string }[];
  } | null;
  readonly offline: boolean;
};

/** A request that stays open. Its signal aborts when the client leaves or the server wants it back. */
export type Hold = { readonly signal: AbortSignal; release(): void };

/** One request, over HTTP or MCP. Its signal aborts when the client leaves. */
export type Call = { readonly service: Service; readonly caller: Caller; readonly signal: AbortSignal };

/** What the routes share: the engine of the moment, the guard, and the requests that are held open. */
export class Service {
  readonly guard: Guard;
  readonly logger: Logger;
  #engine: Engine | undefined;
  #status: ServerStatus = { load: randomUUID(), loadError: null, offline: false };
  #refused: readonly Workflow[] = [];
  #draining = false;
  readonly #held = new Set<AbortController>();
  readonly #listeners = new Set<() => void>();

  constructor(engine: Engine | Error, options: ServiceOptions) {
    this.guard = createGuard(options);
    this.logger = options.logger ?? jsonLogger('warn');
    this.swap(engine);
  }

  /** Routes have no other way to the engine, so none can forget the caller's tenant. */
  engineFor({ tenant }: Caller): RouteEngine {
    return tenant === undefined ? this.#loaded : withinTenant(this.#loaded, tenant);
  }

  health(): Promise<void> {
    return this.#loaded.health();
  }

  async signingKeys(): Promise<SigningKeys> {
    const keys = await this.#loaded.signingKeys?.();
    if (keys) return keys;
    throw new HttpError(
      501,
      'invalid_config',
      "This engine has no key to sign watchers' tokens with. On Temporal, set KEELSON_KEYS or the option encryption.",
    );
  }

  get #loaded(): Engine {
    if (this.#engine) return this.#engine;
    throw new KeelsonError('load_failed', 'No workflows have loaded. GET /v1/status says why.');
  }

  get status(): ServerStatus {
    return this.#status;
  }

  /** Workflows of the latest save that can be drawn, and not run. */
  get refused(): readonly Workflow[] {
    return this.#refused;
  }

  get draining(): boolean {
    return this.#draining;
  }

  swap(next: Engine | Error, refused: readonly Workflow[] = []): void {
    this.#refused = refused;
    if (next instanceof Error) {
      const code = isKeelsonError(next) ? next.code : 'load_failed';
      const named = refused.map(({ name, chart }) => ({ workflow: name, chart: chart.hash }));
      const loadError = { code, message: redact(next.message), ...(named.length > 0 && { refused: named }) };
      this.#status = { ...this.#status, loadError };
    } else {
      this.#engine = next;
      this.#status = { load: randomUUID(), loadError: null, offline: next.offline };
    }
    for (const listener of this.#listeners) listener();
  }

  /** Calls `listener` after each swap, until the function it returns is called. */
  onSwap(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Ends the held requests, and any that come later. */
  drain(): void {
    this.#draining = true;
    for (const controller of this.#held) controller.abort();
  }

  hold(client: AbortSignal): Hold {
    if (this.#held.size >= LIMITS.heldRequests) {
      const message = `The server is at its limit of ${LIMITS.heldRequests} open streams and waits. Try again soon.`;
      throw overLimit(429, 'heldRequests', message);
    }
    const controller = new AbortController();
    const release = (): void => {
      controller.abort();
      client.removeEventListener('abort', release);
      this.#held.delete(controller);
    };
    this.#held.add(controller);
    client.addEventListener('abort', release);
    if (client.aborted || this.#draining) release();
    return { signal: controller.signal, release };
  }

  /** As `hold`, for a request that reads from the engine: a new engine ends it too. */
  holdEngine(client: AbortSignal): Hold {
    const engine = this.#engine;
    const hold = this.hold(client);
    if (hold.signal.aborted) return hold;
    const stop = this.onSwap(() => this.#engine !== engine && hold.release());
    hold.signal.addEventListener('abort', stop);
    return hold;
  }
}
