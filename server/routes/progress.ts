import { type Context, Hono } from 'hono';
import { milliseconds } from '../../src/core/duration.ts';
import { bearer } from '../guard.ts';
import { LIMITS } from '../limits.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import { overLimit } from '../problem.ts';
import { checkWatcher, expiryOf, signWatcher } from '../progress/token.ts';
import { reply, replyStream } from '../reply.ts';
import { Watcher } from '../schemas/replies.ts';
import { NewWatcher } from '../schemas/requests.ts';

const PROGRESS = '/v1/runs/:id/progress';

export const progressRoutes = new Hono<Env>()
  .post(
    '/v1/runs/:id/watchers',
    operation({
      id: 'createWatcher',
      summary: "Make a token for one run's progress, to give to a browser",
      scopes: ['read'],
      json: NewWatcher,
      reply: Watcher,
      status: 201,
    }),
    async (c) => {
      const lifetime = milliseconds(c.req.valid('json').expires ?? '1h', 'expires', 'invalid_request');
      if (lifetime > LIMITS.watcherSeconds * 1000)
        throw overLimit(
          400,
          'watcherSeconds',
          `expires is over its limit of ${LIMITS.watcherSeconds} seconds.`,
        );
      const { id: runId } = await engineOf(c).get(c.req.param('id'));
      const [key] = await c.get('keelson').signingKeys();
      const expiry = Math.ceil(Date.now() + lifetime);
      const token = signWatcher(key, runId, expiry);
      return reply(c, { runId, token, expiresAt: new Date(expiry).toISOString() }, 201);
    },
  )
  .get(
    PROGRESS,
    operation({
      id: 'getProgress',
      summary: "Follow a run's progress, with a watcher's token",
      scopes: [],
      media: ['text/event-stream'],
      async identify(c) {
        // Before any refusal, so that a page can read why.
        allowOrigin(c);
        await checkWatcher(() => c.get('keelson').signingKeys(), c.req.param('id') ?? '', bearer(c));
        return { name: 'watcher', scopes: [] };
      },
    }),
    async (c) => {
      const { progressEvents } = await import('../progress/events.ts');
      const run = await engineOf(c).get(c.req.param('id'));
      const hold = c.get('keelson').holdEngine(c.req.raw.signal);
      const expiry = setTimeout(() => hold.release(), expiryOf(bearer(c)) - Date.now()).unref();
      hold.signal.addEventListener('abort', () => clearTimeout(expiry));
      return replyStream(c, hold, progressEvents(engineOf(c), run, hold.signal));
    },
  );

/** Apart from the others, since a browser's preflight has no token and is no operation. */
export const preflightRoutes = new Hono<Env>().options(PROGRESS, (c) => {
  c.get('keelson').guard.checkSite(c);
  allowOrigin(c);
  return c.body(null, 204, {
    'Access-Control-Allow-Headers': 'Authorization',
    'Access-Control-Max-Age': '600',
  });
});

/** Call it once the guard has checked the site, which refuses any origin that is not allowed. */
function allowOrigin(c: Context): void {
  c.header('Access-Control-Allow-Origin', c.req.header('origin'));
  c.header('Vary', 'Origin');
}
