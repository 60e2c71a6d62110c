import { isKeelsonError } from '../core/errors.ts';
import type { Finding } from '../core/finding.ts';

/** The finding for a `not_durable` error that `workflow()` threw, even as the cause of another. Else undefined. */
export function notDurableFinding(thrown: unknown): Finding | undefined {
  const seen = new Set<unknown>();
  for (let error = thrown; error instanceof Error && !seen.has(error); error = error.cause) {
    seen.add(error);
    if (!isKeelsonError(error) || error.code !== 'not_durable') continue;
    const { message } = error;
    const state = /, state "(.*?)": /.exec(message)?.[1] ?? '';
    return { rule: 'not-durable', severity: 'error', state, message, path: [], basis: 'graph' };
  }
  return undefined;
}
