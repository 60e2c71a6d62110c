// Stands in for the Messages API on loopback, in the launcher's process, so its CPU is nobody's.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const PIECES = 10;

/** Each answer is streamed in ten pieces, over `ms` in all. */
export async function mockApi(ms) {
  const server = createServer((request, response) => {
    answer(request, response, ms).catch((error) => response.destroy(error));
  });
  // A busy client would otherwise reuse a connection just as it is closed.
  server.keepAliveTimeout = 600_000;
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 16_384 }), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(request, response, ms) {
  const { model, messages } = await json(request);
  const text = JSON.stringify({ text: `${messages[0].content[0].text.split('\n').at(-1)}!` });
  const send = (type, fields) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const usage = { input_tokens: 40, output_tokens: 1 };
  send('message_start', {
    message: { id: 'msg', type: 'message', role: 'assistant', model, content: [], usage },
  });
  send('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
  const length = Math.ceil(text.length / PIECES);
  for (let piece = 0; piece < PIECES; piece++) {
    await sleep(ms / PIECES);
    const delta = { type: 'text_delta', text: text.slice(piece * length, (piece + 1) * length) };
    send('content_block_delta', { index: 0, delta });
  }
  send('content_block_stop', { index: 0 });
  send('message_delta', { delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 25 } });
  send('message_stop');
  response.end();
}
