import { Hono } from 'hono';
import type { Page } from '../../src/core/engine.ts';
import type { Entry } from '../../src/core/log.ts';
import { jsonBytes, PAGE_BYTES } from '../../src/core/size.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import { entriesOf } from '../pages.ts';
import { LogPage } from '../schemas/replies.ts';
import { reply, replyStream, replyStreamOver, type ServerEvent, wantsStream } from '../reply.ts';
import { LogQuery, ResumeHeader } from '../schemas/requests.ts';
import type { RouteEngine } from '../tenant.ts';

export const logRoutes = new Hono<Env>().get(
  '/v1/runs/:id/log',
  operation({
    id: 'getLog',
    summary: "Read a run's log, or follow it live",
    scopes: ['read'],
    query: LogQuery,
    header: ResumeHeader,
    reply: LogPage,
    media: ['text/event-stream'],
  }),
  async (c) => {
    const service = c.get('keelson');
    const query = c.req.valid('query');
    // A browser reconnects to the URL that it began with, so the header is the later word.
    const after = c.req.valid('header')['Last-Event-ID'] ?? query.cursor ?? query.after ?? 0;
    if (!wantsStream(c)) return reply(c, await logPage(engineOf(c), c.req.param('id'), after, query.limit));

    const run = await engineOf(c).get(c.req.param('id'));
    if (run.status === 'done' && after >= run.seq) return replyStreamOver(c);
    const hold = service.holdEngine(c.req.raw.signal);
    return replyStream(c, hold, logEvents(engineOf(c), run.id, after, hold.signal));
  },
);

/** Ends early when its entries are large: each may hold a step's whole input. */
async function logPage(engine: RouteEngine, id: string, after: number, limit = 1000): Promise<Page<Entry>> {
  const items: Entry[] = [];
  let room = PAGE_BYTES;
  for await (const entry of entriesOf(engine, id, after, limit + 1)) {
    room -= jsonBytes(entry, room) + 1;
    if (items.length === limit || (items.length > 0 && room < 0))
      return { items, next: String(items.at(-1)?.seq) };
    items.push(entry);
  }
  return { items, next: null };
}

/** Only entries carry an id, so a reconnection resumes from the last entry, whatever text came after it. */
async function* logEvents(
  engine: RouteEngine,
  id: string,
  after: number,
  signal: AbortSignal,
): AsyncIterable<ServerEvent> {
  const speaking = new Map<number, number>();
  let last = after;
  for await (const item of engine.watch(id, { after, signal })) {
    if (item.type === 'text') {
      const { type: _type, text: _text, ...call } = item;
      if ((speaking.get(call.invocation) ?? call.task) !== call.task) yield { event: 'reset', data: call };
      speaking.set(call.invocation, call.task);
      yield { event: 'text', data: item };
    } else {
      if (item.type === 'step.finished' || item.type === 'step.failed' || item.type === 'step.stopped') {
        speaking.delete(item.invocation);
      }
      last = item.seq;
      yield { id: item.seq, data: item };
    }
  }
  if (signal.aborted) return;
  // A watch also ends when its engine closes, and then the client has to come back.
  const { status, outcome, seq } = await engine.get(id);
  if (status === 'done' && last >= seq) yield { event: 'end', data: { outcome } };
}
