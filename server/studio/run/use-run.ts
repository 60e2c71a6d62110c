import { useLayoutEffect, useState } from 'preact/hooks';
import type { Page } from '../../../src/core/engine.ts';
import type { Entry, LiveText } from '../../../src/core/log.ts';
import type { Run } from '../../../src/core/run.ts';
import { LIMITS } from '../../limits.ts';
import { api, type ApiError, get, toApiError } from '../api/client.ts';
import { refresh, revision } from '../api/connection.ts';
import type { ServerEvent } from '../api/events.ts';
import { useResource } from '../api/use-resource.ts';
import { follow } from '../api/follow.ts';

/** However fast a run goes, it is drawn and read again only this often. */
const BATCH_MS = 100;
const ENDED_POLL_MS = 3000;

type LiveRun = {
  readonly run?: Run;
  readonly entries: readonly Entry[];
  /** What each model call in flight has said so far, by invocation. */
  readonly speech: ReadonlyMap<number, string>;
  readonly error?: ApiError;
  /** The run had ended when it was last heard of, and so has its stream. */
  readonly isOver?: boolean;
};

/** A run and its whole log, followed while it goes on. */
export function useRun(id: string): LiveRun {
  const [live, setLive] = useState<LiveRun>({ entries: [], speech: new Map() });
  useLayoutEffect(() => {
    const watcher = new Watcher(id, setLive);
    // A retry, a reload or a new connection may bring a run back to life.
    const unsubscribe = revision.subscribe(() => void watcher.start());
    void watcher.start();
    return () => {
      unsubscribe();
      watcher.stop();
    };
  }, [id]);

  // Someone else may retry it.
  const later = live.isOver ? api(['runs', id, 'log'], { after: live.entries.length, limit: 1 }) : undefined;
  const hasGoneOn = Boolean(useResource<Page<Entry>>(later, { everyMs: ENDED_POLL_MS }).data?.items.length);
  useLayoutEffect(() => {
    if (hasGoneOn) refresh();
  }, [hasGoneOn]);
  return live;
}

class Watcher {
  readonly #id: string;
  readonly #publish: (live: LiveRun) => void;
  readonly #speech = new Map<number, string>();
  #run: Run | undefined;
  #entries: readonly Entry[] = [];
  #stop = new AbortController();
  #flushing = false;
  #isBehind = false;
  #isOver = false;

  constructor(id: string, publish: (live: LiveRun) => void) {
    this.#id = id;
    this.#publish = publish;
  }

  async start(): Promise<void> {
    this.stop();
    const { signal } = (this.#stop = new AbortController());
    try {
      const [run] = await Promise.all([get<Run>(api(['runs', this.#id]), signal), this.#readLog(signal)]);
      this.#run = run;
      this.#isOver = run.status === 'done' && run.seq === this.#entries.length;
      this.#show();
      if (this.#isOver) return;
      if (run.seq < this.#entries.length) void this.#flush();
      await follow({ url: () => this.#logUrl(), onEvents: (events) => this.#take(events) }, signal);
      // The stream was over before it began.
      if (!signal.aborted) this.#take([{ event: 'end', data: '' }]);
    } catch (error) {
      if (!signal.aborted) this.#show(toApiError(error));
    }
  }

  stop(): void {
    this.#stop.abort();
  }

  #logUrl(limit?: number): string {
    return api(['runs', this.#id, 'log'], { after: this.#entries.length, limit });
  }

  async #readLog(signal: AbortSignal): Promise<void> {
    for (let more = true; more;) {
      const { items, next } = await get<Page<Entry>>(this.#logUrl(LIMITS.logPageSize), signal);
      this.#append(items);
      more = next !== null;
    }
  }

  #append(entries: readonly Entry[]): void {
    const fresh = entries.filter(({ seq }) => seq > this.#entries.length);
    if (fresh.length > 0) this.#entries = this.#entries.concat(fresh);
  }

  #take(events: readonly ServerEvent[]): void {
    const entries: Entry[] = [];
    for (const { event, data } of events) {
      if (event === 'end') {
        this.#isOver = true;
        this.stop();
      }
      if (event !== 'message' && event !== 'text') continue;
      const item: Entry | LiveText = JSON.parse(data);
      if (item.type === 'text') {
        this.#speech.set(item.invocation, (this.#speech.get(item.invocation) ?? '') + item.text);
      } else {
        entries.push(item);
        if ('task' in item) this.#speech.delete(item.invocation);
      }
    }
    this.#append(entries);
    void this.#flush();
  }

  async #flush(): Promise<void> {
    this.#isBehind = true;
    if (this.#flushing) return;
    this.#flushing = true;
    while (this.#isBehind) {
      this.#isBehind = false;
      if (this.#run && this.#run.seq < this.#entries.length) {
        // If this fails, so has the connection, and its return starts the watcher again.
        this.#run = await get<Run>(api(['runs', this.#id])).catch(() => this.#run);
      }
      this.#show();
      await new Promise((resolve) => setTimeout(resolve, BATCH_MS));
    }
    this.#flushing = false;
  }

  #show(error?: ApiError): void {
    this.#publish({
      run: this.#run,
      entries: this.#entries,
      speech: new Map(this.#speech),
      error,
      isOver: this.#isOver,
    });
  }
}
