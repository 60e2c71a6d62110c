import type { Context, TypedResponse } from 'hono';
import type { HTTPException } from 'hono/http-exception';
import { streamSSE } from 'hono/streaming';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { bearer } from './guard.ts';
import type { Env } from './operation.ts';
import { type Problem, toProblem } from './problem.ts';
import type { Hold } from './service.ts';

export type Reply<Body, Status extends ContentfulStatusCode = 200> = Response &
  TypedResponse<Body, Status, 'json'>;

/** Adds nothing to the type of what a route's `json()` gives. */
type Streamed = Reply<never>;

export type ServerEvent = { readonly event?: string; readonly id?: number; readonly data: unknown };

const HEARTBEAT_MS = 15_000;

/** Replies hold users' and models' text: no browser may guess that it is a page, and no cache may keep it. */
export function replyText<Status extends ContentfulStatusCode = 200>(
  c: Context,
  text: string,
  type: string,
  status?: Status,
): Response & TypedResponse<string, Status, 'text'> {
  const headers = { 'Content-Type': type, 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' };
  // The type is only a label for hono/client.
  return c.newResponse(text, status ?? 200, headers) as Response & TypedResponse<string, Status, 'text'>;
}

/** As `c.json`, whose types cannot follow the recursion in `Data`. */
export function reply<Body, Status extends ContentfulStatusCode = 200>(
  c: Context,
  body: Body,
  status?: Status,
): Reply<Body, Status> {
  const response: Response = replyText(c, JSON.stringify(body), 'application/json', status);
  // As above.
  return response as Reply<Body, Status>;
}

export function replyError(error: unknown, c: Context<Env>): Response {
  // The host application's sign-in chose its own reply, such as a redirect.
  if (isHttpException(error)) return error.getResponse();
  const problem = problemOf(error, c);
  if (problem.status === 401) c.header('WWW-Authenticate', 'Bearer');
  if (problem.status === 429 || problem.status === 503) c.header('Retry-After', '1');
  return replyText(c, JSON.stringify(problem), 'application/problem+json', problem.status);
}

function problemOf(error: unknown, c: Context<Env>): Problem {
  return toProblem(error, c.get('keelson').logger, secretsOf(c));
}

/** What a request holds that must stay out of the log. */
export function secretsOf(c: Context): string[] {
  return [bearer(c) ?? '', c.req.header('cookie') ?? ''];
}

export function wantsStream(c: Context): boolean {
  return c.req.header('accept')?.includes('text/event-stream') ?? false;
}

/** Server-sent events. The next is taken only once the last was written, so a slow reader queues nothing. */
export function replyStream(c: Context<Env>, hold: Hold, events: AsyncIterable<ServerEvent>): Streamed {
  c.header('X-Accel-Buffering', 'no');
  const response = streamSSE(c, async (stream) => {
    let beating = false;
    const heartbeat = setInterval(() => {
      if (beating) return;
      beating = true;
      void stream.write(': heartbeat\n\n').then(() => (beating = false));
    }, HEARTBEAT_MS);
    const send = ({ event, id, data }: ServerEvent): Promise<void> =>
      stream.writeSSE({ event, id: id?.toString(), data: JSON.stringify(data) });
    stream.onAbort(() => hold.release());
    try {
      await stream.write('retry: 1000\n\n');
      for await (const event of events) {
        if (hold.signal.aborted) break;
        await send(event);
      }
    } catch (error) {
      if (!hold.signal.aborted) await send({ event: 'problem', data: problemOf(error, c) });
    } finally {
      clearInterval(heartbeat);
      hold.release();
    }
  });
  // Again a label for hono/client.
  return response as Streamed;
}

/** The one reply after which an EventSource does not reconnect. */
export function replyStreamOver(c: Context): Streamed {
  // Again a label for hono/client.
  return c.newResponse(null, 204) as Streamed;
}

/** By its shape, as Hono itself tells, because the host may have another copy of the class. */
function isHttpException(error: unknown): error is HTTPException {
  return error instanceof Error && 'getResponse' in error;
}
