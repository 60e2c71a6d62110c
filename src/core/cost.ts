import { own } from './data.ts';
import { modelFamily, onCloud, undated } from './model-name.ts';
import type { Tokens } from './model.ts';

/** Dollars for a million tokens. The cache rates default to `input`. */
export type Price = {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
  /** Every rate is multiplied by `times` for a call with more than `inputTokens`. */
  readonly above?: { readonly inputTokens: number; readonly times: number };
};

export type Prices = Readonly<Record<string, Price>>;

/** The most that one call can use. `usd` is absent for a model with no price. */
export type WorstCase = { readonly tokens: Tokens; readonly usd?: number };

/** What Anthropic multiplies its prices by for `inference_geo: 'us'`, and the clouds theirs for a regional endpoint. */
export const REGIONAL_FACTOR = 1.1;

/** What a price is multiplied by for a call in a batch. */
export const BATCH_FACTOR = 0.5;

/** A dated name has the price of the name without the date, and a cloud's name that of Anthropic's own. */
export function priceOf(prices: Prices, model: string): Price | undefined {
  const listed = own(prices, model) ?? own(prices, undated(model));
  const cloud = listed ? undefined : onCloud(model.slice(model.lastIndexOf('/') + 1));
  if (!cloud) return listed;
  const price = priceOf(prices, cloud.name);
  return price && scaled(price, cloud.global ? 1 : REGIONAL_FACTOR);
}

/** The price of a call. Another model's answer has that model's, but a cloud answers under Anthropic's name. */
export function priceOfCall(prices: Prices, asked: string, answeredBy = asked): Price | undefined {
  const same =
    onCloud(asked.slice(asked.lastIndexOf('/') + 1)) && modelFamily(asked) === modelFamily(answeredBy);
  return (same ? undefined : priceOf(prices, answeredBy)) ?? priceOf(prices, asked);
}

export function scaled(price: Price, factor: number): Price {
  if (factor === 1) return price;
  const { input, output, cacheRead = input, cacheWrite = input } = price;
  return {
    ...price,
    input: input * factor,
    output: output * factor,
    cacheRead: cacheRead * factor,
    cacheWrite: cacheWrite * factor,
  };
}

export function inputTokens(tokens: Tokens): number {
  return tokens.input + tokens.cacheRead + tokens.cacheWrite;
}

export function totalTokens(tokens: Tokens): number {
  return inputTokens(tokens) + tokens.output;
}

export function cost(tokens: Tokens, price: Price): number {
  const times = price.above && inputTokens(tokens) > price.above.inputTokens ? price.above.times : 1;
  const micro =
    tokens.input * price.input +
    tokens.output * price.output +
    tokens.cacheRead * (price.cacheRead ?? price.input) +
    tokens.cacheWrite * (price.cacheWrite ?? price.input);
  return roundUsd((micro * times) / 1e6);
}

/** Keeps sums of prices from drifting into digits like 0.30000000000000004. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e12) / 1e12;
}
