import { distance } from 'fastest-levenshtein';
import type { Finding } from '../../core/finding.ts';
import { OUTCOME_TAGS } from '../../core/tags.ts';
import { quoted, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

type OutcomeTag = (typeof OUTCOME_TAGS)[number];

/** What people write for each tag, besides slips of the hand. */
const OTHER_FORMS: Readonly<Record<OutcomeTag, readonly string[]>> = {
  failed: ['fail', 'fails', 'failing', 'failure', 'failures'],
  incomplete: ['uncomplete', 'uncompleted'],
  recovered: [],
};

/** Tags that look like one that decides the outcome. Any other tag is the user's own, and means nothing to a run. */
export function mistypedTags(scope: Scope): Finding[] {
  return [...scope.graph.states.values()].flatMap((state) =>
    state.tags.flatMap((tag) => {
      const meant = OUTCOME_TAGS.find((each) => resembles(tag, each));
      if (!meant || state.tags.includes(meant)) return [];
      const result = meant === 'recovered' ? 'clears no failure' : 'can still count as a success';
      const message = `The tag ${JSON.stringify(tag)} means nothing to Keelson, so a run that enters ${quoted(scope, state)} ${result}. Write '${meant}', or allow this rule if the tag is your own.`;
      return warning('mistyped-tag', { scope, state, message });
    }),
  );
}

function resembles(tag: string, real: OutcomeTag): boolean {
  const word = tag.toLowerCase().replace(/[\s_-]/g, '');
  if (OTHER_FORMS[real].includes(word)) return true;
  // With another first letter it is another word: mailed, complete, covered.
  if (word[0] !== real[0]) return false;
  const letters = (text: string): string => text.split('').sort().join('');
  // Two slips turn a word as short as "failed" into "filled" or "faxed", so there only a swap counts as one.
  return distance(word, real) <= (real === 'failed' && letters(word) !== letters(real) ? 1 : 2);
}
