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
    const hidden = new AbortController();
    const letGo = (): void => hidden.abort();
    document.addEventListener('visibilitychange', letGo);
    try {
      if (!document.hidden) {
        const { body } = await request(url(), {
          headers: { Accept: 'text/event-stream' },
          signal: AbortSignal.any([signal, hidden.signal]),
        });
        if (body) for await (const events of eventsIn(body)) onEvents(events);
      }
    } catch {
      if (!signal.aborted && !hidden.signal.aborted) onLost?.();
    }
    document.removeEventListener('visibilitychange', letGo);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
