import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createEngine, sqlite, workflow } from 'keelson';
import { createApp } from 'keelson/server';
import { expect, onTestFinished } from 'vitest';
import { setup } from 'xstate';
import { fakeClock } from '../../src/testing/fake-clock.ts';
import notes from './fixtures/notes.ts';
import payout from './fixtures/payout.ts';

export const TOKENS = [
  { name: 'reader', scopes: ['read'], secret: 'reader-secret-0123456789' },
  { name: 'runner', scopes: ['run'], secret: 'runner-secret-0123456789' },
  { name: 'finance', scopes: ['approve'], secret: 'finance-secret-0123456789' },
] as const;

export const as = (name: string) => ({ Authorization: `Bearer ${name}-secret-0123456789` });

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-server-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A workflow that is one step. */
export function oneStep(name: string, step, options = {}) {
  const machine = setup({ actors: { step } }).createMachine({
    context: ({ input }) => ({ input }),
    initial: 'working',
    states: {
      working: { invoke: { src: 'step', input: ({ context }) => context.input, onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  return workflow({ name, machine, ...options });
}

export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, info: at('info'), warn: at('warn'), error: at('error') };
}

export async function testEngine(options = {}) {
  const clock = fakeClock();
  const store = sqlite(':memory:');
  const engine = await createEngine({
    workflows: [payout, notes],
    store,
    clock,
    logger: recordingLogger(),
    ...options,
  });
  onTestFinished(async () => {
    // Even no grace is an alarm, and this clock rings none unless it is moved.
    await Promise.all([engine.close({ grace: 0 }), clock.advance(0)]);
  });
  return { engine, clock };
}

/** Calls a Hono app, or a server by its URL. A body that is not text or bytes is sent as JSON. */
export function client(target) {
  const send = (path: string, init = {}): Promise<Response> =>
    typeof target === 'string' ? fetch(target + path, init) : target.request(path, init);
  const call = async (path: string, init) => {
    const response = await send(path, init);
    const text = await response.text();
    const isJson = text !== '' && response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  };
  const post = (path: string, body?: unknown, headers = {}) =>
    call(path, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
  return {
    send,
    call,
    post,
    get: (path: string, headers = {}) => call(path, { headers }),
    start: async (name: string, input?: unknown, headers = {}) => {
      const { status, body } = await post(`/v1/workflows/${name}/runs?wait=30`, { input }, headers);
      expect({ status, body }).toMatchObject({ status: 201 });
      return body;
    },
    stream: async (path: string, headers = {}) =>
      eventReader(await send(path, { headers: { Accept: 'text/event-stream', ...headers } })),
  };
}

export async function testApp(appOptions = {}, engineOptions = {}) {
  const { engine, clock } = await testEngine(engineOptions);
  const logger = recordingLogger();
  const app = createApp(engine, { logger, ...appOptions });
  return { engine, clock, app, logged: logger.lines, ...client(app) };
}

/** Reads server-sent events one at a time. A comment comes as `{ comment }`. */
function eventReader(response: Response) {
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  const reader = response.body!.getReader();
  const decoder = new TextDecoder();
  let buffer = '';
  const next = async () => {
    while (!buffer.includes('\n\n')) {
      const { done, value } = await reader.read();
      if (done) return undefined;
      buffer += decoder.decode(value, { stream: true });
    }
    const block = buffer.slice(0, buffer.indexOf('\n\n'));
    buffer = buffer.slice(block.length + 2);
    const fields = Object.fromEntries(block.split('\n').map((line) => /^(\w*): (.*)$/s.exec(line)!.slice(1)));
    if ('' in fields) return { comment: fields[''] };
    return 'data' in fields ? { ...fields, data: JSON.parse(fields.data) } : next();
  };
  const until = async (wanted) => {
    const events = [];
    for (let event = await next(); event; event = wanted(event) ? undefined : await next())
      events.push(event);
    return events;
  };
  return { next, until, rest: () => until(() => false), drop: () => reader.cancel() };
}

export function problem(status: number, code: string, detail: string | RegExp = '') {
  return { status, body: { status, code, detail: expect.stringMatching(detail) } };
}
