import type { NeededDeps } from './core/step.ts';
import type { EngineOptions } from './create-engine.ts';

/** What `keelson.config.ts` exports: the options of `createEngine` that the command line has no flag for. */
export type Config = Omit<EngineOptions, 'workflows' | 'store' | 'worker'> & NeededDeps;

/**
 * Gives `keelson.config.ts` its types: `export default defineConfig({ deps })`.
 *
 * @example
 * ```ts
 * import { defineConfig } from 'keelson';
 *
 * export default defineConfig({
 *   deps: { outbox: 'out' },
 *   patience: '30m',
 *   spend: [{ usd: 50, per: 'day' }],
 * });
 * ```
 */
export function defineConfig(config: Config): Config {
  return config;
}
