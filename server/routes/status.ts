import { Hono } from 'hono';
import { KeelsonError } from '../../src/core/errors.ts';
import { type Env, operation } from '../operation.ts';
import { Caller, ServerStatus } from '../schemas/replies.ts';
import { reply, replyStream, type ServerEvent, wantsStream } from '../reply.ts';
import type { Service } from '../service.ts';

export const statusRoutes = new Hono<Env>()
  .get('/healthz', async (c) => {
    const service = c.get('keelson');
    // A load balancer's probe has no token, and names the server by its address.
    if (service.guard.open) service.guard.checkSite(c);
    if (service.draining) throw new KeelsonError('engine_closed', 'The server is shutting down.');
    await service.health();
    return reply(c, { status: 'ok' as const });
  })
  .get('/v1/me', operation({ id: 'getCaller', summary: 'Who am I', scopes: [], reply: Caller }), (c) =>
    reply(c, { ...c.get('keelsonCaller'), signedIn: !c.get('keelson').guard.open }),
  )
  .get(
    '/v1/status',
    operation({
      id: 'getStatus',
      summary: 'Whether the workflows loaded, now or after each reload',
      scopes: [],
      reply: ServerStatus,
      media: ['text/event-stream'],
    }),
    (c) => {
      const service = c.get('keelson');
      if (!wantsStream(c)) return reply(c, service.status);
      const hold = service.hold(c.req.raw.signal);
      return replyStream(c, hold, statusEvents(service, hold.signal));
    },
  );

/** The status now, and after each swap. A slow reader skips to the latest. */
async function* statusEvents(service: Service, signal: AbortSignal): AsyncIterable<ServerEvent> {
  let wake = (): void => {};
  const stop = service.onSwap(() => wake());
  signal.addEventListener('abort', () => wake());
  try {
    while (!signal.aborted) {
      const changed = new Promise<void>((resolve) => (wake = resolve));
      yield { data: service.status };
      await changed;
    }
  } finally {
    stop();
  }
}
