import type Anthropic from '@anthropic-ai/sdk';
import { type Duration, milliseconds } from '../../core/duration.ts';
import { messageOf } from '../../core/errors.ts';
import {
  type Model,
  type ModelCallOptions,
  type ModelRequest,
  type ModelResult,
  NO_TOKENS,
  type Tokens,
} from '../../core/model.ts';
import { checkOptions } from '../../core/options.ts';
import { type Connection, messageBatches } from './batches.ts';
import { toFailure } from './failures.ts';
import { toAnswer, toParams, toTokens } from './messages.ts';
import { readSettings } from './settings.ts';

// The first member types the parameters of a function written in place. The second admits other versions of the SDK.
type Stream = Anthropic['messages']['stream'] | CallableFunction;

/** What `anthropic` takes. */
export type AnthropicOptions = {
  /** Default: `ANTHROPIC_API_KEY`, or else `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_PROFILE` or a federated identity. */
  readonly apiKey?: string;
  /** Default: `ANTHROPIC_BASE_URL`, or else Anthropic's own. */
  readonly baseURL?: string;
  /** A call that is silent for this long is ended, and counts as an outage. Default 2 minutes. */
  readonly stallTimeout?: Duration;
  /** A client of any version of the SDK, or of its Bedrock or Vertex packages. It replaces `apiKey` and `baseURL`. */
  readonly client?: { readonly messages: { readonly stream: Stream } };
};

/**
 * Claude, through Anthropic's SDK. The SDK is loaded, and the environment read, when first needed.
 *
 * @example
 * ```ts
 * import { anthropic, createEngine, sqlite, type Workflow } from 'keelson';
 *
 * declare const refund: Workflow;
 * declare const apiKey: string;
 *
 * const model = anthropic({ apiKey, stallTimeout: '5m' });
 * const engine = await createEngine({ workflows: [refund], store: sqlite('runs.db'), model });
 * ```
 */
export function anthropic(options: AnthropicOptions = {}): Model {
  checkOptions(
    'anthropic()',
    options,
    { apiKey: true, baseURL: true, stallTimeout: true, client: true },
    'invalid_config',
  );
  const stall = milliseconds(options.stallTimeout ?? '2m', 'anthropic(): stallTimeout', 'invalid_config');
  // The SDK's classes have private members, so no other version's client would compile against ours.
  const given = options.client as Connection['client'] | undefined;
  let connection: Connection | undefined = given && { client: given, secrets: [] };

  async function connect(): Promise<Connection> {
    if (connection) return connection;
    const settings = readSettings(options);
    const secrets = [settings.apiKey, settings.authToken].filter((secret) => secret !== null);
    const sdk = await import('@anthropic-ai/sdk');
    // The engine makes each call's span, and a second one would count its tokens twice.
    return (connection ??= { client: new sdk.Anthropic({ ...settings, openTelemetry: false }), secrets });
  }

  async function send(
    { client, secrets }: Connection,
    request: ModelRequest,
    { signal, onText }: ModelCallOptions,
  ): Promise<ModelResult> {
    let streaming = false;
    // What the call has used, for as long as that is known: until the answer begins.
    let used: Tokens | undefined = NO_TOKENS;
    try {
      // Retries are the step's business: it stores them, and the budget counts them.
      const limits = { maxRetries: 0, timeout: stall, streamIdleTimeout: stall };
      const stream = client.messages.stream(toParams(request), { signal, ...limits });
      stream.on('connect', () => (streaming = true));
      stream.on('streamEvent', (event) => {
        used = event.type === 'message_start' ? toTokens(event.message.usage) : undefined;
      });
      if (onText) stream.on('text', (text) => onText(text));
      return toAnswer(await stream.finalMessage(), stream.request_id);
    } catch (error) {
      const failure = toFailure(error, streaming, secrets);
      // Only an error that the API sent has a code. After a silence or a cut, it may have gone on writing.
      return streaming && failure.code && used ? { ...failure, estimated: false, tokens: used } : failure;
    }
  }

  return {
    ready() {
      if (!connection) readSettings(options);
    },
    async call(request, callOptions) {
      let open: Connection;
      try {
        open = await connect();
      } catch (error) {
        return { type: 'rejected', message: messageOf(error), tokens: NO_TOKENS };
      }
      const result = await send(open, request, callOptions);
      // At a 401 the SDK drops the token that it had fetched, and the next call gets a new one.
      const stale =
        result.type === 'rejected' && result.status === 401 && !given && open.secrets.length === 0;
      return stale ? send(open, request, callOptions) : result;
    },
    ...((!given || given.messages?.batches) && { batches: messageBatches(connect, stall) }),
  };
}
