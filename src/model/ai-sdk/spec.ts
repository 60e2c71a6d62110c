import type { Data } from '../../core/data.ts';
import type { JsonSchema } from '../../core/schema.ts';

/* The part of the AI SDK's language model specification, v3 and v4, that is used here. */

export type ProviderOptions = Readonly<Record<string, Readonly<Record<string, Data>>>>;

export type LanguageModel = {
  readonly specificationVersion: string;
  /** Such as `openai.responses`. What is before the dot is its key in `providerOptions`. */
  readonly provider: string;
  /** Only `@ai-sdk/openai-compatible` says. */
  readonly supportsStructuredOutputs?: boolean;
  doStream(options: CallOptions): PromiseLike<{
    readonly stream: AsyncIterable<StreamPart>;
    readonly response?: { readonly headers?: Readonly<Record<string, string>> };
  }>;
};

export type CallOptions = {
  readonly prompt: readonly { readonly role: string; readonly content: string | readonly object[] }[];
  readonly maxOutputTokens: number;
  readonly responseFormat?: { readonly type: 'json'; readonly schema?: JsonSchema };
  readonly tools?: readonly object[];
  readonly reasoning?: string;
  readonly providerOptions?: ProviderOptions;
  readonly includeRawChunks?: boolean;
  readonly abortSignal?: AbortSignal;
};

export type Usage = {
  readonly inputTokens?: {
    readonly total?: number;
    readonly cacheRead?: number;
    readonly cacheWrite?: number;
  };
  readonly outputTokens?: { readonly total?: number; readonly text?: number; readonly reasoning?: number };
  readonly raw?: { readonly total_tokens?: unknown };
};

export type StreamPart = { readonly providerMetadata?: ProviderOptions } & (
  | {
      readonly type: `${'text' | 'reasoning'}-${'start' | 'delta' | 'end'}`;
      readonly id: string;
      readonly delta?: string;
    }
  | {
      readonly type: 'tool-call';
      readonly toolCallId: string;
      readonly toolName: string;
      readonly input: string;
      readonly providerExecuted?: boolean;
    }
  | { readonly type: 'response-metadata'; readonly modelId?: string }
  | {
      readonly type: 'finish';
      readonly usage?: Usage;
      readonly finishReason: { readonly unified: string; readonly raw?: string };
    }
  | { readonly type: 'error'; readonly error: unknown }
  | { readonly type: 'raw' }
);

/** The type of the opaque parts that this client stores. Other clients leave them out. */
export const KEPT = 'ai-sdk';

/** What a provider wants back: its reasoning, or without that, the metadata of the part that follows. */
export type Kept = {
  readonly type: typeof KEPT;
  readonly provider: string;
  readonly reasoning?: string;
  readonly metadata?: ProviderOptions;
};
