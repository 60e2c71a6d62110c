import type { Data } from './data.ts';
import type { JsonSchema } from './schema.ts';

/** A piece of a prompt. Images and PDFs are base64. */
export type PromptPart =
  | { readonly type: 'text'; readonly text: string }
  | { readonly type: 'image'; readonly mediaType: string; readonly data: string }
  | { readonly type: 'pdf'; readonly data: string };

/** A piece of a message. */
export type Part =
  | PromptPart
  | { readonly type: 'toolCall'; readonly id: string; readonly name: string; readonly input: Data }
  | { readonly type: 'toolResult'; readonly id: string; readonly text: string; readonly isError: boolean }
  /** A block that only the provider understands, such as thinking. It goes back unchanged. */
  | { readonly type: 'opaque'; readonly block: Data };

/** One turn of a conversation. Tool results are in the user's. */
export type Message = { readonly role: 'user' | 'assistant'; readonly content: readonly Part[] };

/** How a model should work on its answer. What is left out is the provider's default. */
export type ModelSettings = {
  readonly effort?: 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Whether it thinks first, or for how many tokens at most. Thinking counts toward `maxTokens`. */
  readonly thinking?: boolean | { readonly budgetTokens: number };
  /** A provider's own options, under its name: `{ anthropic: { inference_geo: 'us' } }`. They are stored with the run. */
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, Data>>>>;
};

/** One call to a model, in terms that belong to no provider. */
export type ModelRequest = ModelSettings & {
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

/** `input` leaves out the tokens read from or written to the prompt cache. `output` includes thinking. */
export type Tokens = {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
};

export const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** What a model said, and why it stopped. */
export type ModelAnswer = {
  readonly type: 'answer';
  /** The model that answered, which need not be the name asked for. */
  readonly model: string;
  readonly content: readonly Part[];
  readonly stop: 'end' | 'toolCalls' | 'paused' | 'truncated' | 'refused' | 'malformed';
  readonly tokens: Tokens;
  /** The provider did not say what the call used, so `tokens` is ignored and it costs its whole reservation. */
  readonly estimated?: boolean;
  /** What the model's price is multiplied by for this call, such as 1.1 for inference in the US. */
  readonly priceFactor?: number;
  /** With `refused`, the provider's reason. */
  readonly refusal?: { readonly category?: string; readonly explanation?: string };
  readonly requestId?: string;
};

/** Why a call brought no answer. */
export type ModelFailure = {
  /** `unavailable` is worth a retry; `rejected` is not. */
  readonly type: 'unavailable' | 'rejected';
  readonly message: string;
  readonly status?: number;
  /** The provider's own name for the error. */
  readonly code?: string;
  readonly requestId?: string;
  /** Milliseconds that the provider asked us to wait. */
  readonly retryAfter?: number;
  /** What the call used. Without it a `rejected` call is free, and an `unavailable` one costs its whole reservation. */
  readonly tokens?: Tokens;
  /** The call costs its whole reservation, because the provider had begun on it. */
  readonly estimated?: boolean;
};

/** What a call came to: an answer, or why there was none. */
export type ModelResult = ModelAnswer | ModelFailure;

/** Which call this is, and whose. */
export type ModelCall = {
  /** The same when the call is made again after a crash, and new for each turn, repair and retry. */
  readonly id: string;
  readonly runId: string;
  readonly workflow: string;
  readonly state: string;
  /** The run's, if it has them. */
  readonly tenant?: string;
  readonly labels?: readonly string[];
};

/** The second argument of `Model.call`. An engine always gives all of it. */
export type ModelCallOptions = {
  readonly signal: AbortSignal;
  /** Takes the answer's text as it streams. */
  readonly onText?: (text: string) => void;
  readonly call?: ModelCall;
};

/** A provider's way to answer many calls together, later and at half price. */
export interface ModelBatches {
  /** A failure with `tokens` means that no batch was made. Without them, one may have been. */
  submit(
    calls: readonly { readonly id: string; readonly request: ModelRequest }[],
    signal: AbortSignal,
  ): Promise<{ readonly type: 'submitted'; readonly id: string } | ModelFailure>;
  /** Each call's result, in any order, or `'pending'`, or `'gone'` if the batch cannot be found. Throws in an outage. */
  results(
    id: string,
    signal: AbortSignal,
  ): Promise<'pending' | 'gone' | AsyncIterable<{ readonly id: string; readonly result: ModelResult }>>;
  /** All batches, newest first. `createdAt` is in milliseconds since 1970. */
  list(signal: AbortSignal): AsyncIterable<{ readonly id: string; readonly createdAt: number }>;
}

/**
 * Makes one call to a model. It never retries, and reports failures as results.
 *
 * @example
 * ```ts
 * import { anthropic, type Model } from 'keelson';
 *
 * declare function keyOf(tenant: string | undefined): Promise<string>;
 *
 * const perCustomer: Model = {
 *   call: async (request, options) =>
 *     anthropic({ apiKey: await keyOf(options.call?.tenant) }).call(request, options),
 * };
 * ```
 */
export interface Model {
  call(request: ModelRequest, options: ModelCallOptions): Promise<ModelResult>;
  /** Throws, with the fix, if no call could work (no key), so that no run starts in vain. */
  ready?(): void;
  /** Needed for runs that are started with `batch`. */
  readonly batches?: ModelBatches;
}
