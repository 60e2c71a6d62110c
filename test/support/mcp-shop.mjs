import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

/** A small MCP server. Run with --stdio, it serves on standard input and output. */
export function shop(calls = []) {
  const server = new McpServer({ name: 'shop', version: '1.0.0' });
  const inputSchema = z.object({ item: z.string().min(2) });
  const add = (name, description, answer) =>
    server.registerTool(name, { description, inputSchema }, ({ item }) => {
      calls.push(name);
      return { content: [{ type: 'text', text: answer(item) }] };
    });
  add('stock', 'Counts an item', (item) => {
    if (item === 'unicorn') throw new Error('We have never had one');
    return `7 of ${item}`;
  });
  add('discard', 'Throws an item away', () => 'Gone');
  return server;
}

if (process.argv.includes('--stdio')) serveStdio(() => shop());
