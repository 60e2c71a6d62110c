import type { Change, ProgressEvent, RunProgress, StepEvent, StepSource } from '../core/progress.ts';

/* For browsers: once it is built, this file imports nothing. */

/** The part of a value that a model has written so far. No check has seen it. */
export type Draft<Value> = Value extends readonly (infer Item)[]
  ? readonly Draft<Item>[]
  : Value extends Date
    ? never
    : Value extends object
      ? { readonly [Key in keyof Value]?: Draft<Value[Key]> }
      : Value;

/**
 * The latest value of a step with `stream: true`. A `final` one is the step's output, which a later gate may still refuse.
 * Once the run is done, it stays only if the run's output holds it.
 */
export type StepProgress<Output = unknown> = StepSource &
  (
    | { readonly status: 'draft'; readonly value?: Draft<Output> }
    | { readonly status: 'final'; readonly value: Output }
    | { readonly status: 'withdrawn'; readonly value?: undefined }
  );

/** A run, as far as it has come. Later updates leave it as it is. */
export type Progress<Output = unknown> = RunProgress & {
  readonly steps: readonly StepProgress<Output>[];
  /** False while the connection is lost, and this is the last that was known. */
  readonly connected: boolean;
};

/** What `follow` takes. */
export type FollowOptions = {
  /** Where the API is, with its prefix if it is mounted under one. */
  readonly url: string;
  readonly runId: string;
  /** From `POST /v1/runs/:id/watchers`. A function is asked again when its token has expired. */
  readonly token: string | (() => string | Promise<string>);
  /** Ends the loop, without an error. */
  readonly signal?: AbortSignal;
};

/**
 * Why `follow` gave up. `code` is the server's, such as `unauthorized` once a token has expired, or `unreachable` if
 * no connection ever worked.
 *
 * @example
 * ```ts
 * import { follow, FollowError, type FollowOptions } from 'keelson/client';
 *
 * declare const options: FollowOptions;
 *
 * try {
 *   for await (const { state } of follow(options)) console.log(state);
 * } catch (error) {
 *   if (!(error instanceof FollowError) || error.code !== 'unauthorized') throw error;
 *   console.log('This link has expired.');
 * }
 * ```
 */
export class FollowError extends Error {
  override readonly name = 'FollowError';
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

// The server sends a comment every 15 seconds.
const SILENCE_MS = 45_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;
/** Connections that may fail before any has worked. A browser reports a refused origin as it does an outage. */
const FIRST_TRIES = 6;

/**
 * Gives a run's progress each time it changes, until the run is done. It reconnects by itself.
 *
 * @example
 * ```ts
 * import { follow } from 'keelson/client';
 *
 * declare const watcher: { runId: string; token: string }; // from POST /v1/runs/:id/watchers
 * declare const show: (text: string) => void;
 *
 * const updates = follow<{ reply: string }>({ url: '/flows', runId: watcher.runId, token: watcher.token });
 * for await (const { steps } of updates) show(steps.at(-1)?.value?.reply ?? '');
 * ```
 */
export async function* follow<Output = unknown>(options: FollowOptions): AsyncGenerator<Progress<Output>> {
  const { runId, token: source, signal } = options;
  const url = `${options.url.replace(/\/$/, '')}/v1/runs/${encodeURIComponent(runId)}/progress`;
  let token: string | undefined;
  let isRenewed = false;
  let last: Progress<Output> | undefined;
  for (let failures = 0; !signal?.aborted; failures++) {
    try {
      token ??= typeof source === 'string' ? source : await source();
      for await (last of connect<Output>(url, token, signal)) {
        [failures, isRenewed] = [0, false];
        yield last;
        if (last.status === 'done') return;
      }
    } catch (error) {
      if (error instanceof FollowError) {
        if (error.code !== 'unauthorized' || typeof source === 'string' || isRenewed) throw error;
        [token, isRenewed, failures] = [undefined, true, 0];
      } else if (token === undefined && failures + 1 >= FIRST_TRIES) throw error;
    }
    if (signal?.aborted) return;
    if (!last && failures + 1 >= FIRST_TRIES)
      throw new FollowError(
        'unreachable',
        `${url} gives no progress. Is this page's origin in allowedOrigins?`,
      );
    if (last?.connected) yield (last = { ...last, connected: false });
    await pause(
      Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2),
      signal,
    );
  }
}

/** One connection. It starts from nothing, because the server begins with all that still holds. */
async function* connect<Output>(
  url: string,
  token: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<Progress<Output>> {
  const steps = new Map<string, StepEvent>();
  let run: RunProgress | undefined;
  for await (const events of eventBatches(url, token, signal)) {
    const copies = new Set<unknown>();
    for (const { event, data } of events) {
      if (event === 'run') run = data;
      else if (event === 'step') steps.set(data.id, data);
      else if (event === 'draft') {
        const step = steps.get(data.id);
        const value = data.changes.reduce((draft, change) => changed(draft, change, copies), step?.value);
        if (step) steps.set(data.id, { ...step, value });
      }
    }
    // The caller says what its steps give.
    if (run) yield { ...run, steps: [...steps.values()] as StepProgress<Output>[], connected: true };
  }
}

/** Copies what lies on the change's path, once for each update, so that a page can compare by identity. */
function changed(value: unknown, change: Change, copies: Set<unknown>, depth = 0): unknown {
  const key = change.path[depth];
  if (key === undefined) return 'set' in change ? change.set : `${String(value)}${change.append}`;
  const copy = (): object =>
    typeof key === 'number' ? [...(Array.isArray(value) ? value : [])] : { ...Object(value) };
  const container: Record<string | number, unknown> = Object(copies.has(value) ? value : copy());
  copies.add(container);
  container[key] = changed(
    Object.hasOwn(container, key) ? container[key] : undefined,
    change,
    copies,
    depth + 1,
  );
  return container;
}

/** The events that arrive together. `EventSource` cannot send a token. */
async function* eventBatches(
  url: string,
  token: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<ProgressEvent[]> {
  const connection = new AbortController();
  const drop = (): void => connection.abort();
  const unlessSilent = <Result>(pending: Promise<Result>): Promise<Result> => {
    const timer = setTimeout(drop, SILENCE_MS);
    return pending.finally(() => clearTimeout(timer));
  };
  signal?.addEventListener('abort', drop);
  try {
    const headers = { Accept: 'text/event-stream', Authorization: `Bearer ${token}` };
    const response = await unlessSilent(fetch(url, { headers, signal: connection.signal }));
    if (response.status >= 500 || [408, 429].includes(response.status)) return;
    if (!response.ok || !response.body) {
      const { code = 'invalid_request', detail } = Object(await response.json().catch(() => ({})));
      throw new FollowError(code, detail ?? `${url} answered with ${response.status}.`);
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let [unfinished, event] = ['', ''];
    for (;;) {
      const { done, value } = await unlessSilent(reader.read());
      if (done) return;
      const lines = value.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      const events: ProgressEvent[] = [];
      for (const line of lines) {
        if (line.startsWith('event: ')) event = line.slice('event: '.length);
        // The server writes each event's JSON on one line.
        if (line.startsWith('data: '))
          events.push({ event, data: JSON.parse(line.slice('data: '.length)) } as ProgressEvent);
      }
      if (events.length > 0) yield events;
    }
  } finally {
    signal?.removeEventListener('abort', drop);
    drop();
  }
}

function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}
