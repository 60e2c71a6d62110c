// Stands in for your own site: it starts a run for its visitor, and gives the page a token for that run alone.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const { KEELSON_URL: url = 'http://127.0.0.1:4100', KEELSON_TOKEN: secret = '', PORT = 3000 } = process.env;

const FILES = new Map([
  ['/', ['text/html', new URL('index.html', import.meta.url)]],
  ['/client.js', ['text/javascript', new URL(import.meta.resolve('keelson/client'))]],
]);

// A real site keeps this with its visitor's session.
const runs = new Map();

async function api(path, body) {
  const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${secret}` };
  const response = await fetch(url + path, {
    method: body ? 'POST' : 'GET',
    headers,
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

async function ask(question) {
  const run = await api('/v1/workflows/answer/runs', { input: { question } });
  const { runId, token } = await api(`/v1/runs/${run.id}/watchers`, { expires: '15m' });
  runs.set(token, runId);
  return { url, runId, token };
}

// The run's output, and not a step's: a person may have corrected the reply, or the chart replaced it.
async function answer(token) {
  const { outcome, output } = await api(`/v1/runs/${runs.get(token)}`);
  return outcome === 'verified' || outcome === 'unverified' ? { outcome, reply: output.reply } : {};
}

const ACTIONS = new Map([
  ['/ask', ask],
  ['/answer', answer],
]);

const server = createServer(async (request, response) => {
  const [type, file] = FILES.get(request.url) ?? [];
  if (file) return response.writeHead(200, { 'Content-Type': type }).end(readFileSync(file));
  const action = ACTIONS.get(request.url);
  if (request.method !== 'POST' || !action) return response.writeHead(404).end();
  try {
    // A real site signs its visitor in here.
    response.end(JSON.stringify(await action(await text(request))));
  } catch (error) {
    console.error(error.message);
    response.writeHead(502).end();
  }
});
server.listen(PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
