import { cost, priceOfCall, type Prices, scaled, type WorstCase } from '../core/cost.ts';
import { type ModelRequest, type ModelResult, NO_TOKENS, type Tokens } from '../core/model.ts';
import { priceFactorOf } from '../core/provider-options.ts';

/** A call that was sent, with what was reserved for it. */
type Sent = { readonly request: ModelRequest; readonly reserved: WorstCase; readonly discount?: number };

/** What a call came to. If its usage is not known, that is its whole reservation. */
export function chargeFor(
  { request, reserved, discount = 1 }: Sent,
  result: ModelResult | undefined,
  prices: Prices,
): { readonly tokens: Tokens; readonly usd: number; readonly estimated: boolean } {
  const answer = result?.type === 'answer' ? result : undefined;
  const price = priceOfCall(prices, request.model, answer?.model);
  const told = answer?.priceFactor ?? NaN;
  const factor = told >= 0 && told < Infinity ? told : priceFactorOf(request);
  const used = usedBy(result);
  const usd = used && price ? cost(used, scaled(price, factor * discount)) : (reserved.usd ?? 0);
  return { tokens: used ?? reserved.tokens, usd, estimated: !used };
}

/** Undefined if it is not known. A count that is no number would make every comparison with the budget false. */
function usedBy(result: ModelResult | undefined): Tokens | undefined {
  if (!result || result.estimated) return undefined;
  const { tokens = result.type === 'rejected' ? NO_TOKENS : undefined } = result;
  const counts = tokens && [tokens.input, tokens.output, tokens.cacheRead, tokens.cacheWrite];
  return counts?.every((count) => Number.isFinite(count) && count >= 0) ? tokens : undefined;
}
