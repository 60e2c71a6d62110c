import { parseKeys } from './core/cipher.ts';
import { systemClock } from './core/clock.ts';
import type { Engine } from './core/engine.ts';
import { jsonLogger } from './core/logger.ts';
import type { NeededDeps } from './core/step.ts';
import { LocalEngine } from './engine/local/engine.ts';
import type { Internals, LocalOptions } from './engine/local/host.ts';
import type { CommonOptions, WithDefaults } from './engine/options.ts';
import { anthropic } from './model/anthropic/index.ts';
import { PRICES } from './model/prices.ts';

/** What `createEngine` takes. An engine that runs no steps needs no `deps`. */
export type EngineOptions = LocalOptions & ({ readonly worker: 'none' } | NeededDeps);

/**
 * Opens the store and starts working on its runs. Call `close` to stop.
 *
 * @example
 * ```ts
 * import { createEngine, sqlite, type Workflow } from 'keelson';
 *
 * declare const refund: Workflow;
 *
 * const engine = await createEngine({ workflows: [refund], store: sqlite('runs.db') });
 * const { id } = await engine.start('refund', { email: 'Please refund order 1042.' }, { key: 'T-17' });
 * const { status, outcome, waitingFor } = await engine.wait(id);
 * console.log(status, outcome, waitingFor);
 * await engine.close();
 * ```
 */
export function createEngine(options: EngineOptions): Promise<Engine> {
  return createLocalEngine(options);
}

/** As `createEngine`, with what tests and simulations need: `kill`, `idle` and chosen ids. */
export async function createLocalEngine(options: LocalOptions, internals?: Internals): Promise<LocalEngine> {
  return LocalEngine.open(withDefaults(options), internals);
}

export function withDefaults<Options extends CommonOptions>(options: Options): WithDefaults<Options> {
  return {
    ...options,
    model: options.model ?? anthropic(),
    prices: { ...PRICES, ...options.prices },
    encryption: options.encryption ?? parseKeys(process.env.KEELSON_KEYS),
    clock: options.clock ?? systemClock,
    logger: options.logger ?? jsonLogger('warn'),
  };
}
