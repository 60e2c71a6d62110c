import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { Engine } from '../src/core/engine.ts';
import { KeelsonError, messageOf } from '../src/core/errors.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { buildApp } from './app.ts';
import { isLoopback } from './guard.ts';
import { toProblem } from './problem.ts';
import { Service, type ServiceOptions } from './service.ts';
import { BUILT_STUDIO } from './studio-files.ts';

export type ServeOptions = ServiceOptions & {
  /** With an error, the server starts without workflows and shows it until `swap` brings an engine. */
  readonly engine: Engine | Error;
  /** Default 4100. With 0 the system picks one. */
  readonly port?: number;
  /** Default 127.0.0.1. Any but a loopback address needs `tokens`. */
  readonly host?: string;
};

export type Serving = {
  readonly url: string;
  /**
   * Serves another engine from now on, or reports a load error and goes on with the last. Closes neither.
   * `refused` are the workflows that caused the error, for the studio to draw.
   */
  swap(next: Engine | Error, refused?: readonly Workflow[]): void;
  /** Stops listening, ends streams and waits, and lets other requests finish. Close the engine after it. */
  close(): Promise<void>;
};

// Above the 60 s after which common load balancers drop an idle connection, so that they close it first.
const KEEP_ALIVE_MS = 65_000;
// What a request in flight gets to finish. Only a client that has stopped reading or sending needs it all.
const DRAIN_MS = 3000;
const SWEEP_MS = 10;

/** Serves the API and the studio on a port. */
export async function serve({
  engine,
  port = 4100,
  host = '127.0.0.1',
  ...options
}: ServeOptions): Promise<Serving> {
  const service = new Service(engine, options);
  if (service.guard.open && !isLoopback(host)) {
    throw new KeelsonError(
      'invalid_config',
      `On "${host}", anyone who can reach this machine could start runs and approve them. ` +
        'Set KEELSON_TOKENS to name:read+run+approve:<secret>, or serve on 127.0.0.1.',
    );
  }
  const app = buildApp(service, BUILT_STUDIO);
  const server = createServer(
    { keepAliveTimeout: KEEP_ALIVE_MS },
    getRequestListener(app.fetch, { errorHandler: () => unreadable(service) }),
  );
  const address = await listen(server, port, host.replace(/^\[(.*)\]$/, '$1'));
  server.on('error', (error) => service.logger.error({ error: error.message }, 'A connection failed'));
  let closed: Promise<void> | undefined;
  return {
    url: urlOf(address),
    swap: (next, refused) => service.swap(next, refused),
    close: () => (closed ??= drain(server, service)),
  };
}

async function listen(server: Server, port: number, host: string): Promise<AddressInfo> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const reasons: Record<string, string> = {
      EADDRINUSE: 'the port is in use. Stop what uses it, or choose another with --port.',
      EACCES: 'this user may not use that port. Choose one above 1023 with --port.',
      EADDRNOTAVAIL: 'this machine has no such address. Choose another with --host.',
      ERR_SOCKET_BAD_PORT: 'a port is a whole number from 0 to 65535.',
    };
    const reason = reasons[String(Reflect.get(Object(error), 'code'))] ?? messageOf(error);
    throw new KeelsonError('invalid_config', `Cannot listen on ${host}:${port}: ${reason}`, { cause: error });
  }
  // Only a server on a pipe has a string for an address.
  return server.address() as AddressInfo;
}

function urlOf({ address, port }: AddressInfo): string {
  if (address === '0.0.0.0' || address === '::') return `http://localhost:${port}`;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${port}`;
}

/** The reply to a request that never reached the app. */
function unreadable({ logger }: Service): Response {
  const error = new KeelsonError('invalid_request', "The request's URL or Host header is not valid.");
  const headers = { 'Content-Type': 'application/problem+json' };
  return new Response(JSON.stringify(toProblem(error, logger)), { status: 400, headers });
}

async function drain(server: Server, service: Service): Promise<void> {
  const closed = once(server.close(), 'close');
  service.drain();
  // Node closes the connections that are idle now, but not those that fall idle later.
  const sweep = setInterval(() => server.closeIdleConnections(), SWEEP_MS);
  const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  await closed;
  clearInterval(sweep);
  clearTimeout(deadline);
}
