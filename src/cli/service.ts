import { once } from 'node:events';
import type { ServeOptions } from '../../server/serve.ts';
import { parseTokens } from '../../server/tokens.ts';
import type { Engine } from '../core/engine.ts';
import { jsonLogger, type Logger } from '../core/logger.ts';
import { loadConfig } from './load/config.ts';
import { loadWorkflows } from './load/workflows.ts';
import { missingKey } from './model-key.ts';
import { openEngine } from './open-engine.ts';
import { lineLogger } from './print/logger.ts';
import type { Terminal } from './terminal.ts';

/* What `serve`, `dev`, `worker` and `mcp` share. */

export type WorkerOptions = { readonly db: string; readonly offline?: boolean; readonly grace?: number };

export type ServerOptions = WorkerOptions & {
  readonly port?: number;
  readonly host?: string;
  readonly allowHost?: readonly string[];
  readonly allowOrigin?: readonly string[];
};

/** An engine that works on every run of the workflows at `path`, and the logger that it reports to. */
export async function openWorker(
  terminal: Terminal,
  path: string,
  options: WorkerOptions,
): Promise<{ engine: Engine; logger: Logger }> {
  const workflows = (await loadWorkflows(path)).map(({ workflow }) => workflow);
  const given = await loadConfig();
  const logger = given.logger ?? (terminal.live ? lineLogger(terminal, 'info') : jsonLogger());
  terminal.host.stayUp?.(logger);
  const config = { ...given, logger, offline: options.offline ?? given.offline };

  const needy = config.offline ? [] : workflows.filter((workflow) => missingKey(workflow, config));
  const missing = needy[0] && missingKey(needy[0], config);
  if (missing && needy.length === workflows.length) throw missing;
  if (missing) logger.warn({ code: missing.code, workflows: needy.map(({ name }) => name) }, missing.message);
  return { engine: await openEngine({ db: options.db, worker: 'all', workflows, config }), logger };
}

export function listenOptions(options: ServerOptions): Omit<ServeOptions, 'engine'> {
  const { port, host, allowHost: allowedHosts, allowOrigin: allowedOrigins } = options;
  return { port, host, allowedHosts, allowedOrigins, tokens: parseTokens(process.env.KEELSON_TOKENS) };
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  // A signal handler does not keep the process alive, and an idle engine need not.
  const alive = setInterval(() => {}, 3_600_000);
  await once(signal, 'abort');
  clearInterval(alive);
}
