import type { FailureCode } from '../core/failure.ts';
import type { Ending, Outcome } from '../core/run.ts';
import type { RunState } from './state.ts';
import { unseenIn } from './view.ts';

/** Errors that mean a limit was reached, not that something went wrong. */
const LIMITS: readonly FailureCode[] = [
  'budget_exceeded',
  'cancelled',
  'turn_limit',
  'visit_limit',
  'step_timeout',
  'approval_expired',
  'child_incomplete',
];

/** How a stopped run ended. */
export function outcomeOf(run: RunState): { readonly outcome: Outcome; readonly ending: Ending } {
  const error = run.stopped?.error;
  const tag = run.frames[0]?.tagged?.tag;
  if (run.cancelled || (error && LIMITS.includes(error.code)))
    return { outcome: 'incomplete', ending: 'stopped' };
  if (error) return { outcome: tag === 'incomplete' ? tag : 'failed', ending: 'error' };

  const checked = run.evidence.length > 0 && run.uncovered.length === 0 && !unseenIn(run)?.length;
  const ending = run.uncovered.some(({ chose }) => chose) ? 'model' : checked && !tag ? 'check' : 'path';
  if (tag) return { outcome: tag, ending };
  if (run.failures.some(({ cleared }) => !cleared)) return { outcome: 'partial', ending };
  return { outcome: checked ? 'verified' : 'unverified', ending };
}
