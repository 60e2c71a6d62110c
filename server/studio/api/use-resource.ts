import { useLayoutEffect, useState } from 'preact/hooks';
import { useStore } from '../store.ts';
import { type ApiError, get, toApiError } from './client.ts';
import { revision } from './connection.ts';

/** With neither, it is loading. With both, `data` is from before the error. */
export type Resource<Body> = { readonly data?: Body; readonly error?: ApiError };

type Options = {
  /** Reads it again this often while the tab is in view. */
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
      const result = await load(key, stop.signal).then(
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
    void read();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, current, everyMs]);

  if (state.key === key) return state;
  return keep ? { data: state.data } : {};
}
