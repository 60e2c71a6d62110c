import { userInfo } from 'node:os';
import type { RunFilter } from '../core/engine.ts';

export const DEFAULT_DB = '.keelson/keelson.db';
export const DEFAULT_MACHINES = 'machines';

/** Where the runs and the workflows are. */
export type Where = { readonly db: string; readonly machines: string };

/** The options of a command that works on a run. `grace` is in milliseconds. */
export type CarryOptions = Where & { readonly grace?: number };

/** The options of a command that acts on a run, and then works on it. */
export type ActOptions = CarryOptions & { readonly by?: string };

/** The filters of `keelson runs`, by their flags' names. */
export type FilterFlags = Omit<RunFilter, 'labels'> & { readonly label?: readonly string[] };

export function toFilter(flags: FilterFlags): RunFilter {
  const {
    workflow,
    tenant,
    label: labels,
    status,
    outcome,
    state,
    needs,
    since,
    until,
    limit,
    cursor,
  } = flags;
  return { workflow, tenant, labels, status, outcome, state, needs, since, until, limit, cursor };
}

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
