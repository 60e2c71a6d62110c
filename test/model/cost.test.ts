import { deflateSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cost, priceOf } from '../../src/core/cost.ts';
import { worstCase } from '../../src/cost/worst-case.ts';
import { toParams } from '../../src/model/anthropic/messages.ts';
import { PRICES } from '../../src/model/prices.ts';

const tokens = (given) => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...given });
const sending = (content, model = 'claude-haiku-5-5') => ({
  model,
  maxTokens: 100,
  messages: [{ role: 'user', content }],
});

test.each([
  ['claude-sonnet-5-6', { input: 1e6, output: 1e6, cacheRead: 1e6, cacheWrite: 1e6 }, 14.6],
  ['claude-haiku-4-5-20251001', { input: 1000, output: 1000 }, 0.006],
  ['claude-haiku-5-5', { input: 100_000 }, 0.01],
  ['claude-haiku-5-5', { input: 100_000, cacheRead: 100_000 }, 0.055],
])('%s with %o costs $%d', (model, used, usd) => {
  expect(cost(tokens(used), priceOf(PRICES, model)!)).toBe(usd);
});

test('a model with no price has no worst case in dollars', () => {
  expect(worstCase(sending([], 'constructor'), PRICES).usd).toBeUndefined();
});

test('the worst case covers a token for every byte of text sent, however it is billed', () => {
  const text = fc.string({ unit: 'binary', size: 'large' });
  const part = fc.oneof(
    fc.record({ type: fc.constant('text'), text }),
    fc.record({
      type: fc.constant('toolResult'),
      id: fc.string({ size: 'medium' }),
      text,
      isError: fc.boolean(),
    }),
    fc.record({ type: fc.constant('toolCall'), id: text, name: text, input: fc.record({ text }) }),
    fc.record({ type: fc.constant('opaque'), block: fc.record({ thinking: text, signature: text }) }),
  );
  const bytes = (value) =>
    typeof value === 'string'
      ? Buffer.byteLength(value)
      : Object.values(value ?? {}).reduce((sum, each) => sum + bytes(each), 0);
  const covered = (content, system, description, model) => {
    const request = {
      ...sending(content, model),
      system,
      tools: [{ name: 't', description, schema: { description } }],
    };
    const sent = bytes(toParams(request));
    const worst = worstCase(request, PRICES);
    expect(worst.tokens.input).toBeGreaterThanOrEqual(sent);
    for (const kind of ['input', 'cacheRead', 'cacheWrite']) {
      expect(worst.usd).toBeGreaterThanOrEqual(cost(tokens({ [kind]: sent, output: 100 }), PRICES[model]!));
    }
  };
  fc.assert(fc.property(fc.array(part), text, text, fc.constantFrom(...Object.keys(PRICES)), covered), {
    seed: 1,
    numRuns: 30,
  });
});

test('the pages of a PDF are counted, compressed or not', () => {
  const pages = (count) => Buffer.from('<</Type/Pages>>' + '<</Type /Page>>'.repeat(count));
  const packed = (body) =>
    Buffer.concat([
      Buffer.from('1 0 obj<</Type/ObjStm/Filter/FlateDecode>>stream\n'),
      body,
      Buffer.from('\nendstream'),
    ]);
  const counted = (...parts) => {
    const data = Buffer.concat(parts).toString('base64');
    return Math.floor(worstCase(sending([{ type: 'pdf', data }]), PRICES).tokens.input / 10_000);
  };
  expect(counted(pages(3))).toBe(3);
  expect(counted(pages(1), packed(deflateSync(pages(40))), Buffer.alloc(500_000))).toBe(41);
  expect(counted(pages(1), packed(Buffer.alloc(4900, 'encrypted')))).toBe(10);
});
