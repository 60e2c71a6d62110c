import { isRecord } from '../../core/data.ts';
import { type Duration, formatDuration, milliseconds } from '../../core/duration.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import { type Model, type ModelFailure, NO_TOKENS } from '../../core/model.ts';
import { checkOptions } from '../../core/options.ts';
import { describeError, httpFailure } from '../http.ts';
import { AnswerBuilder } from './answer.ts';
import { toCallOptions } from './request.ts';
import type { CallOptions, LanguageModel } from './spec.ts';

type AnyLanguageModel = {
  readonly specificationVersion: 'v3' | 'v4';
  readonly doStream: (options: never) => PromiseLike<unknown>;
};

/** A provider of the AI SDK, or any function from a model's name to one of its language models. */
export type AiSdkProvider =
  | ((model: string) => AnyLanguageModel)
  | { readonly languageModel: (model: string) => AnyLanguageModel };

/** What `aiSdk` takes besides the provider. */
export type AiSdkOptions = {
  /** A call that is silent for this long is ended, and counts as an outage. Default 4 minutes. */
  readonly stallTimeout?: Duration;
};

/**
 * Any provider of the AI SDK (specification v3 or v4), as a `Model`.
 *
 * @example
 * ```ts
 * import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
 * import { aiSdk, defineConfig } from 'keelson';
 *
 * const ollama = createOpenAICompatible({ name: 'local', baseURL: 'http://localhost:11434/v1', includeUsage: true });
 *
 * // A step with `model: 'local/qwen3'` calls this provider's `qwen3`.
 * export default defineConfig({
 *   providers: { local: aiSdk(ollama) },
 *   prices: { 'local/qwen3': { input: 0, output: 0 } },
 * });
 * ```
 */
export function aiSdk(provider: AiSdkProvider, options: AiSdkOptions = {}): Model {
  checkOptions('aiSdk()', options, { stallTimeout: true }, 'invalid_config');
  const stall = milliseconds(options.stallTimeout ?? '4m', 'aiSdk(): stallTimeout', 'invalid_config');
  if (typeof provider !== 'function' && typeof provider?.languageModel !== 'function') {
    const message = 'aiSdk() takes a provider, such as createOpenAI(), and not one of its models.';
    throw new KeelsonError('invalid_config', message);
  }
  return {
    async call(request, { signal, onText }) {
      let model: LanguageModel;
      let sent: CallOptions;
      try {
        model = languageModel(provider, request.model);
        sent = toCallOptions(model, request);
      } catch (error) {
        return { type: 'rejected', message: messageOf(error), tokens: NO_TOKENS };
      }
      const controller = new AbortController();
      const abort = (): void => controller.abort(signal.reason);
      const silent = (): void => controller.abort(new Error(`it was silent for ${formatDuration(stall)}`));
      const timer = setTimeout(silent, Math.min(stall, LONGEST_TIMER));
      if (signal.aborted) abort();
      signal.addEventListener('abort', abort);
      let streaming = false;
      try {
        // Raw chunks show that a stream is alive while it yields no part.
        const call = { ...sent, includeRawChunks: true, abortSignal: controller.signal };
        const { stream, response } = await model.doStream(call);
        streaming = true;
        const answer = new AnswerBuilder(model.provider, request.model);
        for await (const part of stream) {
          timer.refresh();
          answer.add(part);
          if (part.type === 'text-delta' && part.delta) onText?.(part.delta);
        }
        return answer.build(requestIdIn(response?.headers));
      } catch (error) {
        if (!controller.signal.aborted) return toFailure(error, streaming);
        return {
          type: 'unavailable',
          message: `The API did not answer: ${messageOf(controller.signal.reason)}`,
        };
      } finally {
        clearTimeout(timer);
        signal.removeEventListener('abort', abort);
      }
    },
  };
}

const LONGEST_TIMER = 2 ** 31 - 1;

function languageModel(provider: AiSdkProvider, name: string): LanguageModel {
  const model = typeof provider === 'function' ? provider(name) : provider.languageModel(name);
  const version: string = model?.specificationVersion;
  // The version vouches for the rest, which the public type leaves out so that any release of the SDK compiles.
  if (version === 'v3' || version === 'v4') return model as unknown as LanguageModel;
  throw new Error(`aiSdk() needs a provider of specification v3 or v4, not ${version}. Upgrade its package.`);
}

function requestIdIn(headers: Readonly<Record<string, string>> = {}): string | undefined {
  return headers['x-request-id'] ?? headers['request-id'];
}

/** The fields of the SDK's `APICallError`. */
type ApiError = {
  readonly name?: string;
  readonly statusCode?: number;
  readonly responseHeaders?: Record<string, string>;
  readonly data?: unknown;
};

function toFailure(thrown: unknown, streaming: boolean): ModelFailure {
  // An error inside a stream may be the provider's own JSON.
  const text = describeError(isRecord(thrown) ? (thrown.message ?? JSON.stringify(thrown)) : thrown);
  if (streaming) return { type: 'unavailable', message: `The answer broke off: ${text}` };
  const { name, statusCode: status, responseHeaders, data }: ApiError = thrown instanceof Error ? thrown : {};
  if (status !== undefined && status >= 400) {
    const error = isRecord(data) && isRecord(data.error) ? data.error : {};
    return httpFailure({
      message: `The API answered ${status} ${text}`,
      status,
      headers: new Headers(responseHeaders),
      code: [error.code, error.status, error.type].find((each) => typeof each === 'string'),
      requestId: requestIdIn(responseHeaders),
    });
  }
  if (status !== undefined) return { type: 'unavailable', message: `The answer broke off: ${text}` };
  // The SDK's other errors, such as for a missing key, come before any request.
  if (name?.startsWith('AI_') && name !== 'AI_APICallError')
    return { type: 'rejected', message: text, tokens: NO_TOKENS };
  return { type: 'unavailable', message: `The API could not be reached: ${text}`, tokens: NO_TOKENS };
}
