import { hash } from 'node:crypto';
import { isRecord } from './data.ts';

/** A short fingerprint of a value, whatever the order of its keys. */
export function digest(value: unknown): string {
  const text = JSON.stringify([value], (_key, part: unknown) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part,
  );
  return hash('sha256', text, 'base64url').slice(0, 22);
}
