/* The part of better-sqlite3's API that the store uses, which `node-sqlite.ts` also provides. */

/** `timeout` is how many milliseconds to wait for a lock. */
export type Open = (path: string, timeout: number) => Database;

export type Database = {
  readonly memory: boolean;
  prepare<Values extends unknown[] = unknown[], Row = unknown>(sql: string): Statement<Values, Row>;
  exec(sql: string): Database;
  /** With `simple`, gives the first column of the first row. */
  pragma(text: string, options?: { readonly simple: true }): unknown;
  /** Transactions do not nest. */
  transaction<Values extends unknown[], Result>(
    work: (...values: Values) => Result,
  ): ((...values: Values) => Result) & { immediate(...values: Values): Result };
  close(): void;
};

/** One object among the values, in any position, fills the `@name` parameters. It may have more fields. */
export type Statement<Values extends unknown[], Row = unknown> = {
  run(...values: Values): { readonly changes: number; readonly lastInsertRowid: number | bigint };
  get(...values: Values): Row | undefined;
  all(...values: Values): Row[];
  iterate(...values: Values): Iterable<Row>;
  /** Gives each row's first column in place of the row. */
  pluck(): Statement<Values, Row>;
};
