import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { ModelRequest } from '../../src/core/model.ts';
import { anthropic, type AnthropicOptions } from '../../src/model/anthropic/index.ts';
import { tempFolder } from '../faults/processes.ts';
import { MOCK_KEY, mockAnthropic, type Reply } from '../support/mock-anthropic.ts';

const ZERO = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const saying = (text: string): ModelRequest['messages'] => [
  { role: 'user', content: [{ type: 'text', text }] },
];
const request: ModelRequest = { model: 'claude-sonnet-5-6', maxTokens: 100, messages: saying('Hello') };
const { signal } = new AbortController();

async function serve(replies: Reply[], options: AnthropicOptions = {}) {
  const mock = await mockAnthropic(replies);
  onTestFinished(mock.close);
  const model = anthropic({ ...mock.options, ...options });
  return {
    mock,
    model,
    call: (changes: Partial<ModelRequest> = {}) => model.call({ ...request, ...changes }, { signal }),
  };
}

afterEach(() => vi.unstubAllEnvs());

describe('an answer', () => {
  test('streams its text, and reports its tokens and the model that answered', async () => {
    const usage = { input: 10, output: 20, cacheRead: 30, cacheWrite: 40 };
    const { model } = await serve([{ text: 'Good day', model: 'claude-sonnet-5-6-20261101', usage }]);
    const pieces: string[] = [];
    expect(await model.call(request, { signal, onText: (text) => pieces.push(text) })).toEqual({
      type: 'answer',
      model: 'claude-sonnet-5-6-20261101',
      content: [{ type: 'text', text: 'Good day' }],
      stop: 'end',
      tokens: usage,
    });
    expect(pieces).toEqual(['Good', ' day']);
  });

  test.each([
    ['end_turn', 'end'],
    ['stop_sequence', 'end'],
    ['tool_use', 'toolCalls'],
    ['pause_turn', 'paused'],
    ['max_tokens', 'truncated'],
    ['model_context_window_exceeded', 'truncated'],
    ['refusal', 'refused'],
    ['schema_enforcement_failed', 'malformed'],
    ['a_reason_from_the_future', 'malformed'],
  ])('that stops with %s is %s, with its usage', async (reason, stop) => {
    const { call } = await serve([{ text: '{"a":', stop: reason, usage: { output: 7 } }]);
    const schema = { type: 'object', properties: {}, additionalProperties: false };
    expect(await call({ schema })).toMatchObject({ type: 'answer', stop, tokens: { output: 7 } });
  });
});

describe('a request', () => {
  test('carries images and PDFs, and no half of an emoji', async () => {
    const { mock, call } = await serve([{ text: 'ok' }]);
    const content = [
      { type: 'text', text: 'a😀 b😀'.slice(0, -1) },
      { type: 'image', mediaType: 'image/png', data: 'aW1n' },
      { type: 'pdf', data: 'cGRm' },
    ] as const;
    await call({ messages: [{ role: 'user', content }] });
    expect(mock.requests[0]!.body.messages[0]!.content).toEqual([
      { type: 'text', text: 'a😀 b\uFFFD' },
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'aW1n' } },
      { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'cGRm' } },
    ]);
  });

  test('caches the system prompt, and the transcript only where there are tools', async () => {
    const { mock, call } = await serve([{ text: 'ok' }, { text: 'ok' }]);
    await call({ system: 'Be brief' });
    await call({ tools: [{ name: 'look', description: 'Looks', schema: { type: 'object' } }] });
    const [single, looping] = mock.requests.map(({ body }) => body);
    expect(single!.system).toEqual([
      { type: 'text', text: 'Be brief', cache_control: { type: 'ephemeral' } },
    ]);
    expect(single!.messages[0]!.content).toEqual([{ type: 'text', text: 'Hello' }]);
    expect(looping!.messages[0]!.content).toMatchObject([{ cache_control: { type: 'ephemeral' } }]);
  });
});

describe('a failure', () => {
  test.each([
    [400, 'rejected'],
    [401, 'rejected'],
    [404, 'rejected'],
    [409, 'unavailable'],
    [413, 'rejected'],
    [429, 'unavailable'],
    [500, 'unavailable'],
    [529, 'unavailable'],
  ])('with status %i is %s, costs nothing, and is not tried again', async (status, type) => {
    const { mock, call } = await serve([{ status, message: 'the reason' }]);
    expect(await call()).toMatchObject({
      type,
      status,
      tokens: ZERO,
      message: expect.stringContaining('the reason'),
    });
    expect(mock.requests).toHaveLength(1);
  });

  test.each([
    [{ 'retry-after': '7' }, 7000],
    [{ 'retry-after': '7', 'retry-after-ms': '250' }, 250],
    [{ 'retry-after': 'Wed, 01 Jan 2020 00:00:00 GMT' }, 0],
    [{ 'retry-after': 'soon' }, undefined],
    [{}, undefined],
  ])('with the headers %o asks for a wait of %s', async (headers, retryAfter) => {
    const { call } = await serve([{ status: 429, headers }]);
    expect(await call()).toMatchObject({ retryAfter });
  });

  test.each(['cut', 'end', 'overloaded', 'stall'] as const)(
    'inside the stream (%s) leaves the usage unknown',
    async (fault) => {
      const { call } = await serve(
        [{ text: 'Good day', fault }],
        fault === 'stall' ? { stallTimeout: 300 } : {},
      );
      const result = await call();
      expect(result.type).toBe('unavailable');
      expect(result.tokens).toBeUndefined();
    },
  );

  test('to send any headers in time leaves the usage unknown', async () => {
    const { call } = await serve([{ delay: new Promise(() => {}) }], { stallTimeout: 50 });
    expect(await call()).toEqual({ type: 'unavailable', message: expect.stringContaining('did not answer') });
  });

  test('to connect costs nothing, and names the reason', async () => {
    const { mock, call } = await serve([]);
    await mock.close();
    expect(await call()).toEqual({
      type: 'unavailable',
      message: expect.stringContaining('ECONNREFUSED'),
      tokens: ZERO,
    });
  });

  test('never holds the key, even where the server repeats it', async () => {
    const { call } = await serve([{ status: 401, message: `${MOCK_KEY} is not a key` }]);
    expect(await call()).toMatchObject({
      message: expect.stringMatching(/401 \[redacted\] is not a key.*ANTHROPIC_API_KEY/),
    });
  });
});

test('aborting closes the connection', async () => {
  const { mock, model } = await serve([{ text: 'Good day', fault: 'stall' }]);
  const controller = new AbortController();
  const result = await model.call(request, { signal: controller.signal, onText: () => controller.abort() });
  expect(result.type).toBe('unavailable');
  expect(await mock.requests[0]!.closed).toBe(true);
});

describe('settings', () => {
  test('come from the environment, at the first call', async () => {
    const { mock } = await serve([{ text: 'ok' }]);
    const model = anthropic();
    vi.stubEnv('ANTHROPIC_BASE_URL', mock.url);
    vi.stubEnv('ANTHROPIC_API_KEY', ' from-the-environment\n');
    await model.call(request, { signal });
    expect(mock.requests[0]!.headers.authorization).toBe('Bearer from-the-environment');
  });

  test('without a key name the fix, and nothing is sent', async () => {
    const { mock, model, call } = await serve([], { apiKey: '' });
    const message = expect.stringMatching(/ANTHROPIC_API_KEY.*--offline/);
    expect(() => model.ready?.()).toThrow(expect.objectContaining({ code: 'missing_api_key', message }));
    expect(await call()).toEqual({ type: 'rejected', message, tokens: ZERO });
    expect(mock.requests).toEqual([]);
  });

  test.each([{ apiKey: 'secret\nkey' }, { baseURL: 'secret:8080' }])(
    '%o are refused without being shown',
    async (options) => {
      const { model } = await serve([], options);
      const message = expect.not.stringContaining('secret');
      expect(() => model.ready?.()).toThrow(expect.objectContaining({ code: 'invalid_config', message }));
    },
  );

  test('can be a client, which then makes no retries of its own', async () => {
    const { mock } = await serve([{ status: 529 }]);
    const model = anthropic({ client: new Anthropic({ ...mock.options, maxRetries: 5 }) });
    expect(await model.call(request, { signal })).toMatchObject({ type: 'unavailable', status: 529 });
    expect(mock.requests).toHaveLength(1);
  });
});

describe('with no key', () => {
  /** The tokens that a call was sent with, under these variables. */
  async function tokensSent(variables, replies) {
    const mock = await mockAnthropic(replies);
    onTestFinished(mock.close);
    const env = { API_KEY: '', AUTH_TOKEN: '', CONFIG_DIR: tempFolder(), BASE_URL: mock.url, ...variables };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(`ANTHROPIC_${name}`, value);
    const model = anthropic();
    model.ready();
    expect(await model.call(request, { signal })).toMatchObject({ type: 'answer' });
    return mock.requests.map(({ headers }) => headers.authorization);
  }

  test("a profile's token is used", async () => {
    const folder = tempFolder();
    const files = {
      configs: { authentication: { type: 'user_oauth' } },
      credentials: { type: 'oauth_token', access_token: 'mine' },
    };
    for (const [kind, value] of Object.entries(files)) {
      mkdirSync(join(folder, kind));
      writeFileSync(join(folder, kind, 'work.json'), JSON.stringify(value), { mode: 0o600 });
    }
    expect(await tokensSent({ PROFILE: 'work', CONFIG_DIR: folder }, [{ text: 'Hi' }])).toEqual([
      'Bearer mine',
    ]);
  });

  test('a federated identity gets a token, and another after a 401', async () => {
    const identity = { ORGANIZATION_ID: 'org', FEDERATION_RULE_ID: 'rule', IDENTITY_TOKEN: 'jwt' };
    expect(await tokensSent(identity, [{ status: 401 }, { text: 'Hi' }])).toEqual([
      'Bearer token-0',
      'Bearer token-1',
    ]);
  });
});
