export type Values = readonly (string | number)[];

/** Either database, for the queries that are written once for both. */
export type Sql = {
  /** Goes before a table's name. */
  readonly prefix: string;
  /** The function that gives where one text occurs in another, or 0. */
  readonly position: string;
  /** Runs one statement that gives rows. Each `?` in it stands for a value. */
  all<Row>(text: string, values?: Values): Promise<Row[]>;
};
