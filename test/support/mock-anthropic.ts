/*
 * A strict stand-in for Anthropic's Messages API, on loopback, for the real SDK to talk to.
 *
 *   const mock = await mockAnthropic([{ status: 529 }, { json: { kind: 'refund' } }]);
 *   const model = anthropic(mock.options);      // or give a process mock.env
 *   await mock.close();
 *
 * It imports no test runner and nothing from src, so that benchmarks can load it too.
 */
import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Block,
  blocksOf,
  type Body,
  checkRequest,
  conversationBefore,
  fingerprint,
  type Memory,
} from './mock-anthropic-rules.ts';

export type Reply = {
  /** The answer, sent as JSON text. */
  readonly json?: unknown;
  readonly text?: string;
  readonly thinking?: string;
  readonly tools?: readonly { readonly name: string; readonly input?: unknown }[];
  /** Default `tool_use` with tools, and otherwise `end_turn`. */
  readonly stop?: string;
  /** The category of a refusal. */
  readonly category?: string;
  /** The model that answers. Default: the one asked for. */
  readonly model?: string;
  /** Default: a token for every four bytes. */
  readonly usage?: {
    readonly input?: number;
    readonly output?: number;
    readonly cacheRead?: number;
    readonly cacheWrite?: number;
  };
  /** An HTTP error instead of an answer, such as 429 or 529. */
  readonly status?: number;
  readonly message?: string;
  readonly errorCode?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Milliseconds, or a promise, to wait for before any reply. */
  readonly delay?: number | Promise<unknown>;
  /** A promise to wait for halfway through the stream. */
  readonly pause?: Promise<unknown>;
  /** Halfway through the stream: go silent, drop the connection, end it cleanly, or send an overload event. `early` sends that before any content. */
  readonly fault?: 'stall' | 'cut' | 'end' | 'overloaded' | 'early';
};

export type MockRequest = {
  readonly index: number;
  readonly body: Body;
  readonly headers: IncomingHttpHeaders;
  /** The text of the system prompt, of the first message, and of the last with its tool results. */
  readonly system: string;
  readonly prompt: string;
  readonly last: string;
  /** 1 for a conversation's first request, and one more for each answer in it. */
  readonly turn: number;
  /** Resolves when the connection is done with: true if it closed before the reply was whole. */
  readonly closed: Promise<boolean>;
};

export type Handler = (request: MockRequest) => Reply | Promise<Reply>;

export type MockAnthropic = {
  readonly url: string;
  /** For `anthropic(options)`. */
  readonly options: { readonly apiKey: string; readonly baseURL: string };
  /** For a process of its own. */
  readonly env: { readonly ANTHROPIC_API_KEY: string; readonly ANTHROPIC_BASE_URL: string };
  readonly requests: readonly MockRequest[];
  /** Why requests were turned down as the API would have. A test expects none. */
  readonly rejected: readonly string[];
  /** The most requests that were open at once. */
  readonly peak: () => number;
  /** The request with this index, once it has come. */
  readonly request: (index: number) => Promise<MockRequest>;
  readonly close: () => Promise<void>;
};

export const MOCK_KEY = 'mock-key-0123456789';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  500: 'api_error',
  529: 'overloaded_error',
};

/** Replies from a list, in order (a request past its end gets a 400), or from a handler. */
export async function mockAnthropic(script: readonly Reply[] | Handler): Promise<MockAnthropic> {
  const handle: Handler =
    typeof script === 'function'
      ? script
      : ({ index }) =>
          script[index] ?? { status: 400, message: `The script has only ${script.length} replies` };
  const memory: Memory = { thoughts: new Map(), calls: new Map(), paused: new Set() };
  const requests: MockRequest[] = [];
  const rejected: string[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  let [open, peak] = [0, 0];

  const server = createServer((incoming, response) => {
    peak = Math.max(peak, ++open);
    const closed = once(response, 'close').then(() => (open--, !response.writableEnded));
    const serve = async (): Promise<void> => {
      const { headers, method, url = '' } = incoming;
      if (url === '/v1/oauth/token')
        return sendJson(response, { access_token: `token-${requests.length}`, expires_in: 3600 });
      if (method !== 'POST' || url.split('?')[0] !== '/v1/messages')
        return sendError(response, { status: 404 });
      if (!headers.authorization && !headers['x-api-key']) return sendError(response, { status: 401 });
      const body: Body = JSON.parse(await readText(incoming));
      checkRequest(body, memory);
      const request = { index: requests.length, body, headers, closed, ...summary(body) };
      requests.push(request);
      arrivals.emit('request');
      const reply = await handle(request);
      await (typeof reply.delay === 'number' ? sleep(reply.delay, undefined, { ref: false }) : reply.delay);
      if (reply.status) sendError(response, reply);
      else sendAnswer(response, request, reply, memory);
    };
    serve().catch((error: Error) => {
      if (response.destroyed) return;
      rejected.push(error.message);
      sendError(response, { status: 400, message: error.message });
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    options: { apiKey: MOCK_KEY, baseURL: url },
    env: { ANTHROPIC_API_KEY: MOCK_KEY, ANTHROPIC_BASE_URL: url },
    requests,
    rejected,
    peak: () => peak,
    async request(index) {
      while (!requests[index]) await once(arrivals, 'request');
      return requests[index];
    },
    async close() {
      const closing = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closing;
    },
  };
}

function summary({ system, messages }: Body): Pick<MockRequest, 'system' | 'prompt' | 'last' | 'turn'> {
  const textOf = (content: Body['system']): string =>
    blocksOf(content)
      .map((block) => block.text ?? block.content)
      .filter((text) => typeof text === 'string')
      .join('\n');
  return {
    system: textOf(system),
    prompt: textOf(messages[0]?.content),
    last: textOf(messages.at(-1)?.content),
    turn: 1 + messages.filter(({ role }) => role === 'assistant').length,
  };
}

function sendJson(response: ServerResponse, value: unknown): void {
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

function sendError(response: ServerResponse, { status = 400, message, errorCode, headers }: Reply): void {
  const type = ERROR_TYPES[status] ?? 'invalid_request_error';
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(
    JSON.stringify({
      type: 'error',
      error: { type, message: message ?? type, details: errorCode && { error_code: errorCode } },
    }),
  );
}

function compose({ body, index }: MockRequest, reply: Reply, memory: Memory): Block[] {
  const content: Block[] = [];
  const { thinking } = reply;
  const signature = `signature-${index}`;
  if (thinking !== undefined) {
    content.push({ type: 'thinking', thinking, signature });
    memory.thoughts.set(signature, { thinking, after: conversationBefore(body, body.messages.length) });
  }
  const text = reply.text ?? JSON.stringify(reply.json);
  if (text !== undefined) content.push({ type: 'text', text });
  for (const [position, { name, input = {} }] of (reply.tools ?? []).entries()) {
    const id = `toolu_${index}_${position}`;
    content.push({ type: 'tool_use', id, name, input });
    if (thinking !== undefined) memory.calls.set(id, signature);
  }
  if (reply.stop === 'pause_turn') memory.paused.add(fingerprint(content));
  return content;
}

function sendAnswer(response: ServerResponse, request: MockRequest, reply: Reply, memory: Memory): void {
  const { body, index } = request;
  const content = compose(request, reply, memory);
  const tokens = (value: unknown): number => Math.ceil(Buffer.byteLength(JSON.stringify(value)) / 4);
  const usage = {
    input_tokens: reply.usage?.input ?? tokens(body),
    output_tokens: reply.usage?.output ?? Math.min(tokens(content), body.max_tokens),
    cache_read_input_tokens: reply.usage?.cacheRead ?? 0,
    cache_creation_input_tokens: reply.usage?.cacheWrite ?? 0,
    inference_geo: body.inference_geo ?? null,
  };
  const message = {
    id: `msg_${index}`,
    type: 'message',
    role: 'assistant',
    model: reply.model ?? body.model,
  };
  const stop = {
    stop_reason: reply.stop ?? (reply.tools?.length ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    stop_details: reply.category
      ? { type: 'refusal', category: reply.category, explanation: 'Not this.' }
      : null,
  };
  response.writeHead(200, {
    'content-type': body.stream ? 'text/event-stream' : 'application/json',
    ...reply.headers,
  });
  if (!body.stream) return void response.end(JSON.stringify({ ...message, ...stop, content, usage }));

  const events: Block[] = [
    {
      type: 'message_start',
      message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: 'ping' },
    ...content.flatMap(blockEvents),
    { type: 'message_delta', delta: stop, usage: { output_tokens: usage.output_tokens } },
    { type: 'message_stop' },
  ];
  const sent =
    reply.fault || reply.pause
      ? events.slice(0, reply.fault === 'early' ? 1 : Math.ceil(events.length / 2))
      : events;
  if (reply.fault === 'overloaded' || reply.fault === 'early')
    sent.push({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
  const textOf = (some: Block[]): string =>
    some.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  const stream = textOf(sent);
  void reply.pause?.then(() => response.end(textOf(events.slice(sent.length))));
  if (reply.fault === 'stall' || reply.pause) response.write(stream);
  else if (reply.fault === 'cut') response.write(stream, () => response.socket?.end());
  else response.end(stream);
}

function blockEvents(block: Block, index: number): Block[] {
  const pieces = (type: string, field: string, text: string): object[] => {
    const middle = Math.ceil(text.length / 2);
    return [text.slice(0, middle), text.slice(middle)].map((piece) => ({ type, [field]: piece }));
  };
  const [start, deltas] =
    block.type === 'text'
      ? [{ text: '' }, pieces('text_delta', 'text', String(block.text))]
      : block.type === 'thinking'
        ? [
            { thinking: '', signature: '' },
            [
              ...pieces('thinking_delta', 'thinking', String(block.thinking)),
              { type: 'signature_delta', signature: block.signature },
            ],
          ]
        : [{ input: {} }, pieces('input_json_delta', 'partial_json', JSON.stringify(block.input))];
  return [
    { type: 'content_block_start', index, content_block: { ...block, ...start } },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
}
