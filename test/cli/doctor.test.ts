import { beforeEach, expect, test, vi } from 'vitest';
import { openMock } from '../support/model-runs.ts';
import { keelson, project } from './cli.ts';

function healthy({ body, turn, last }) {
  if (body.max_tokens < 100) return { text: '{"sto', stop: 'max_tokens' };
  if (!body.tools) return { json: { kind: 'refund', lines: [], due: null } };
  if (turn > 1) return { json: { code: last }, usage: { cacheRead: body.system ? 4200 : 0 } };
  return { thinking: body.thinking && 'Hm', tools: [{ name: 'look', input: { shelf: 3 } }] };
}

beforeEach(() => void project());

async function doctor(handler, flags = '--json') {
  const mock = await openMock(handler);
  for (const [name, value] of Object.entries(mock.env)) vi.stubEnv(name, value);
  const ran = await keelson(`doctor ${flags}`);
  const results = Object.fromEntries(
    ran.json?.findings?.map(({ assumption, result }) => [assumption, result]) ?? [],
  );
  return { ...ran, results, mock };
}

test('says what it may spend, and which assumptions hold, without the key', async () => {
  const { status, stdout, stderr, mock } = await doctor(healthy, '');
  expect([status, mock.requests.length]).toEqual([0, 6]);
  expect(stderr).toContain('up to 6 times, for at most $0.5');
  expect(stdout.match(/^\w+(?=: holds)/gm)).toEqual([
    'schemas',
    'usage',
    'truncation',
    'tools',
    'caching',
    'thinking',
  ]);
  expect(stdout).not.toContain(mock.options.apiKey);
});

test.each([
  ['schemas', 'fails', ({ index }) => index === 0 && { text: 'A refund.' }],
  [
    'truncation',
    'fails',
    ({ index }) => index === 1 && { text: '{', stop: 'max_tokens', usage: { output: 90 } },
  ],
  ['truncation', 'fails', ({ index }) => index === 1 && { json: { story: 'Long.' } }],
  ['tools', 'fails', ({ index }) => index === 2 && { json: { code: 'guess' } }],
  ['caching', 'not shown', ({ index, last }) => index === 3 && { json: { code: last } }],
  ['thinking', 'fails', ({ index }) => index === 5 && { status: 400 }],
  ['thinking', 'skipped', ({ index }) => index === 4 && { status: 529 }],
])('reports %s as "%s" (%#)', async (assumption, result, fault) => {
  const { results, status } = await doctor((request) => fault(request) || healthy(request));
  expect([results[assumption], status]).toEqual([result, { fails: 1, skipped: 3, 'not shown': 0 }[result]]);
});

test('blames only the assumption that an error is about', async () => {
  const { results } = await doctor((request) =>
    request.index === 0 ? { text: 'A refund.' } : healthy(request),
  );
  expect(Object.keys(results).filter((name) => results[name] !== 'holds')).toEqual(['schemas']);
  const keyless = await doctor(() => ({ status: 401 }));
  expect(new Set(Object.values(keyless.results))).toEqual(new Set(['skipped']));
});

test('skips what could cost more than the maximum, and calls no model that has no price', async () => {
  const { results, json } = await doctor(healthy, 'claude-opus-5-6 --max-cost 0.02 --json');
  expect(results).toMatchObject({ schemas: 'skipped', truncation: 'holds', tools: 'skipped' });
  expect(json.calls).toBe(1);
  expect((await keelson('doctor mystery')).stderr).toContain('"mystery" has no price');
});
