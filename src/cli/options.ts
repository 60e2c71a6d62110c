import { userInfo } from 'node:os';

export const DEFAULT_DB = '.keelson/keelson.db';
export const DEFAULT_MACHINES = 'machines';

/** Where the runs and the workflows are. */
export type Where = { readonly db: string; readonly machines: string };

/** The options of a command that acts on a run. */
export type ActOptions = Where & { readonly by?: string };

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
