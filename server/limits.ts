/** What one request may ask for. Each is set well above real use, and its refusal names it. */
export const LIMITS = {
  bodyBytes: 32 * 1024 * 1024,
  jsonDepth: 100,
  /** Arrays count too. Each takes many times its two bytes once it is parsed. */
  jsonObjects: 500_000,
  /** Of one object. */
  jsonFields: 100_000,
  pageSize: 1000,
  logPageSize: 10_000,
  waitSeconds: 300,
  keyLength: 255,
  /** How long a watcher's token lasts. */
  watcherSeconds: 7 * 86_400,
  walkMoves: 1000,
  /** Streams and `?wait=` requests, together. */
  heldRequests: 10_000,
} as const;

export type LimitName = keyof typeof LIMITS;
