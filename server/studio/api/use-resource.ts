import { useLayoutEffect, useState } from 'preact/hooks';
import { createStore, useStore } from '../store.ts';
import { type ApiError, get, toApiError } from './client.ts';
import { revision } from './connection.ts';

/** With neither, it is loading. With both, `data` is from before the error. */
export type Resource<Body> = { readonly data?: Body; readonly error?: ApiError };

/** Why each resource that still shows its earlier data could not be read again. The shell warns of these. */
export const staleReasons = createStore<readonly ApiError[]>([]);

/** A poll that hangs must not pass for one that found nothing new. */
const POLL_TIMEOUT_MS = 20_000;

type Options = {
  /** Reads it again this often while the tab is in view, and on coming back to it. */
  readonly everyMs?: number;
  /** Goes on giving the last key's data while the next loads. */
  readonly keep?: boolean;
};

/** What a GET of `url` gives, kept up to date. Without a `url` nothing is read. */
export function useResource<Body>(url: string | undefined, options?: Options): Resource<Body> {
  return useLoaded(url, (key, signal) => get<Body>(key, signal), options);
}

/** As `useResource`, for what takes more than one request. `key` must say all that `load` depends on. */
export function useLoaded<Body>(
  key: string | undefined,
  load: (key: string, signal: AbortSignal) => Promise<Body>,
  { everyMs, keep }: Options = {},
): Resource<Body> {
  const [state, setState] = useState<Resource<Body> & { readonly key?: string }>({});
  const current = useStore(revision);

  useLayoutEffect(() => {
    if (key === undefined) return undefined;
    const stop = new AbortController();
    let timer: number | undefined;
    const read = async (): Promise<void> => {
      clearTimeout(timer);
      timer = undefined;
      const limit = everyMs ? [AbortSignal.timeout(POLL_TIMEOUT_MS)] : [];
      const result = await load(key, AbortSignal.any([stop.signal, ...limit])).then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error: toApiError(error) }),
      );
      if (stop.signal.aborted) return;
      setState((before) => ({ ...(before.key === key && before), key, ...result }));
      later();
    };
    const later = (): void => {
      if (everyMs) timer = window.setTimeout(() => (document.hidden ? later() : void read()), everyMs);
    };
    // Someone who comes back to the tab should not act on what it showed when they left.
    addEventListener('focus', () => timer !== undefined && void read(), { signal: stop.signal });
    void read();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, current, everyMs]);

  const stale =
    state.key === key && state.data !== undefined && !isAnswer(state.error) ? state.error : undefined;
  useLayoutEffect(() => {
    if (!stale) return undefined;
    staleReasons.set([...staleReasons.get(), stale]);
    return () => staleReasons.set(staleReasons.get().filter((each) => each !== stale));
  }, [stale]);

  if (state.key === key) return state;
  return keep ? { data: state.data } : {};
}

/** That a thing is gone is news for its view to tell, and no failure to read it. */
function isAnswer(error: ApiError | undefined): boolean {
  return /^(approval_closed|not_eligible|(approval|workflow)_not_found)$/.test(error?.code ?? '');
}
