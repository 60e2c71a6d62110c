import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import type { CachedRun } from './cached-run.ts';

export function storeError(thrown: unknown): KeelsonError {
  if (isKeelsonError(thrown)) return thrown;
  return new KeelsonError('store_unavailable', `The store failed: ${messageOf(thrown)}`, { cause: thrown });
}

export function internalError({ id }: CachedRun, cause: unknown): KeelsonError {
  if (cause instanceof RangeError && cause.message === 'Invalid string length') {
    const message = `The state of run ${id} would be over 512 MB, which Node cannot write. Keep large values in files or a database, and pass their names.`;
    return new KeelsonError('state_too_large', message, { cause });
  }
  return new KeelsonError('internal', `Run ${id} could not be advanced: ${messageOf(cause)}`, { cause });
}
