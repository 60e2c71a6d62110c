import { setTimeout } from 'node:timers/promises';
import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { engineClosed } from '../requests.ts';
import type { Settings } from './options.ts';
import { ATTRIBUTES } from './protocol.ts';

/** The gRPC statuses that mean something here. */
export const STATUS = {
  invalid: 3,
  deadline: 4,
  notFound: 5,
  exists: 6,
  denied: 7,
  exhausted: 8,
  notReady: 9,
  unauthenticated: 16,
  /** Not a gRPC status. A server that is starting up reports this too, and it must not be read as a missing run. */
  noNamespace: -1,
} as const;

// With the SDK's backoff, these take about three seconds.
const ATTEMPTS = 6;
// A page of history is counted in events, so it can be as large as a whole history. gRPC takes 4 MB by default.
const CHANNEL = { 'grpc.max_receive_message_length': 128e6 };
export const CALL_MS = 30_000;

/** Temporal's numbers for the types of search attributes, and their names on its command line. */
const TYPES = { KEYWORD: [2, 'Keyword'], INT: [3, 'Int'], KEYWORD_LIST: [7, 'KeywordList'] } as const;

/** The gRPC status of an error, or of what caused it. */
export function statusOf(error: unknown): number | undefined {
  if (!(error instanceof Error)) return undefined;
  if (error.name === 'NamespaceNotFoundError') return STATUS.noNamespace;
  if (/^(5 NOT_FOUND: )?Namespace .*not found/i.test(error.message)) return STATUS.noNamespace;
  if (/^(Workflow|Schedule)NotFoundError$/.test(error.name)) return STATUS.notFound;
  if (/^(WorkflowExecutionAlreadyStartedError|ScheduleAlreadyRunning)$/.test(error.name))
    return STATUS.exists;
  return isGrpcServiceError(error) ? error.code : statusOf(error.cause);
}

/** The connection to Temporal. */
export class Server {
  readonly client: Client;
  readonly #settings: Settings;
  readonly #connection: Connection;
  readonly #calls = new Set<Promise<unknown>>();
  #closed = false;

  /** Throws unless the server answers and has the namespace. */
  static async connect(settings: Settings): Promise<Server> {
    const server = new Server(settings);
    try {
      await server.check();
      return server;
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  private constructor(settings: Settings) {
    const { address, tls, apiKey, namespace, codec } = settings;
    const retries = defaultGrpcRetryOptions({ maxAttempts: ATTEMPTS });
    const retry = makeGrpcRetryInterceptor({
      ...retries,
      retryableDecider: (attempt, status) => !this.#closed && retries.retryableDecider(attempt, status),
    });
    this.#connection = Connection.lazy({ address, tls, apiKey, interceptors: [retry], channelArgs: CHANNEL });
    this.client = new Client({
      connection: this.#connection,
      namespace,
      dataConverter: { payloadCodecs: [codec] },
    });
    this.#settings = settings;
  }

  /** Makes calls with a deadline. A failure becomes a `KeelsonError`, whose `cause` keeps its status. */
  async call<Value>(calls: (client: Client) => Promise<Value>, ms = CALL_MS): Promise<Value> {
    if (this.#closed) throw engineClosed();
    const pending = this.client.withDeadline(Date.now() + ms, async () => calls(this.client));
    this.#calls.add(pending);
    try {
      return await pending;
    } catch (error) {
      throw this.#closed ? engineClosed() : this.toKeelsonError(error);
    } finally {
      this.#calls.delete(pending);
    }
  }

  /** As `call`, but undefined if it fails with this status. */
  async unless<Value>(status: number, calls: (client: Client) => Promise<Value>): Promise<Value | undefined> {
    try {
      return await this.call(calls);
    } catch (error) {
      if (statusOf(error) === status) return undefined;
      throw error;
    }
  }

  async check(): Promise<void> {
    const { address, namespace } = this.#settings;
    const found = await this.unless(STATUS.noNamespace, ({ workflowService }) =>
      workflowService.describeNamespace({ namespace }),
    );
    if (found) return;
    const message = `Temporal at ${address} has no namespace ${JSON.stringify(namespace)}. Name another, or run: temporal operator namespace create --namespace ${namespace}`;
    throw new KeelsonError('invalid_config', message);
  }

  /** Registers the search attributes that lists need, where this client is allowed to. */
  async register(): Promise<void> {
    const { namespace } = this.#settings;
    const keys = Object.values(ATTRIBUTES);
    const query = keys.map(({ name }) => `${name} IS NULL`).join(' AND ');
    const registered = async (): Promise<boolean> =>
      Boolean(
        await this.unless(STATUS.invalid, (client) => client.workflow.count(`WorkflowId = '-' AND ${query}`)),
      );
    if (await registered()) return;

    const searchAttributes = Object.fromEntries(keys.map(({ name, type }) => [name, TYPES[type][0]]));
    const refusal = await this.call(async () => {
      await this.#connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
    }).catch((error: unknown) => error);
    // It takes the server a moment to know them, and another process may be adding them too.
    for (let tries = refusal ? 4 : 120; tries > 0; tries--) {
      if (await registered()) return;
      await setTimeout(250);
    }
    const flags = keys.map(({ name, type }) => `--name ${name} --type ${TYPES[type][1]}`).join(' ');
    const message = `The Temporal namespace "${namespace}" lacks Keelson's search attributes, and this client could not add them. Run: temporal operator search-attribute create --namespace ${namespace} ${flags}`;
    throw new KeelsonError('invalid_config', message, { cause: refusal });
  }

  toKeelsonError(error: unknown): KeelsonError {
    if (isKeelsonError(error)) return error;
    // The SDK wraps what the codec throws.
    if (error instanceof Error && isKeelsonError(error.cause)) return error.cause;
    const { address } = this.#settings;
    const status = statusOf(error);
    let root = error;
    while (root instanceof Error && root.cause instanceof Error) root = root.cause;
    const reason = messageOf(root).trim().replace(/\.$/, '');
    const as = (code: KeelsonError['code'], message: string): KeelsonError =>
      new KeelsonError(code, `Temporal at ${address} ${message}`, { cause: error });
    if (status === STATUS.denied || status === STATUS.unauthenticated) {
      return as(
        'invalid_config',
        `turned this client down (${reason}). Check the API key, the certificate and the namespace.`,
      );
    }
    if (status === STATUS.exhausted) return as('overloaded', `is overloaded (${reason}). Try again later.`);
    if (status === STATUS.notReady) {
      return as(
        'store_unavailable',
        `cannot take the request now (${reason}). Try again, and if it lasts, read the workers' logs.`,
      );
    }
    if (status === STATUS.invalid) return as('invalid_request', `refused the request: ${reason}.`);
    return as(
      'store_unavailable',
      `is not answering (${reason}). Check the address and the TLS setting, and that the server is running.`,
    );
  }

  /** The SDK throws from a timer if it retries a call on a closed connection, so the calls under way end first. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled(this.#calls);
    await this.#connection.close();
  }
}
