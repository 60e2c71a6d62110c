import { prove } from '../../../src/check/prove.ts';
import { summarizeValues } from '../../../src/check/summary/values.ts';
import { everyPath } from './every-path.ts';
import { generatedWorkflow } from './generated.ts';

/** Holds the graph's table, and its missing inputs, to what all paths do on each seed's workflow. */
export function compareOnSeeds(first, count) {
  const tally = {
    charts: 0,
    tooLarge: 0,
    always: 0,
    'not always': 0,
    'not needed': 0,
    samples: 0,
    lacking: 0,
  };
  /** What the graph rules out and a path does, and what it claims and no path does. */
  const [missed, overstated] = [[], []];
  for (let seed = first; seed < first + count; seed++) {
    const workflow = generatedWorkflow(seed);
    const truth = everyPath(workflow);
    tally[truth ? 'charts' : 'tooLarge']++;
    if (!truth) continue;
    const table = new Map(summarizeValues(workflow).map((row) => [`${row.state} ${row.field}`, row]));
    for (const key of truth.fields.keys()) if (!table.has(key)) missed.push(`seed ${seed}, ${key}: no row`);
    for (const [key, { sources, seen, basis }] of table) {
      tally[basis === 'graph' ? seen : basis]++;
      const real = truth.fields.get(key) ?? { sources: new Set(), unseen: false };
      const text = `seed ${seed}, ${key}: ${sources.join()} ${seen}, but ${[...real.sources].join()} ${real.unseen ? 'unseen' : 'seen'}`;
      if (basis !== 'graph') continue;
      if ((real.unseen && seen !== 'not always') || [...real.sources].some((each) => !sources.includes(each)))
        missed.push(text);
      // The graph does not know that a step which lacks an input keeps runs from what follows it.
      else if (truth.lacking.size > 0) continue;
      else if (real.unseen !== (seen === 'not always') || real.sources.size !== sources.length)
        overstated.push(text);
    }
    const found = prove(workflow).filter(({ rule }) => rule === 'missing-input');
    tally.lacking += truth.lacking.size;
    for (const state of truth.lacking)
      if (!found.some((each) => each.state === state))
        missed.push(`seed ${seed}, ${String(state)}: lacks an input`);
    if (found.length > 0 && truth.lacking.size === 0) overstated.push(`seed ${seed}: lacks no input`);
  }
  return { tally, missed, overstated };
}
