import type { Encryption } from './cipher.ts';
import type { ClaimAnswer, ClaimChange, QuotaUse } from './claims.ts';
import type { ApprovalFilter, Page, RunFilter } from './engine.ts';
import type { Approval, RunSummary } from './run.ts';
import type { StoredApproval, StoredSummary } from './stored.ts';

/** One write to one run. It is applied whole or not at all. */
export type Commit = {
  /** Applies only on top of `revision - 1`. Revision 1 creates the run, unless its key is taken. */
  readonly revision: number;
  /** The change from the revision before, as `diff` in src/patch writes it. Kept until the run is pruned. */
  readonly patch: string;
  /** The `seq` of the run's last log entry, after this commit. */
  readonly seq: number;
  /** The whole state at this revision. It replaces the run's earlier checkpoint. */
  readonly checkpoint?: string;
  readonly summary: RunSummary;
  readonly version: number;
  readonly chart: string;
  /** The worker that is running its tasks. */
  readonly owner: string | null;
  /** When a worker should next look at it. */
  readonly wakeAt: number | null;
  /** One that is open already is replaced. */
  readonly opened: readonly Approval[];
  readonly closed: readonly string[];
  /** Present when the run's labels have changed: those of `summary.labels` that its workflow computed. */
  readonly computedLabels?: readonly string[];
  readonly claims?: readonly ClaimChange[];
  /** The counts of the entries in this many revisions, this one among them, for `tallies`. No revision is in two. */
  readonly tally?: { readonly revisions: number; readonly text: string };
  /** The delivered events that it takes. If a run has taken one of them already, the commit loses. */
  readonly delivered?: readonly { readonly id: string; readonly body: string }[];
};

/** An event that waits for a run with all these labels. A store may file it under any one of them. */
export type HeldEvent = {
  readonly id: string;
  readonly workflow: string;
  readonly labels: readonly string[];
  readonly until: number;
  readonly body: string;
};

/** A delivered event: taken by a run, or else held until a time. */
export type StoredDelivery = { readonly runId: string | null; readonly until: number; readonly body: string };

/** `tally` is the texts of its tallies, with line breaks between, or null if they do not cover all its revisions. */
export type TalliedRun = Pick<RunSummary, 'id' | 'status' | 'outcome'> & {
  readonly chart: string;
  readonly tally: string | null;
};

/** What a store needs for tenants, labels, `concurrency`, `once`, `spend`, `deliver`, `encryption`, and for quick `stats`. */
export interface SharedStore {
  /** Call it before `open`, which then refuses a database that needs other keys. */
  encrypt(encryption: Encryption): void;
  countApprovals(filter: StoreApprovalFilter): Promise<number>;
  /** All of a run's claims. `due` gives a run that has not heard an answer. */
  claims(runId: string): Promise<readonly ClaimAnswer[]>;
  /** The run that last added to a quota's use, if any has. */
  usedBy(quota: string): Promise<string | undefined>;
  /** The quotas in use whose names begin with this text. */
  quotas(prefix: string): Promise<readonly QuotaUse[]>;
  /** The runs that `runs` would list, in its order. */
  tallies(filter: RunFilter): Promise<Page<TalliedRun>>;
  delivery(id: string): Promise<StoredDelivery | undefined>;
  /** Does nothing if an event with this id was taken, or is still held. */
  hold(event: HeldEvent, now: number): Promise<void>;
  /** The ids of the held events whose label an unfinished run has, oldest first. `labels` narrows that. */
  held(query: {
    readonly workflows: readonly string[];
    readonly labels?: readonly string[];
    readonly now: number;
  }): Promise<readonly string[]>;
}

/** One committed version of a run: its number, the `seq` of its last log entry, and the change from the one before. */
export type Revision = { readonly revision: number; readonly seq: number; readonly patch: string };

/** A run as of one moment: the checkpoint, if it was needed, and every later patch. */
export type StoredRun = {
  readonly workflow: string;
  readonly revision: number;
  readonly owner: string | null;
  /** Whether the owner's lease holds. */
  readonly ownerAlive: boolean;
  readonly checkpoint?: { readonly revision: number; readonly seq: number; readonly state: string };
  readonly patches: readonly Revision[];
};

/** Which runs a store lists. Only a store with `shared` is asked for `unfinished`, `awaitsSpend` or `computed`. */
export type StoreFilter = RunFilter & {
  /** Only runs that are not done and are under another chart than this one. */
  readonly outdatedBy?: string;
  readonly unfinished?: boolean;
  /** Only runs that have a wait with `for: 'spend'`. */
  readonly awaitsSpend?: boolean;
  /** Only labels that a workflow computed count for `labels`. */
  readonly computed?: boolean;
};

/** Which open approvals a store lists. It may ignore `id`, which comes with `runId`: the engine then looks through that run's approvals. */
export type StoreApprovalFilter = Omit<ApprovalFilter, 'omit' | 'approver' | 'count'> & {
  readonly id?: string;
};

/** What a worker asks `due` for. */
export type DueQuery = {
  readonly worker: string;
  /** Runs of other workflows, or of a higher version, are left for other workers. */
  readonly workflows: readonly { readonly name: string; readonly version: number }[];
  readonly now: number;
  readonly limit: number;
};

/** A small versioned document beside the runs: a chart, or the state of a schedule. */
export type Item = { readonly revision: number; readonly body: string };

/**
 * Keeps runs. It holds no policy, and reads nothing inside a patch. Every method rejects with
 * `store_unavailable` when the database fails, and works again when it is back. `now` is the engine's
 * clock; a store that several hosts share uses its own clock for leases instead.
 */
export interface Store {
  /** A store that has this also honours `tenant`, `labels`, `search` and `order`, and every field of a `StoreFilter` and a `Commit`. */
  readonly shared?: SharedStore;
  /** Connects, and creates or migrates the tables. A newer format is `store_too_new`, and left untouched. */
  open(): Promise<void>;
  close(): Promise<void>;

  /** Applies commits of different runs with one flush to disk. `false` marks each that lost a race. */
  commit(commits: readonly Commit[]): Promise<readonly boolean[]>;
  /** A reader that already holds revision `after` gets only the patches above it, and no checkpoint. */
  read(
    id: string,
    options: { readonly now: number; readonly after?: number },
  ): Promise<StoredRun | undefined>;
  /** Up to `limit` revisions above `after`. It may end with the one that takes their patches past `maxBytes`. */
  history(id: string, after: number, limit: number, maxBytes?: number): Promise<readonly Revision[]>;
  /** Each run's latest revision, or 0 if it is gone. Without it, every reader that waits polls by itself. */
  revisions?(ids: readonly string[]): Promise<readonly number[]>;
  /** How many bytes `read` would give for each run. Without it, a worker takes due runs a few at a time. */
  sizes?(ids: readonly string[]): Promise<readonly number[]>;
  /** The id of the run with this key. */
  find(workflow: string, key: string, tenant?: string): Promise<string | undefined>;
  runs(filter: StoreFilter): Promise<Page<StoredSummary>>;
  approvals(filter: StoreApprovalFilter): Promise<Page<StoredApproval>>;
  /** Removes runs that were done before `time` and have neither owner nor `wakeAt`, and events held until before it. Gives how many runs. */
  prune(time: number): Promise<number>;

  /** Starts or renews the lease that covers all of a worker's runs. A `ttl` of 0 gives it up. */
  lease(worker: string, ttl: number, now: number): Promise<void>;
  /**
   * Runs that need this worker, longest overdue first: those whose owner's lease has lapsed, and those
   * whose `wakeAt` has come and that no other worker owns. `next` is the earliest `wakeAt` still to come.
   * Just after a lapse, a store may give each living worker only a share of the former.
   */
  due(query: DueQuery): Promise<{ readonly ids: readonly string[]; readonly next: number | null }>;
  /** The worker has no room for these runs, which `due` gave it. A store that held them back from others stops. */
  decline?(worker: string, ids: readonly string[]): Promise<void>;
  /** Calls `changed` soon after another process commits, where the database can tell. Polling backs it up. */
  listen?(changed: (runIds: readonly string[]) => void): () => void;
  /** Whether `listen` is known to work now. While it is not, the engine polls as often as it would without it. */
  hears?(): boolean;

  item(name: string): Promise<Item | undefined>;
  /** Applies only on top of `item.revision - 1`. */
  putItem(name: string, item: Item): Promise<boolean>;
}
