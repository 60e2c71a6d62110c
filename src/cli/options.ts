import { userInfo } from 'node:os';

export const DEFAULT_DB = '.keelson/keelson.db';
export const DEFAULT_MACHINES = 'machines';

/** Where the runs and the workflows are. */
export type Where = { readonly db: string; readonly machines: string };

/** The options of a command that works on a run. `grace` is in milliseconds. */
export type CarryOptions = Where & { readonly grace?: number };

/** The options of a command that acts on a run, and then works on it. */
export type ActOptions = CarryOptions & { readonly by?: string };

export function isPostgres(db: string): boolean {
  return /^postgres(ql)?:\/\//.test(db);
}

/** Who the log says acted. */
export function actor({ by }: { readonly by?: string }): string {
  if (by) return by;
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user that has no name.
    return process.env.USER ?? 'cli';
  }
}
