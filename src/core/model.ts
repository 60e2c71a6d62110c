import type { Data } from './data.ts';
import type { JsonSchema } from './schema.ts';

/** A piece of a prompt. Images and PDFs are base64. */
export type PromptPart =
  | { readonly type: 'text'; readonly text: string }
  | { readonly type: 'image'; readonly mediaType: string; readonly data: string }
  | { readonly type: 'pdf'; readonly data: string };

export type Part =
  | PromptPart
  | { readonly type: 'toolCall'; readonly id: string; readonly name: string; readonly input: Data }
  | { readonly type: 'toolResult'; readonly id: string; readonly text: string; readonly isError: boolean }
  /** A block that only the provider understands, such as thinking. It goes back unchanged. */
  | { readonly type: 'opaque'; readonly block: Data };

export type Message = { readonly role: 'user' | 'assistant'; readonly content: readonly Part[] };

/** One call to a model, in terms that belong to no provider. */
export type ModelRequest = {
  readonly model: string;
  readonly system?: string;
  readonly messages: readonly Message[];
  readonly maxTokens: number;
  /** What the answer's text must be, as JSON. */
  readonly schema?: JsonSchema;
  readonly tools?: readonly {
    readonly name: string;
    readonly description: string;
    readonly schema: JsonSchema;
  }[];
};

/** `input` leaves out the tokens read from or written to the prompt cache. */
export type Tokens = {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
};

export const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export type ModelAnswer = {
  readonly type: 'answer';
  /** The model that answered, which need not be the name asked for. */
  readonly model: string;
  readonly content: readonly Part[];
  readonly stop: 'end' | 'toolCalls' | 'paused' | 'truncated' | 'refused' | 'malformed';
  readonly tokens: Tokens;
};

export type ModelFailure = {
  /** `unavailable` is worth a retry; `rejected` is not. */
  readonly type: 'unavailable' | 'rejected';
  readonly message: string;
  readonly status?: number;
  /** Milliseconds that the provider asked us to wait. */
  readonly retryAfter?: number;
  /** Absent when the usage was never learned: the call then costs its whole reservation. */
  readonly tokens?: Tokens;
};

/** What a call came to: an answer, or why there was none. */
export type ModelResult = ModelAnswer | ModelFailure;

/** Makes one call to a model. It never retries, and reports failures as results. */
export interface Model {
  call(
    request: ModelRequest,
    options: { readonly signal: AbortSignal; readonly onText?: (text: string) => void },
  ): Promise<ModelResult>;
  /** Throws, with the fix, if no call could work (no key), so that no run starts in vain. */
  ready?(): void;
}
