import { own } from './data.ts';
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

/** A dated name, such as `claude-haiku-4-5-20251001`, is the same model as the name without the date. */
export function modelFamily(model: string): string {
  return model.replace(/-\d{8}$/, '');
}

export function priceOf(prices: Prices, model: string): Price | undefined {
  return own(prices, model) ?? own(prices, modelFamily(model));
}

export function inputTokens(tokens: Tokens): number {
  return tokens.input + tokens.cacheRead + tokens.cacheWrite;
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
