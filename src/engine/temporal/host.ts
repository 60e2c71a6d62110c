import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import type { Catalog } from '../catalog.ts';
import type { Filled } from '../options.ts';
import { Telemetry } from '../telemetry.ts';
import type { Subscription } from '../waiting.ts';
import { History } from './history.ts';
import { type Target, targetOf } from './ids.ts';
import type { Settings, TemporalOptions } from './options.ts';
import { Revisions } from './revisions.ts';
import type { Server } from './server.ts';

/** What the parts of one engine share. */
export class Host {
  readonly options: Filled<TemporalOptions>;
  readonly settings: Settings;
  readonly mode: Settings['mode'];
  readonly catalog: Catalog;
  readonly server: Server;
  readonly history: History;
  readonly revisions = new Revisions();
  readonly telemetry = new Telemetry();
  /** Who wants the text of each run's model calls. */
  readonly listeners = new Map<string, Set<Subscription>>();
  /** Aborted when the engine takes no new work. */
  readonly closing = new AbortController();
  /** Aborted when the grace for effects and hooks is over. */
  readonly overdue = new AbortController();
  /** Aborted when it touches Temporal no more. */
  readonly stopped = new AbortController();
  readonly #reported = new Map<string, string>();

  constructor(options: Filled<TemporalOptions>, settings: Settings, catalog: Catalog, server: Server) {
    this.options = options;
    this.settings = settings;
    this.mode = settings.mode;
    this.catalog = catalog;
    this.server = server;
    this.history = new History(server, settings.taskQueue, this.revisions);
    setMaxListeners(0, this.closing.signal, this.overdue.signal, this.stopped.signal);
  }

  now(): number {
    return this.options.clock.now();
  }

  target(id: string): Target {
    return targetOf(this.settings.taskQueue, id);
  }

  /** Resolves after `ms`, or sooner once the engine is closing. */
  pause(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.closing.signal }).catch(() => {});
  }

  /** Does work that nobody waits for, and says whether it succeeded. A failure is reported. */
  async chore(what: string, work: () => Promise<unknown>): Promise<boolean> {
    try {
      await work();
      this.#reported.delete(what);
      return true;
    } catch (error) {
      this.report(what, error);
      return false;
    }
  }

  /** Logs a failure under `what`, once while it stays the same. */
  report(what: string, error: unknown, fields: Readonly<Record<string, unknown>> = {}): void {
    const message = messageOf(error);
    if (this.stopped.signal.aborted || this.#reported.get(what) === message) return;
    this.#reported.set(what, message);
    this.options.logger.error({ ...fields, error: message }, what);
  }

  act(runId: string, actions: readonly (() => unknown)[]): void {
    for (const action of actions) {
      new Promise((resolve) => resolve(action())).catch((error: unknown) => {
        this.options.logger.error({ runId, error: messageOf(error) }, 'An action of the chart failed');
      });
    }
  }
}
