import { closest, distance } from 'fastest-levenshtein';

const LISTED = 12;

/** A sentence for a name that is not among `known`: the one that was probably meant, or else all of them. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return 'There are none.';
  const nearest = known.find((each) => name.length > 2 && each.includes(name)) ?? closest(name, known);
  if (nearest.includes(name) || distance(name, nearest) <= Math.max(2, name.length / 3)) {
    return `Did you mean ${nearest}?`;
  }
  return `Choose from ${known.slice(0, LISTED).join(', ')}${known.length > LISTED ? ', …' : '.'}`;
}
