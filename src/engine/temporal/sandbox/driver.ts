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
  attributesOf,
  type Commit,
  INPUT_UPDATE,
  type InputRequest,
  type Listing,
  MAX_PAYLOAD,
  MESSAGE_SIGNAL,
  type Miss,
  type Reply,
  type RevisionId,
  type RunMessage,
  type StateRef,
  type Wake,
  type WorkflowArgs,
} from '../protocol.ts';
import { ActivityRunner } from './activity-runner.ts';
import { Alarm } from './alarm.ts';

// Local, so that a revision is recorded in the same workflow task as the activities and timers that it starts.
const kernel = proxyLocalActivities<Activities>({ startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } });

/*
 * Temporal limits an execution to 51,200 events, 50 MB and 2,000 updates, and continue-as-new cannot carry over a
 * running activity. So there are three thresholds: continue if none is running, stop launching more, and finally
 * abandon those that remain.
 */
const CONTINUE_IF_IDLE = { events: 2000, bytes: 8e6, updates: 500 };
const STOP_LAUNCHING = { events: 10_000, bytes: 20e6, updates: 1200 };
const CONTINUE_NOW = { events: 40_000, bytes: 40e6, updates: 1900 };

// One workflow task may send 4 MB, so it is ended once this much has accumulated.
const LARGE_PATCH = 400_000;
const MAX_BATCH = 200;
// How long the listing of a working run may be behind, unless its commit says otherwise.
const LISTING_MS = 1000;

/** Task reports describe the past, so they go before any message that would fire the timers now due. */
const PRIORITY = ['result', 'oversized', 'lost', 'unbegun', 'full', 'cancelled', 'request', 'tick'];

type InboxEntry = { readonly message: RunMessage; readonly reply?: (answer: Reply) => void };

/** The workflow of one run. It passes messages to the `advance` activity, and holds only opaque patches. */
export class Driver {
  readonly #lease: number;
  readonly #runner: ActivityRunner;
  readonly #inbox: InboxEntry[] = [];
  readonly #patches: string[] = [];
  readonly #alarm = new Alarm(() => this.#inbox.push({ message: { type: 'tick' } }));
  readonly #listingAlarm = new Alarm(() => this.#publishListing());
  #last: Commit;
  #published: Listing | undefined;
  /** Here `after` is an absolute time, by Temporal's clock. */
  #wake: Wake = null;
  #updates = 0;
  #unsent = 0;
  #full = false;

  constructor({ commit, lease }: WorkflowArgs) {
    this.#lease = lease;
    this.#last = commit;
    this.#runner = new ActivityRunner(lease, (task, report) =>
      this.#inbox.push({ message: { ...report, task } }),
    );
    if (!workflowInfo().continuedFromExecutionRunId) this.#published = commit.listing;
  }

  drive(): Promise<void> {
    CancellationScope.current().cancelRequested.catch(() =>
      this.#inbox.push({ message: { type: 'cancelled' } }),
    );
    setHandler(defineSignal<[RunMessage]>(MESSAGE_SIGNAL), (message) => void this.#inbox.push({ message }));
    setHandler(defineUpdate<Reply, [InputRequest]>(INPUT_UPDATE), (message) => {
      this.#updates++;
      return new Promise((reply) => this.#inbox.push({ message, reply }));
    });
    return CancellationScope.nonCancellable(() => this.#loop());
  }

  async #loop(): Promise<void> {
    const runner = this.#runner;
    this.#applyCommit(this.#last);
    this.#setAlarm(this.#last.wake, workflowInfo().runStartTime.getTime());
    for (;;) {
      if (this.#reached(CONTINUE_NOW)) runner.abandon();
      if (this.#inbox.length > 0) await this.#advance();
      if (this.#inbox.length === 0 && allHandlersFinished()) {
        if (this.#finished) return;
        if (this.#canContinueAsNew) await this.#continueAsNew();
      }
      if (this.#launchable) runner.launch(this.#head);
      const hasMessages = (): boolean => this.#inbox.length > 0;
      const settled = (): boolean => allHandlersFinished() && (this.#finished || this.#canContinueAsNew);
      // The 1 ms timeout defers the remaining launches to a later workflow task.
      await (this.#launchable
        ? condition(hasMessages, 1)
        : condition(() => hasMessages() || settled() || this.#launchable));
    }
  }

  get #head(): RevisionId {
    return { revision: this.#last.revision, mark: this.#last.mark };
  }

  get #address(): Address {
    return { ...this.#head, execution: workflowInfo().runId };
  }

  get #finished(): boolean {
    const runner = this.#runner;
    return this.#last.over && runner.running === 0 && !runner.callingHooks && !runner.canLaunch;
  }

  get #canContinueAsNew(): boolean {
    return this.#reached(CONTINUE_IF_IDLE) && this.#runner.running === 0;
  }

  get #launchable(): boolean {
    return this.#runner.canLaunch && !this.#reached(STOP_LAUNCHING) && !this.#canContinueAsNew;
  }

  #reached({ events, bytes, updates }: typeof CONTINUE_IF_IDLE): boolean {
    const { historyLength, historySize } = workflowInfo();
    return !this.#full && (historyLength >= events || historySize >= bytes || this.#updates >= updates);
  }

  async #advance(): Promise<void> {
    const rank = ({ message }: InboxEntry): number => PRIORITY.indexOf(message.type);
    const batch = this.#inbox.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_BATCH);
    const news = batch.map((entry) => entry.message);
    const { idle } = this.#runner;
    const { refusals, again, wake, commit } = await this.#call((ref) =>
      kernel.advance({ ...ref, news, idle }),
    );
    if (commit) this.#applyCommit(commit);
    this.#setAlarm(wake, Date.now());
    this.#runner.add(again);
    for (const [index, { reply }] of this.#inbox.splice(0, refusals.length).entries()) {
      const refused = refusals[index];
      reply?.(refused ? { refused } : { address: this.#address });
    }
    this.#unsent += commit?.patch.length ?? 0;
    if (this.#unsent < LARGE_PATCH) return;
    this.#unsent = 0;
    await sleep(1);
  }

  /** A failure here fails the workflow task and not the run, so Temporal retries it on any worker. */
  async #call<Value extends { type: string }>(
    call: (ref: StateRef) => Promise<Value | Miss>,
  ): Promise<Value> {
    const ref = { head: this.#head, size: this.#last.size };
    try {
      const first = await call(ref);
      // With the patches it cannot miss.
      return (first.type === 'miss' ? await call({ ...ref, patches: this.#patches }) : first) as Value;
    } catch (error) {
      throw new Error(rootCause(error), { cause: error });
    }
  }

  #applyCommit(commit: Commit): void {
    this.#last = commit;
    this.#patches.push(commit.patch);
    for (const task of commit.stop) this.#runner.stop(task);
    this.#runner.add(
      commit.start,
      commit.notices.map((notice) => ({ address: this.#address, ...notice })),
    );
    if (commit.listing === this.#published) return;
    if (commit.listing.status !== 'running' || this.#published?.status !== 'running') this.#publishListing();
    // Replay ignores a timer's length, so workers that disagree on it can share a run.
    else this.#listingAlarm.set(0, commit.listingDelay ?? LISTING_MS);
  }

  #setAlarm(wake: Wake, from: number): void {
    this.#wake = wake && { at: wake.at, after: from + wake.after };
    if (wake) this.#alarm.set(wake.at, from + wake.after - Date.now());
    else this.#alarm.clear();
  }

  #publishListing(): void {
    const { listing } = this.#last;
    if (listing === this.#published) return;
    this.#published = listing;
    upsertSearchAttributes(attributesOf(listing));
    upsertMemo({ keelson: listing.summary ?? '' });
  }

  /** Returns only if there are messages to handle first. */
  async #continueAsNew(): Promise<void> {
    const { patch } = await this.#call(kernel.checkpoint);
    if (this.#inbox.length > 0) return;
    const wake = this.#wake && { at: this.#wake.at, after: this.#wake.after - Date.now() };
    const commit = { ...this.#last, ...this.#runner.carryOver, patch: patch ?? '', stop: [], wake };
    if (patch === null || JSON.stringify(commit).length > MAX_PAYLOAD) {
      this.#full = true;
      this.#inbox.push({ message: { type: 'full' } });
      return;
    }
    this.#publishListing();
    return continueAsNew<(args: WorkflowArgs) => Promise<void>>({ commit, lease: this.#lease });
  }
}
