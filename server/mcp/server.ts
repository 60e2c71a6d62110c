import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { McpServer } from '@modelcontextprotocol/server';
import { KeelsonError } from '../../src/core/errors.ts';
import { LIMITS } from '../limits.ts';
import type { Call } from '../service.ts';
import { callTool, listTools } from './tools.ts';

type Sdk = typeof import('@modelcontextprotocol/server');

const INSTRUCTIONS =
  'Each workflow tool starts a durable run. Give it an idempotencyKey, so that a repeated call starts nothing twice. ' +
  'A result is a checked success only if its `verified` is true. Only a person can decide an approval.';

function missing(cause: unknown): KeelsonError {
  const message = 'Serving MCP needs its server package. Run: npm install @modelcontextprotocol/server';
  return new KeelsonError('missing_dependency', message, { cause });
}

export async function loadSdk(): Promise<Sdk> {
  // Bundlers take an import for optional only if it is awaited directly inside a `try`.
  try {
    return await import('@modelcontextprotocol/server');
  } catch (cause) {
    throw missing(cause);
  }
}

async function loadStdio(): Promise<typeof import('@modelcontextprotocol/server/stdio')> {
  try {
    return await import('@modelcontextprotocol/server/stdio');
  } catch (cause) {
    throw missing(cause);
  }
}

/** Not `registerTool`, which would parse the input: the engine does that, and a transform must apply once. */
function createServer(
  sdk: Sdk,
  call: Omit<Call, 'signal'>,
  secrets: readonly string[],
  pending = new Set<Promise<unknown>>(),
): McpServer {
  const mcp = new sdk.McpServer({ name: 'keelson', version: '1' }, { instructions: INSTRUCTIONS });
  mcp.server.registerCapabilities({ tools: {} });
  mcp.server.setRequestHandler('tools/list', () => ({ tools: listTools(call) }));
  mcp.server.setRequestHandler('tools/call', ({ params }, { mcpReq: { signal } }) => {
    const result = callTool({ ...call, signal }, params.name, params.arguments ?? {}, secrets);
    pending.add(result);
    return result.finally(() => pending.delete(result));
  });
  return mcp;
}

/** Answers one request, whose body has been read. Nothing is kept, so any process can answer the next. */
export async function answerMcp(
  call: Call,
  { url, method, headers }: Request,
  parsedBody: unknown,
  secrets: readonly string[],
): Promise<Response> {
  const sdk = await loadSdk();
  // A subscription would be a stream that the server neither counts nor ends, and nothing is ever sent on one.
  const handler = sdk.createMcpHandler(() => createServer(sdk, call, secrets), { maxSubscriptions: 0 });
  return handler.fetch(new Request(url, { method, headers, signal: call.signal }), { parsedBody });
}

/** Serves one client until its input ends or the signal aborts. Calls that wait then get their run as it is. */
export async function serveMcp(call: Call, input: Readable, output: Writable): Promise<void> {
  const { service, signal } = call;
  const [sdk, stdio] = [await loadSdk(), await loadStdio()];
  const pending = new Set<Promise<unknown>>();
  const transport = new stdio.StdioServerTransport(input, output, { maxBufferSize: LIMITS.bodyBytes });
  const server = stdio.serveStdio(() => createServer(sdk, call, [], pending), {
    transport,
    onerror: ({ message }) => service.logger.warn({ error: message }, 'An MCP message failed'),
  });
  // The transport also closes by itself, after a message that is too large.
  const { onclose } = transport;
  transport.onclose = () => {
    onclose?.();
    input.destroy();
    output.end();
  };
  await finished(output, { signal }).catch(() => {});
  service.drain();
  await Promise.all(pending);
  // The replies are written a few promises later.
  await nextTurn();
  await server.close();
}
