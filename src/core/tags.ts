/** The tags of a state that bear on a run's outcome. */
export const OUTCOME_TAGS = ['failed', 'incomplete', 'recovered'] as const;

/** What entering a state with these tags makes of the run, if anything. */
export function taggedOutcome(tags: readonly string[]): 'incomplete' | 'failed' | undefined {
  return (['incomplete', 'failed'] as const).find((tag) => tags.includes(tag));
}
