import { request } from './client.ts';
import { eventsIn, type ServerEvent } from './events.ts';

const RECONNECT_MS = 1000;

type Follower = {
  /** Asked again for each connection, so that it can resume. */
  readonly url: () => string;
  readonly onEvents: (events: readonly ServerEvent[]) => void;
  readonly onLost?: () => void;
};

/**
 * Follows a stream until `signal` aborts, and reconnects when it breaks. A hidden tab lets go of it,
 * because a browser allows only six connections to a host across all tabs.
 */
export async function follow({ url, onEvents, onLost }: Follower, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const attempt = new AbortController();

    document.addEventListener('visibilitychange', () => attempt.abort(), { signal: attempt.signal });
    try {
      if (!document.hidden) {
        const { body, status } = await request(url(), {
          headers: { Accept: 'text/event-stream' },
          signal: AbortSignal.any([signal, attempt.signal]),
        });
        // The server's word for a stream that is over.
        if (status === 204) return;
        if (body) for await (const events of eventsIn(body)) onEvents(events);
      }
    } catch {
      if (!signal.aborted && !attempt.signal.aborted) onLost?.();
    } finally {
      attempt.abort();
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
