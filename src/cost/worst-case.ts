import { cost, priceOf, type Prices, scaled, type WorstCase } from '../core/cost.ts';
import { memoize } from '../core/memoize.ts';
import { isClaude } from '../core/model-name.ts';
import type { Message, ModelRequest, Part } from '../core/model.ts';
import { priceFactorOf } from '../core/provider-options.ts';
import { countPages } from './pdf-pages.ts';

// What the provider adds around a request: roles, and its own instructions for tools and schemas.
const FRAMING_TOKENS = 1000;
const TOOL_FRAMING_TOKENS = 1000;
const PART_TOKENS = 20;
const IMAGE_TOKENS = 5000;
const LARGEST_CONTEXT = { claude: 1_000_000, other: 10_000_000 };

// Cached, because a held call is estimated again at every change, and an agent resends its transcript in every turn.
const messageTokens = new WeakMap<Message, number>();

/** No tokeniser makes more than one token of a byte, so bytes bound the input without a call to count it. */
export function worstCase(request: ModelRequest, prices: Prices, discount = 1): WorstCase {
  let bound =
    FRAMING_TOKENS + Buffer.byteLength(JSON.stringify([request.system, request.schema, request.tools]));
  if (request.tools?.length) bound += TOOL_FRAMING_TOKENS;
  for (const message of request.messages) {
    bound += memoize(messageTokens, message, () =>
      message.content.reduce((sum, part) => sum + PART_TOKENS + mostTokens(part), 0),
    );
  }
  return worstCaseOf(request, bound, prices, discount);
}

/** The most that a call can use whose input has up to `bound` tokens. */
export function worstCaseOf(
  request: Pick<ModelRequest, 'model' | 'maxTokens' | 'providerOptions'>,
  bound: number,
  prices: Prices,
  discount = 1,
): WorstCase {
  const input = Math.min(bound, LARGEST_CONTEXT[isClaude(request.model) ? 'claude' : 'other']);
  const tokens = { input, output: request.maxTokens, cacheRead: 0, cacheWrite: 0 };
  const listed = priceOf(prices, request.model);
  if (!listed) return { tokens };
  const price = scaled(listed, priceFactorOf(request) * discount);
  return { tokens, usd: cost(tokens, { ...price, input: Math.max(price.input, price.cacheWrite ?? 0) }) };
}

function mostTokens(part: Part): number {
  if (part.type === 'text') return Buffer.byteLength(part.text);
  if (part.type === 'toolResult') return Buffer.byteLength(part.text) + part.id.length;
  if (part.type === 'image') return IMAGE_TOKENS;
  if (part.type !== 'pdf') return Buffer.byteLength(JSON.stringify(part));
  // Each page is read as text and as a picture.
  return countPages(Buffer.from(part.data, 'base64')) * 2 * IMAGE_TOKENS;
}
