import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { DraftReader } from '../../server/progress/draft.ts';
import { Reply } from './fixtures/answer.ts';

describe('a draft', () => {
  function read(schema, text, size) {
    const reader = new DraftReader({ schema, isBoxed: false });
    const changes = [];
    for (let at = 0; at < text.length; at += size) changes.push(...reader.read(text.slice(at, at + size)));
    const value = {};
    for (const { path, set, append } of changes) {
      const parent = path
        .slice(0, -1)
        .reduce((outer, key, index) => (outer[key] ??= typeof path[index + 1] === 'number' ? [] : {}), value);
      parent[path.at(-1)] = append === undefined ? set : parent[path.at(-1)] + append;
    }
    return { value, bytes: JSON.stringify(changes).length };
  }

  it('comes to the answer, however that is cut', () => {
    const schema = z.object({
      rows: z.array(z.object({ text: z.string(), n: z.number().nullable(), ok: z.boolean() })),
    });
    const row = fc.record({
      text: fc.string({ unit: 'binary' }),
      n: fc.option(fc.integer()),
      ok: fc.boolean(),
    });
    const property = fc.property(
      fc.array(row, { minLength: 1 }),
      fc.integer({ min: 1, max: 9 }),
      (rows, size) => {
        expect(read(schema, `\n\`\`\`json\n${JSON.stringify({ rows })}\n\`\`\``, size).value).toEqual({
          rows,
        });
      },
    );
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it('leaves out what the schema would drop or rewrite, and never has a hole', () => {
    const schema = z.object({
      masked: z.string().transform(() => '***'),
      rewritten: z.string().overwrite(() => '***'),
      either: z.union([z.object({ a: z.string() }), z.object({ b: z.string() })]),
      count: z.number(),
      kinds: z.array(z.enum(['a', 'b'])),
      inner: z.object({ shown: z.string() }).optional(),
    });
    const text = JSON.stringify({
      masked: 'x',
      rewritten: 'x',
      either: { a: 'x', b: 'x' },
      count: 'x',
      kinds: ['a', 'x', 'b'],
      inner: { stray: 'x', shown: 'yes' },
      constructor: 'x',
    });
    expect(read(schema, text, 1).value).toEqual({ kinds: ['a'], inner: { shown: 'yes' } });
  });

  it('never shows part of a number', () => {
    expect(read(z.object({ cents: z.number() }), '{"cents": 120', 1).value).toEqual({});
  });

  it('never shows part of a text that has a format', () => {
    const schema = z.object({ amount: z.string().regex(/^\d+(\.\d\d)?$/), to: z.email() });
    expect(read(schema, '{"amount": "12', 1).value).toEqual({});
    expect(read(schema, '{"amount": "1250.00", "to": "a@example.co', 1).value).toEqual({ amount: '1250.00' });
  });

  it('takes no object in prose for the answer', () => {
    expect(read(Reply, 'The note is {"reply": "a musing"}', 3).value).toEqual({});
  });

  it('takes bytes in step with the answer', () => {
    const bytes = (length) => read(Reply, JSON.stringify({ reply: 'x'.repeat(length) }), 4).bytes;
    expect(bytes(40_000)).toBeLessThan(10 * bytes(4000));
  });
});
