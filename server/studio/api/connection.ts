import type { ServerStatus } from '../../service.ts';
import { createStore } from '../store.ts';
import { api } from './client.ts';
import { follow } from './follow.ts';

export const connection = createStore<{ readonly status?: ServerStatus; readonly lost: boolean }>({
  lost: false,
});

/** Rises when all that is shown may be out of date: after a reload, a lost connection or a change. */
export const revision = createStore(0);

export function refresh(): void {
  revision.set(revision.get() + 1);
}

export function watchServer(signal: AbortSignal): void {
  void follow(
    {
      url: () => api(['status']),
      onEvents(events) {
        const before = connection.get();
        const last = events.findLast(({ event }) => event === 'message');
        if (!last) return;
        const status: ServerStatus = JSON.parse(last.data);
        connection.set({ status, lost: false });
        if (before.lost || (before.status && before.status.load !== status.load)) refresh();
      },
      onLost: () => connection.set({ ...connection.get(), lost: true }),
    },
    signal,
  );
}
