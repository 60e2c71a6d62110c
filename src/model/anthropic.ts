import type Anthropic from '@anthropic-ai/sdk';
import { type Duration, milliseconds } from '../core/duration.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import { type Model, NO_TOKENS } from '../core/model.ts';
import { checkOptions } from '../core/options.ts';
import { toFailure } from './failures.ts';
import { toAnswer, toParams } from './messages.ts';

/** What `anthropic` takes. */
export type AnthropicOptions = {
  /** Default: `ANTHROPIC_API_KEY`, or else `ANTHROPIC_AUTH_TOKEN`. */
  readonly apiKey?: string;
  /** Default: `ANTHROPIC_BASE_URL`, or else Anthropic's own. */
  readonly baseURL?: string;
  /** A call that is silent for this long is ended, and counts as an outage. Default 2 minutes. */
  readonly stallTimeout?: Duration;
  /** An SDK client of your own, for a proxy or other credentials. It replaces `apiKey` and `baseURL`. */
  readonly client?: Client;
};

type Client = { readonly messages: Pick<Anthropic['messages'], 'stream'> };
type Settings = {
  readonly apiKey: string | null;
  readonly authToken: string | null;
  readonly baseURL: string | null;
};

/** Claude, through Anthropic's SDK. The SDK is loaded, and the environment read, when first needed. */
export function anthropic(options: AnthropicOptions = {}): Model {
  checkOptions(
    'anthropic()',
    options,
    { apiKey: true, baseURL: true, stallTimeout: true, client: true },
    'invalid_config',
  );
  const stall = milliseconds(options.stallTimeout ?? '2m', 'anthropic(): stallTimeout', 'invalid_config');
  let client = options.client;
  let secrets: readonly string[] = [];

  async function connect(): Promise<Client> {
    const settings = readSettings(options);
    secrets = [settings.apiKey, settings.authToken].filter((secret) => secret !== null);
    const sdk = await import('@anthropic-ai/sdk');
    return new sdk.Anthropic(settings);
  }

  return {
    ready() {
      if (!client) readSettings(options);
    },
    async call(request, { signal, onText }) {
      try {
        client ??= await connect();
      } catch (error) {
        return { type: 'rejected', message: messageOf(error), tokens: NO_TOKENS };
      }
      let streaming = false;
      try {
        // Retries are the step's business: it stores them, and the budget counts them.
        const limits = { maxRetries: 0, timeout: stall, streamIdleTimeout: stall };
        const stream = client.messages.stream(toParams(request), { signal, ...limits });
        stream.on('connect', () => (streaming = true));
        if (onText) stream.on('text', (text) => onText(text));
        return toAnswer(await stream.finalMessage());
      } catch (error) {
        return toFailure(error, streaming, secrets);
      }
    },
  };
}

function readSettings(options: AnthropicOptions): Settings {
  const { env } = process;
  const apiKey = (options.apiKey ?? env.ANTHROPIC_API_KEY)?.trim() || null;
  const authToken = (options.apiKey === undefined && !apiKey && env.ANTHROPIC_AUTH_TOKEN?.trim()) || null;
  const baseURL = (options.baseURL ?? env.ANTHROPIC_BASE_URL)?.trim() || null;
  const key = apiKey ?? authToken;
  if (!key) {
    throw new KeelsonError(
      'missing_api_key',
      'A model step needs a key, and ANTHROPIC_API_KEY is not set. Set it, or run with --offline ' +
        '(offline: true in code), where each model step answers with its own offline function.',
    );
  }
  if (!/^[!-~]+$/.test(key)) {
    throw new KeelsonError(
      'invalid_config',
      'The API key holds a space, a line break or a character that no key has. Set ANTHROPIC_API_KEY again.',
    );
  }
  if (baseURL && !(/^https?:\/\//i.test(baseURL) && URL.canParse(baseURL))) {
    throw new KeelsonError(
      'invalid_config',
      'ANTHROPIC_BASE_URL (baseURL in code) is not a URL. It must start with https:// or http://.',
    );
  }
  return { apiKey, authToken, baseURL };
}
