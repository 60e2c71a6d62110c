/*
 * The first worker to poll would take all of a dead one's runs. So for a moment after its lease lapses, each run is
 * offered only to one of the living, by its number. After that anyone may take what is left, such as the share of
 * a worker that does not poll, or has other workflows.
 */

/** Longer than the slowest poll. */
export const SHARING_MS = 1500;

/** SQL for which of so many workers a row of `runs` falls to, from 0. Numbers in any regular pattern are spread. */
export function shareOf(workers: string): string {
  return `n % 65521 * 40503 % 65521 % ${workers}`;
}
