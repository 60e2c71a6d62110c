import { Hono } from 'hono';
import { z } from 'zod';
import { readJson } from '../body.ts';
import { callOf, type Env, operation } from '../operation.ts';
import { HttpError } from '../problem.ts';
import { secretsOf } from '../reply.ts';

const mcp = operation({ id: 'mcp', summary: 'MCP', scopes: ['read', 'run'], reply: z.object() });

export const mcpRoutes = new Hono<Env>()
  .post('/mcp', mcp, async (c) => {
    const body = await readJson(c.req);
    const { answerMcp } = await import('../mcp/server.ts');
    return answerMcp(callOf(c), c.req.raw, body, secretsOf(c));
  })
  // Clients ask for a stream and end their session, and take only a 405 to mean that there is neither.
  .on(['GET', 'DELETE'], '/mcp', mcp, (c) => {
    c.header('Allow', 'POST');
    throw new HttpError(405, 'invalid_request', 'Use POST here. This MCP server keeps no sessions.');
  });
