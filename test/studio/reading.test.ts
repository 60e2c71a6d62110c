import { expect, test } from 'vitest';
import { eventsIn } from '../../server/studio/api/events.ts';
import { glance } from '../../server/studio/values/preview.ts';
import { childrenAround } from '../../src/core/chart-states.ts';
import { invocationsIn } from '../../src/history/invocations.ts';
import { dollars, relative, revealed, span, words } from '../../server/studio/ui/format.ts';

const at = '2026-03-06T07:00:00.000Z';

test('invocations nest inside their fan-outs and children, which carry their cost', () => {
  const started = (invocation, state, kind, item) => ({
    type: 'step.started',
    at,
    invocation,
    state,
    kind,
    item,
  });
  const tokens = { input: 10, output: 5, cacheRead: 1, cacheWrite: 0 };
  const invocations = invocationsIn([
    started(1, 'all', 'fanOut'),
    started(2, 'all', 'workflow', [0]),
    started(3, 'all', 'workflow', [1]),
    started(4, 'all/asking', 'llm', [1]),
    started(5, 'all/asking', 'llm', [0]),
    { type: 'model.answered', at, invocation: 4, tokens, usd: 0.5 },
    { type: 'model.failed', at, invocation: 5, tokens, usd: 0.25 },
    { type: 'step.finished', at, invocation: 4, ms: 0 },
    { type: 'run.ended', at },
  ]);
  expect(invocations.map(({ id, depth, usd, status }) => [id, depth, usd, status])).toEqual([
    [1, 0, 0.75, 'stopped'],
    [2, 1, 0.25, 'stopped'],
    [5, 2, 0.25, 'stopped'],
    [3, 1, 0.5, 'stopped'],
    [4, 2, 0.5, 'finished'],
  ]);
  expect(invocations[0].tokens).toBe(32);
});

test('a slash in a state’s own name is no child', () => {
  expect(childrenAround('in\\/out.a/b[1]/c')).toEqual(['in\\/out.a', 'in\\/out.a/b[1]']);
});

test('events are read whole, wherever the stream is cut', async () => {
  const bytes = Buffer.from(
    'retry: 1000\n\n: heartbeat\n\nid: 1\ndata: "請求"\n\nevent: end\ndata: {}\n\ndata: cut',
  );
  const events = [];
  for await (const batch of eventsIn(ReadableStream.from([...bytes].map((byte) => Uint8Array.of(byte)))))
    events.push(...batch);
  expect(events).toEqual([
    { event: 'message', data: '"請求"' },
    { event: 'end', data: '{}' },
  ]);
});

test('amounts, times and names are put in words', () => {
  expect([0, 0.0000567, 0.5, 1234.5].map(dollars)).toEqual(['$0', '$0.000057', '$0.50', '$1,234.50']);
  expect([59_000, 3_660_000, 172_799_000].map((ms) => span(ms, 2))).toEqual([
    'less than a minute',
    '1 hour 1 minute',
    '1 day 23 hours',
  ]);
  expect(relative(at, Date.parse(at) - 604_799_000)).toBe('in 7 days');
  expect(relative(at, Date.parse(at) + 7_300_000)).toBe('2 hours ago');
  expect(['refundAmount', 'customer_id', '金額'].map(words)).toEqual([
    'Refund amount',
    'Customer ID',
    '金額',
  ]);
  expect(revealed('\u202e001$')).toBe('[U+202E]001$');
});

test('a preview never shows the size of an omitted value as a figure', () => {
  expect(glance({ omitted: 20_002 })).toEqual({ amounts: '', rest: 'too large to preview' });
  expect(glance({ amount: 5, pdf: { omitted: 20_002 } }).amounts).toBe('Amount: 5');
  expect(glance({ omitted: 3 }).amounts).toBe('Omitted: 3');
});
