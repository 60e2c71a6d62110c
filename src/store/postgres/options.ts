// Apart from the code that uses them, so that users' compilers need no types for `pg`.

/** Where the database is, and how it is used. */
export type PostgresOptions = {
  /** As `postgres://user:password@host:5432/database?sslmode=verify-full`. */
  readonly url: string;
  /** The schema that holds Keelson's tables, created if it is missing. Default `keelson`. */
  readonly schema?: string;
  /** The most connections for queries. One more is used for `LISTEN`. Default 10. */
  readonly connections?: number;
  /** Milliseconds to wait for a connection or an answer before `store_unavailable`. Default 30,000. */
  readonly timeout?: number;
};
