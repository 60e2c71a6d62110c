/** Splits an amount in cents into shares that differ by at most a cent. */
export function split(cents, people) {
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, () => share);
}
