/** The stable names of `keelson check`'s rules. Each has a section in docs/rules.md. */
export type Rule =
  | 'unreachable-state'
  | 'dead-end'
  | 'unbounded-loop'
  | 'missing-input'
  | 'unapproved-effect'
  | 'chart-throws'
  | 'not-durable'
  | 'uncovered-transition'
  | 'unseen-value'
  | 'skipped-approval'
  | 'stale-check'
  | 'no-default-branch'
  | 'unused-output'
  | 'repeated-transform'
  | 'unchecked-agent'
  | 'self-judging'
  | 'swallowed-failure'
  | 'mistyped-tag'
  | 'interruptible-effect'
  | 'unreviewed-field'
  | 'ignored-edit'
  | 'tangled-prompt'
  | 'mostly-agents'
  | 'large-chart'
  | 'missing-why';

export type Finding = {
  readonly rule: Rule;
  readonly severity: 'error' | 'warning';
  /** A state's path, with its scope if it is in a child. Empty for the chart as a whole. */
  readonly state: string;
  /** What is wrong, and how to fix it. */
  readonly message: string;
  /** The shortest way there from the start, one readable move for each element. */
  readonly path: readonly string[];
  /** Proved on the graph, or seen on samples. */
  readonly basis: 'graph' | 'samples';
};
