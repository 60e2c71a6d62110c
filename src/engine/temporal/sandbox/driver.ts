import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  proxyLocalActivities,
  rootCause,
  setHandler,
  sleep,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type Activities,
  type Address,
  type Answer,
  attributesOf,
  type Commit,
  type Head,
  INPUT_UPDATE,
  type Known,
  type Listing,
  MAX_PAYLOAD,
  type Miss,
  type News,
  NEWS_SIGNAL,
  type Opening,
  type Request,
  type Wake,
} from '../protocol.ts';
import { Alarm } from './alarm.ts';
import { Work } from './work.ts';

// Local, so that a revision is recorded in the same workflow task as the activities and timers that it starts.
const kernel = proxyLocalActivities<Activities>({ startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } });

/*
 * Temporal ends an execution at 51,200 events or 50 MB, and takes 2,000 updates. A running activity cannot be
 * handed to the next execution, so this one goes on as new: from the first mark if none is running; from the
 * second it starts no more; at the third it lets go of them.
 */
const SOON = { events: 2000, bytes: 8e6, updates: 500 };
const DRAIN = { events: 10_000, bytes: 20e6, updates: 1200 };
const NOW = { events: 40_000, bytes: 40e6, updates: 1900 };

// One workflow task may send 4 MB, so a large revision gets one to itself.
const LARGE = 400_000;
const BATCH = 200;
// While a run is at work, lists may be this far behind.
const LISTING_MS = 1000;

/** Reports are about the past, so they go before whatever would fire the timers that are due now. */
const ORDER = ['result', 'oversized', 'lost', 'unbegun', 'full', 'cancelled', 'request', 'tick'];

type Letter = { readonly news: News; readonly reply?: (answer: Answer) => void };

/** Drives one run. It holds the state only as patches that it cannot read, and decides nothing about the run. */
export class Driver {
  readonly #lease: number;
  readonly #work: Work;
  readonly #inbox: Letter[] = [];
  readonly #patches: string[] = [];
  readonly #alarm = new Alarm(() => this.#inbox.push({ news: { type: 'tick' } }));
  readonly #listingAlarm = new Alarm(() => this.#list());
  #last: Commit;
  #listed: Listing | undefined;
  /** `after` counts from 1970 here, by Temporal's clock. */
  #wake: Wake = null;
  #updates = 0;
  #unsent = 0;
  #full = false;

  constructor({ commit, lease }: Opening) {
    this.#lease = lease;
    this.#last = commit;
    this.#work = new Work(lease, (task, report) => this.#inbox.push({ news: { ...report, task } }));
    if (!workflowInfo().continuedFromExecutionRunId) this.#listed = commit.listing;
  }

  drive(): Promise<void> {
    CancellationScope.current().cancelRequested.catch(() =>
      this.#inbox.push({ news: { type: 'cancelled' } }),
    );
    setHandler(defineSignal<[News]>(NEWS_SIGNAL), (news) => void this.#inbox.push({ news }));
    setHandler(defineUpdate<Answer, [Request]>(INPUT_UPDATE), (news) => {
      this.#updates++;
      return new Promise((reply) => this.#inbox.push({ news, reply }));
    });
    return CancellationScope.nonCancellable(() => this.#loop());
  }

  async #loop(): Promise<void> {
    const work = this.#work;
    this.#take(this.#last);
    this.#setAlarm(this.#last.wake, workflowInfo().runStartTime.getTime());
    for (;;) {
      if (this.#reached(NOW)) work.abandon();
      if (this.#inbox.length > 0) await this.#advance();
      if (this.#inbox.length === 0 && allHandlersFinished()) {
        if (this.#finished) return;
        if (this.#renewable) await this.#renew();
      }
      if (this.#launchable) work.launch(this.#head);
      const news = (): boolean => this.#inbox.length > 0;
      const settled = (): boolean => allHandlersFinished() && (this.#finished || this.#renewable);
      // What was left over is launched in a later workflow task.
      await (this.#launchable
        ? condition(news, 1)
        : condition(() => news() || settled() || this.#launchable));
    }
  }

  get #head(): Head {
    return { revision: this.#last.revision, mark: this.#last.mark };
  }

  get #address(): Address {
    return { ...this.#head, execution: workflowInfo().runId };
  }

  get #finished(): boolean {
    const work = this.#work;
    return this.#last.over && work.running === 0 && !work.calling && !work.canLaunch;
  }

  get #renewable(): boolean {
    return this.#reached(SOON) && this.#work.running === 0;
  }

  get #launchable(): boolean {
    return this.#work.canLaunch && !this.#reached(DRAIN) && !this.#renewable;
  }

  #reached({ events, bytes, updates }: typeof SOON): boolean {
    const { historyLength, historySize } = workflowInfo();
    return !this.#full && (historyLength >= events || historySize >= bytes || this.#updates >= updates);
  }

  async #advance(): Promise<void> {
    const rank = ({ news }: Letter): number => ORDER.indexOf(news.type);
    const batch = this.#inbox.sort((a, b) => rank(a) - rank(b)).slice(0, BATCH);
    const news = batch.map((letter) => letter.news);
    const { idle } = this.#work;
    const { refusals, again, wake, commit } = await this.#ask((known) =>
      kernel.advance({ ...known, news, idle }),
    );
    if (commit) this.#take(commit);
    this.#setAlarm(wake, Date.now());
    this.#work.add(again);
    for (const [index, { reply }] of this.#inbox.splice(0, refusals.length).entries()) {
      const refused = refusals[index];
      reply?.(refused ? { refused } : { address: this.#address });
    }
    this.#unsent += commit?.patch.length ?? 0;
    if (this.#unsent < LARGE) return;
    this.#unsent = 0;
    await sleep(1);
  }

  /** A failure here fails the workflow task and not the run, so Temporal tries again, on any worker. */
  async #ask<Reply extends { type: string }>(call: (known: Known) => Promise<Reply | Miss>): Promise<Reply> {
    const known = { head: this.#head, size: this.#last.size };
    try {
      const first = await call(known);
      // With the patches it cannot miss.
      return (first.type === 'miss' ? await call({ ...known, patches: this.#patches }) : first) as Reply;
    } catch (error) {
      throw new Error(rootCause(error), { cause: error });
    }
  }

  #take(commit: Commit): void {
    this.#last = commit;
    this.#patches.push(commit.patch);
    for (const task of commit.stop) this.#work.stop(task);
    this.#work.add(
      commit.start,
      commit.notices.map((notice) => ({ address: this.#address, ...notice })),
    );
    if (commit.listing === this.#listed) return;
    if (commit.listing.status !== 'running' || this.#listed?.status !== 'running') this.#list();
    else this.#listingAlarm.set(0, LISTING_MS);
  }

  #setAlarm(wake: Wake, from: number): void {
    this.#wake = wake && { at: wake.at, after: from + wake.after };
    if (wake) this.#alarm.set(wake.at, from + wake.after - Date.now());
    else this.#alarm.clear();
  }

  #list(): void {
    const { listing } = this.#last;
    if (listing === this.#listed) return;
    this.#listed = listing;
    upsertSearchAttributes(attributesOf(listing));
    upsertMemo({ keelson: listing.summary ?? '' });
  }

  /** Goes on as a new execution. It returns only if there is news to deal with first. */
  async #renew(): Promise<void> {
    const { patch } = await this.#ask(kernel.checkpoint);
    if (this.#inbox.length > 0) return;
    const wake = this.#wake && { at: this.#wake.at, after: this.#wake.after - Date.now() };
    const commit = { ...this.#last, ...this.#work.left, patch: patch ?? '', stop: [], wake };
    if (patch === null || JSON.stringify(commit).length > MAX_PAYLOAD) {
      this.#full = true;
      this.#inbox.push({ news: { type: 'full' } });
      return;
    }
    this.#list();
    return continueAsNew<(opening: Opening) => Promise<void>>({ commit, lease: this.#lease });
  }
}
