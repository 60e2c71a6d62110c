import type { Engine } from '../src/core/engine.ts';
import { KeelsonError } from '../src/core/errors.ts';
import { checkOptions } from '../src/core/options.ts';
import { type App, buildApp } from './app.ts';
import { Service, type ServiceOptions } from './service.ts';
import { BUILT_STUDIO } from './studio-files.ts';

export type { App } from './app.ts';
export type { Problem } from './problem.ts';
export type { Caller, Scope, Token } from './tokens.ts';

/** What `createApp` takes: who may call, and where requests are logged. */
export type AppOptions = ServiceOptions & {
  /** With false, the studio is not served, and `/` is left to your application. */
  readonly studio?: boolean;
};

const OPTIONS = {
  authenticate: true,
  tokens: true,
  allowedHosts: true,
  allowedOrigins: true,
  logger: true,
  studio: true,
} as const;

/**
 * The HTTP API and the studio as a Hono app, to serve or to mount under any prefix. Without
 * `authenticate` or `tokens` it answers only requests from its own machine.
 *
 * @example
 * ```ts
 * import { Hono } from 'hono';
 * import type { Engine } from 'keelson';
 * import { type Caller, createApp } from 'keelson/server';
 *
 * declare const engine: Engine;
 * declare const callerOf: (cookie: string | undefined) => Promise<Caller | undefined>;
 *
 * const flows = createApp(engine, { authenticate: (c) => callerOf(c.req.header('cookie')) });
 * export default new Hono().route('/flows', flows);
 * ```
 */
export function createApp(engine: Engine, options: AppOptions = {}): App {
  if (engine instanceof Promise) {
    throw new KeelsonError(
      'invalid_config',
      'createApp(): it was given a promise. Write `await createEngine(…)`.',
    );
  }
  checkOptions('createApp()', options, OPTIONS, 'invalid_config');
  return buildApp(new Service(engine, options), options.studio === false ? undefined : BUILT_STUDIO);
}
