import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { Catalog } from '../catalog.ts';
import { BaseHost } from '../host.ts';
import type { WithDefaults } from '../options.ts';
import type { Subscription } from '../subscription.ts';
import { RevisionCache } from './document.ts';
import { History } from './history.ts';
import { type Target, targetOf } from './ids.ts';
import type { Settings, TemporalOptions } from './options.ts';
import type { Server } from './server.ts';

/** Adds the connection, the revision cache and the lifecycle of a Temporal engine. */
export class Host extends BaseHost<TemporalOptions> {
  readonly settings: Settings;
  readonly mode: Settings['mode'];
  readonly server: Server;
  readonly history: History;
  readonly cache = new RevisionCache();
  /** Subscribers to streamed model text, by run id. */
  readonly subscriptions = new Map<string, Set<Subscription>>();
  /** Aborted when the engine stops accepting work. */
  readonly closing = new AbortController();
  /** Aborted when the grace for effects and hooks is over. */
  readonly graceOver = new AbortController();
  /** Aborted when the engine stops using Temporal. */
  readonly stopped = new AbortController();

  constructor(options: WithDefaults<TemporalOptions>, settings: Settings, catalog: Catalog, server: Server) {
    super(options, catalog);
    this.settings = settings;
    this.mode = settings.mode;
    this.server = server;
    this.history = new History(server, settings, this.cache);
    setMaxListeners(0, this.closing.signal, this.graceOver.signal, this.stopped.signal);
  }

  protected get isStopped(): boolean {
    return this.stopped.signal.aborted;
  }

  target(id: string): Target {
    return targetOf(this.settings.taskQueue, id);
  }

  /** Resolves after `ms`, or sooner once the engine is closing. */
  sleep(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.closing.signal }).catch(() => {});
  }

  /** Runs work that no caller awaits. Logs a failure, and returns whether it succeeded. */
  async background(what: string, work: () => Promise<unknown>): Promise<boolean> {
    try {
      await work();
      this.reported.delete(what);
      return true;
    } catch (error) {
      this.report(what, error);
      return false;
    }
  }
}
