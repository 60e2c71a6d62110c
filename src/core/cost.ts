import { inflateSync } from 'node:zlib';
import { own } from './data.ts';
import type { ModelRequest, Part, Tokens } from './model.ts';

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

// What the provider adds around a request: roles, and its own instructions for tools and schemas.
const FRAMING_TOKENS = 1000;
const TOOL_FRAMING_TOKENS = 1000;
const PART_TOKENS = 20;
const IMAGE_TOKENS = 5000;
const LARGEST_CONTEXT = 1_000_000;
const MOST_INFLATED = 32_000_000;

// A held call is weighed again at every change to its run, and an agent sends its PDF in every turn.
const pdfTokens = new WeakMap<Part, number>();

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

/** No tokeniser makes more than one token of a byte, so bytes bound the input without a call to count it. */
export function worstCase(request: ModelRequest, prices: Prices): WorstCase {
  let bound =
    FRAMING_TOKENS + Buffer.byteLength(JSON.stringify([request.system, request.schema, request.tools]));
  if (request.tools?.length) bound += TOOL_FRAMING_TOKENS;
  for (const message of request.messages) {
    for (const part of message.content) bound += PART_TOKENS + mostTokens(part);
  }
  return worstCaseOf(request, bound, prices);
}

/** The most that a call can use whose input has up to `bound` tokens. */
export function worstCaseOf(
  request: Pick<ModelRequest, 'model' | 'maxTokens'>,
  bound: number,
  prices: Prices,
): WorstCase {
  const input = Math.min(bound, LARGEST_CONTEXT);
  const tokens = { input, output: request.maxTokens, cacheRead: 0, cacheWrite: 0 };
  const price = priceOf(prices, request.model);
  if (!price) return { tokens };
  return { tokens, usd: cost(tokens, { ...price, input: Math.max(price.input, price.cacheWrite ?? 0) }) };
}

function mostTokens(part: Part): number {
  if (part.type === 'text') return Buffer.byteLength(part.text);
  if (part.type === 'toolResult') return Buffer.byteLength(part.text) + part.id.length;
  if (part.type === 'image') return IMAGE_TOKENS;
  if (part.type !== 'pdf') return Buffer.byteLength(JSON.stringify(part));
  // Each page is read as text and as a picture.
  const tokens = pdfTokens.get(part) ?? countPages(Buffer.from(part.data, 'base64')) * 2 * IMAGE_TOKENS;
  pdfTokens.set(part, tokens);
  return tokens;
}

/** Most PDFs keep their pages in compressed object streams. Where those cannot be read, assume small pages. */
function countPages(pdf: Buffer): number {
  const count = (text: string): number => text.match(/\/Type\s*\/Page\b/g)?.length ?? 0;
  const file = pdf.toString('latin1');
  const guess = Math.ceil(pdf.length / 500);
  let pages = count(file);
  let room = MOST_INFLATED;
  for (const { index, 0: header } of file.matchAll(/\/ObjStm\b[^]{0,500}?stream\r?\n/g)) {
    try {
      const objects = inflateSync(pdf.subarray(index + header.length), { maxOutputLength: room });
      room -= objects.length;
      pages += count(objects.toString('latin1'));
    } catch {
      return Math.max(pages, guess);
    }
  }
  return pages || guess;
}
