import { KeelsonError, messageOf } from '../core/errors.ts';
import { routeOf } from '../core/providers.ts';
import type { Task } from '../kernel/state.ts';
import type { Catalog } from './catalog.ts';
import { detached } from './detached.ts';
import { Models } from './models/index.ts';
import type { CommonOptions, WithDefaults } from './options.ts';
import { Telemetry } from './telemetry.ts';

/** What the parts of one engine share. Each engine extends it with its own storage and lifecycle. */
export abstract class BaseHost<Options extends CommonOptions> {
  readonly options: WithDefaults<Options>;
  readonly catalog: Catalog;
  readonly models: Models;
  readonly telemetry = new Telemetry();
  /** The last error logged under each message. Work that succeeds clears its entry. */
  protected readonly reported = new Map<string, string>();
  protected abstract readonly isStopped: boolean;

  constructor(options: WithDefaults<Options>, catalog: Catalog) {
    this.options = options;
    this.catalog = catalog;
    this.models = new Models(options, (what, error) => this.report(what, error));
  }

  now(): number {
    return this.options.clock.now();
  }

  /** The error that keeps this process from running a task that another could, such as a missing API key. */
  blocker({ command, batch }: Task): unknown {
    try {
      if (command.type !== 'model') return undefined;
      const { client } = routeOf(this.options, command.request.model);
      client.ready?.();
      if (!batch || client.batches) return undefined;
      const message = `A call is for a batch, and the client for "${command.request.model}" here has no batches.`;
      return new KeelsonError('invalid_config', message);
    } catch (error) {
      return error;
    }
  }

  /** Logs a failure under `what`. Repeats of the same error are suppressed. */
  report(what: string, error: unknown, fields: Readonly<Record<string, unknown>> = {}): void {
    const message = messageOf(error);
    if (this.isStopped || this.reported.get(what) === message) return;
    this.reported.set(what, message);
    this.options.logger.error({ ...fields, error: message }, what);
  }

  /** Runs a chart's custom actions, after their commit. A failure is only logged. */
  runActions(runId: string, actions: readonly (() => unknown)[]): void {
    for (const action of actions) {
      new Promise((resolve) => resolve(detached(action))).catch((error: unknown) => {
        this.options.logger.error({ runId, error: messageOf(error) }, 'An action of the chart failed');
      });
    }
  }
}
