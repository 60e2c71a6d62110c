/* Servers on loopback for the AI SDK's provider packages: one that streams given events, and OpenAI's chat API on top. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** `handle(body, index)` gives `{ events, stall? }`, or `{ status, error, headers }`. */
export async function mockEvents(handle) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming);
    const { status = 200, error, headers, events, stall } = await handle(body, requests.push(body) - 1);
    response.writeHead(status, {
      'content-type': error ? 'application/json' : 'text/event-stream',
      ...headers,
    });
    if (error) return response.end(JSON.stringify({ error }));
    response.write(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    return stall || response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, requests, close };
}

const USAGE = { prompt_tokens: 100, completion_tokens: 10 };

/** A reply is `{ json | text, reasoning, tools, finish, usage }`, where `usage: null` reports none, or as above. */
export function mockOpenAi(script) {
  return mockEvents(async (body, index) => {
    const reply = typeof script === 'function' ? await script(body, index) : script[index];
    if (reply.error || reply.events) return reply;
    const { text = JSON.stringify(reply.json), reasoning, tools, usage = USAGE } = reply;
    const calls = tools?.map(({ name, input }, at) => ({
      index: at,
      id: `call_${index}_${at}`,
      type: 'function',
      function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
    }));
    const deltas = [
      reasoning && { reasoning_content: reasoning },
      ...(text ? [text.slice(0, 3), text.slice(3)] : []).map((content) => ({ content })),
      calls && { tool_calls: calls },
    ];
    const finish = { delta: {}, finish_reason: reply.finish ?? (calls ? 'tool_calls' : 'stop') };
    const choices = [...deltas.filter(Boolean).map((delta) => ({ delta })), finish];
    const events = choices.map((choice) => ({ model: body.model, choices: [{ index: 0, ...choice }] }));
    return { events: [...events, ...(usage ? [{ choices: [], usage }] : [])] };
  });
}
