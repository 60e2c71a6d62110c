import { createHmac, timingSafeEqual } from 'node:crypto';
import { KeelsonError } from '../../src/core/errors.ts';

/* A watcher's token is `kw1.<expiry in ms>.<signature>`. It is not stored, and the run's id is only in what is signed. */

export function signWatcher(key: Uint8Array, runId: string, expiresAt: number): string {
  const signature = createHmac('sha256', key).update(`watcher ${expiresAt} ${runId}`).digest('base64url');
  return `kw1.${expiresAt}.${signature}`;
}

export function expiryOf(token = ''): number {
  return Number(/^kw1\.([1-9]\d{0,14})\.[\w-]{43}$/.exec(token)?.[1] ?? 0);
}

/** Throws the same for a run that does not exist as for one that does. */
export async function checkWatcher(
  keys: () => Promise<readonly Uint8Array[]>,
  runId: string,
  token = '',
): Promise<void> {
  const expiresAt = expiryOf(token);
  const isSignedWith = (key: Uint8Array): boolean =>
    timingSafeEqual(Buffer.from(signWatcher(key, runId, expiresAt)), Buffer.from(token));
  if (expiresAt > Date.now() && (await keys()).some(isSignedWith)) return;
  throw new KeelsonError(
    'unauthorized',
    'This needs an unexpired token for this run, from POST /v1/runs/:id/watchers. Send it as Authorization: Bearer <token>.',
  );
}
