import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { Client } from '@modelcontextprotocol/client';
import { createMcpHandler, InMemoryTransport } from '@modelcontextprotocol/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agent, mcpTools } from '../../src/index.ts';
import { shop } from '../support/mcp-shop.mjs';
import { HAIKU, runStep } from '../support/model-runs.ts';

const clerk = (tools) =>
  agent({ input: z.object({}), output: z.object({}), model: HAIKU, prompt: () => 'Count', tools });
const ask = (name, item) => ({ name, input: { item } });
const counting = [{ tools: [ask('stock', 'tea')] }, { json: {} }];

async function connected(calls = []) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'test', version: '1' });
  await shop(calls).connect(far);
  await client.connect(near);
  onTestFinished(() => client.close());
  return client;
}

test("only allowed tools are offered or run, and the server's errors go back to the model", async () => {
  const calls = [];
  const tools = mcpTools({ client: (_input, { deps }) => deps.shop, allow: { stock: 'read' } });
  const script = [
    { tools: [ask('stock', 'tea'), ask('discard', 'tea'), ask('stock', 'unicorn'), ask('stock', 'x')] },
    { json: {} },
  ];
  const { requests } = await runStep(clerk(tools), {}, script, { deps: { shop: await connected(calls) } });
  expect(requests[0]!.body.tools).toMatchObject([
    { name: 'stock', description: 'Counts an item', input_schema: { required: ['item'] } },
  ]);
  expect(requests[1]!.body.messages[2]!.content).toMatchObject([
    { is_error: false, content: '7 of tea' },
    { is_error: true, content: expect.stringContaining('no tool "discard"') },
    { is_error: true, content: expect.stringContaining('never had one') },
    { is_error: true, content: expect.stringContaining('item') },
  ]);
  expect(calls).toEqual(['stock', 'stock']);
});

test('a name that the server lacks fails the step before any call, after one listing', async () => {
  const client = await connected();
  const listTools = vi.spyOn(client, 'listTools');
  const { run } = await runStep(clerk(mcpTools({ client, allow: { stock: 'read', price: 'read' } })), {}, []);
  expect(run).toMatchObject({
    usage: { modelCalls: 0 },
    error: { message: expect.stringContaining('no tool "price". It has: stock, discard') },
  });
  expect(listTools).toHaveBeenCalledOnce();
});

test('a server can be a command', async () => {
  const args = [fileURLToPath(new URL('../support/mcp-shop.mjs', import.meta.url)), '--stdio'];
  const { requests } = await runStep(
    clerk(mcpTools({ server: { command: process.execPath, args }, allow: { stock: 'read' } })),
    {},
    counting,
  );
  expect(requests[1]!.last).toBe('7 of tea');
});

test('a server can be an address, with headers', async () => {
  const handler = createMcpHandler(() => shop());
  const fetch = (request) =>
    request.headers.get('x-shop') === 'open' ? handler.fetch(request) : new Response(null, { status: 403 });
  const http = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  onTestFinished(() => void http.close());
  await once(http, 'listening');
  const at = (headers) =>
    clerk(
      mcpTools({
        server: { url: `http://127.0.0.1:${http.address().port}/mcp`, headers },
        allow: { stock: 'read' },
      }),
    );
  expect((await runStep(at({ 'x-shop': 'open' }), {}, counting)).requests[1]!.last).toBe('7 of tea');
  expect((await runStep(at({}), {}, [])).run.error?.message).toContain('The MCP server could not be reached');
});

test('a tool that writes needs allowWrites, and a list of names is refused', () => {
  const server = { command: 'unused' };
  expect(() => clerk(mcpTools({ server, allow: { discard: 'write' } }))).toThrow('allowWrites');
  expect(() => mcpTools({ server, allow: ['stock'] })).toThrow('allow must name each tool');
  expect(() => mcpTools({ allow: { stock: 'read' } })).toThrow('either client or server');
});

test('a dotted name, a union at the root and structured content all reach the model', async () => {
  const by = (name) => ({ type: 'object', properties: { [name]: { type: 'string' } }, required: [name] });
  const inputSchema = { anyOf: [by('id'), { $ref: '#/$defs/Mail' }], $defs: { Mail: by('mail') } };
  const client = {
    listTools: async () => ({ tools: [{ name: 'crm.find', inputSchema }] }),
    callTool: vi.fn(async () => ({
      content: [{ type: 'text', text: 'Found' }],
      structuredContent: { owed: 7 },
    })),
  };
  const script = [{ tools: [{ name: 'crm_find', input: { id: '1' } }] }, { json: {} }];
  const { requests, notes } = await runStep(
    clerk(mcpTools({ client, allow: { 'crm.find': 'read' } })),
    {},
    script,
  );
  expect(requests[0]!.body.tools).toMatchObject([
    {
      name: 'crm_find',
      description: expect.stringContaining('anyOf'),
      input_schema: { properties: { id: {}, mail: {} } },
    },
  ]);
  expect(notes('tool')).toMatchObject([{ name: 'crm.find', output: 'Found\n{"owed":7}' }]);
  const [call, { timeout }] = client.callTool.mock.calls[0];
  expect([call.name, timeout > 86_400_000]).toEqual(['crm.find', true]);
});

test('a server that speaks only the current protocol is reached', async () => {
  const handler = createMcpHandler(() => shop(), { legacy: 'reject' });
  const server = serve({ fetch: handler.fetch, hostname: '127.0.0.1', port: 0 });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const tools = mcpTools({
    server: { url: `http://127.0.0.1:${server.address().port}` },
    allow: { stock: 'read' },
  });
  expect((await runStep(clerk(tools), {}, counting)).requests[1]!.last).toBe('7 of tea');
});

test('arguments under a stray key do not reach the server', async () => {
  const inputSchema = { type: 'object', properties: { status: { type: 'string' } } };
  const client = { listTools: async () => ({ tools: [{ name: 'find', inputSchema }] }), callTool: vi.fn() };
  const script = [{ tools: [{ name: 'find', input: { arguments: { status: 'open' } } }] }, { json: {} }];
  const { requests } = await runStep(clerk(mcpTools({ client, allow: { find: 'read' } })), {}, script);
  expect(requests[1]!.last).toContain('"arguments" is not a field');
  expect(client.callTool).not.toHaveBeenCalled();
});
