/* A stand-in for Anthropic's Message Batches API, on loopback. It is plain JavaScript, so that benchmarks can load it. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const ROUTE = /^\/v1\/messages\/batches(?:\/(\w+))?(\/results)?$/;
const USAGE = { input_tokens: 1000, output_tokens: 100 };
const refusal = (type, message = type) => ({ type: 'error', error: { type, message } });

/**
 * `answer(params)` gives `{ json }`, `{ tool }`, `{ error }`, or `{ type: 'expired' | 'canceled' }`. A batch stays in
 * progress until `end()`. `intercept(stage)` is awaited at `submitting`, `submitted`, `polling` and `reading`, and may
 * give a status to answer with.
 */
export async function mockBatches(answer, { now = Date.now, intercept = async () => undefined } = {}) {
  const batches = [];
  let url;

  function resultOf({ custom_id, params }) {
    const reply = answer(params);
    if (reply.type) return { custom_id, result: reply };
    if (reply.error) return { custom_id, result: { type: 'errored', error: refusal(reply.error) } };
    const block = reply.tool
      ? { type: 'tool_use', id: `toolu_${params.messages.length}`, name: reply.tool, input: {} }
      : { type: 'text', text: JSON.stringify(reply.json) };
    const stop_reason = reply.tool ? 'tool_use' : 'end_turn';
    const message = { model: params.model, content: [block], stop_reason, usage: USAGE };
    return { custom_id, result: { type: 'succeeded', message } };
  }

  const shown = ({ id, createdAt, requests, results }) => ({
    id,
    created_at: new Date(createdAt).toISOString(),
    processing_status: results ? 'ended' : 'in_progress',
    request_counts: { [results ? 'succeeded' : 'processing']: requests.length },
    results_url: results ? `${url}/v1/messages/batches/${id}/results` : null,
  });

  async function reply(request) {
    const [known, id, results] = ROUTE.exec(request.url.split('?')[0]) ?? [];
    const batch = batches.find((each) => each.id === id);
    if (!known || (id && !batch)) return 404;
    if (request.method === 'POST') {
      const { requests } = await json(request);
      const ids = new Set(
        requests.map((each) => each.custom_id).filter((each) => /^[\w-]{1,64}$/.test(each)),
      );
      const refused = ids.size === requests.length ? await intercept('submitting') : 400;
      if (refused) return refused;
      const made = { id: `msgbatch_${batches.length}`, createdAt: now(), requests };
      batches.push(made);
      return (await intercept('submitted')) ?? JSON.stringify(shown(made));
    }
    if (!id) return JSON.stringify({ data: batches.map(shown).reverse(), has_more: false });
    if (!results) return (await intercept('polling')) ?? JSON.stringify(shown(batch));
    return (await intercept('reading')) ?? batch.results.map((each) => `${JSON.stringify(each)}\n`).join('');
  }

  const server = createServer(async (request, response) => {
    const body = await reply(request).catch(() => 500);
    response.writeHead(typeof body === 'number' ? body : 200, { 'content-type': 'application/json' });
    response.end(typeof body === 'number' ? JSON.stringify(refusal('api_error')) : body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${server.address().port}`;

  return {
    options: { apiKey: 'mock', baseURL: url },
    batches,
    /** The first message of every call that was submitted. */
    prompts: () =>
      batches.flatMap(({ requests }) => requests.map(({ params }) => params.messages[0].content[0].text)),
    end() {
      for (const batch of batches) batch.results ??= batch.requests.map(resultOf).reverse();
    },
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}
