import type { Outcome } from './run.ts';

/** Which of a workflow's runs `Engine.stats` counts. The times are those of their starts. */
export type StatsFilter = {
  readonly tenant?: string;
  readonly labels?: readonly string[];
  readonly since?: Date;
  readonly until?: Date;
};

/** What happened in one state. A child's states have its prefix, as in a log. */
export type StateStats = {
  readonly state: string;
  readonly visits: number;
  /** How often its step failed, whether or not the chart caught that. */
  readonly failures: number;
  /** For a fan-out, its items, and those that failed. */
  readonly items: number;
  readonly itemFailures: number;
  /** The mean time of its steps that have ended, waiting for people included. Null if none has. */
  readonly meanMs: number | null;
  /** These two count its items and its child's states too. */
  readonly usd: number;
  readonly repairs: number;
};

/** How often one transition was taken. */
export type TransitionStats = {
  /** In the chart of `Stats.chart`, with a child's prefix. Null for one that only an earlier chart had. */
  readonly id: string | null;
  readonly source: string;
  readonly targets: readonly string[];
  /** `done`, `error`, `always`, `final`, `after <delay>` or an event's type. */
  readonly trigger: string;
  readonly count: number;
};

/** How the requests of one approval ended. */
export type ApprovalStats = {
  readonly state: string;
  readonly automatic: number;
  readonly approved: number;
  readonly rejected: number;
  readonly expired: number;
  /** How many of the approved ones people had edited, and how often each field. */
  readonly edited: number;
  readonly fields: Readonly<Record<string, number>>;
};

/** What a workflow's runs have done. What a fork took over from its source counts once, with the source. */
export type Stats = {
  readonly workflow: string;
  /** The hash of the deployed chart, or else of the newest run's. */
  readonly chart: string | null;
  /** How many other charts the runs were under, if any. A state's figures include those of its name in them. */
  readonly otherCharts?: number;
  readonly runs: number;
  /** Runs by outcome, and by status if they have none yet. */
  readonly outcomes: Readonly<Record<Outcome | 'running' | 'waiting', number>>;
  readonly usd: number;
  /** In the chart's order, and then those that only earlier charts had. */
  readonly states: readonly StateStats[];
  readonly transitions: readonly TransitionStats[];
  readonly approvals: readonly ApprovalStats[];
};
