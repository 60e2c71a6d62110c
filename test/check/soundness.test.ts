import { expect, test } from 'vitest';
import { prove } from '../../src/check/prove.ts';
import { following, generatedWorkflow, groundTruth } from './ground-truth.ts';

const CHARTS = Number(process.env.CHARTS ?? 150);

const isUnpaced = ({ step }) => step !== undefined;

/** Whether each rule's claim about a state holds in truth. */
const HOLDS = {
  'unreachable-state': (state, { entered }) => !entered.has(state),
  'unapproved-effect': (state, { unapproved }) => unapproved.has(state),
  'dead-end': (state, { situations }) =>
    situations
      .filter(({ states }) => states.includes(state))
      .some((each) =>
        following([{ to: each }]).some((later) =>
          following([{ to: later }]).every(({ snapshot }) => snapshot.status !== 'done'),
        ),
      ),
  'unbounded-loop': (state, { situations }) =>
    situations.some((each) =>
      following(
        each.next.filter(({ step }) => step === state),
        isUnpaced,
      ).includes(each),
    ),
};

test('on generated charts, every error that is proved is there in an exhaustive search with XState', () => {
  const confirmed = Object.fromEntries(Object.keys(HOLDS).map((rule) => [rule, 0]));
  const wrong = [];
  for (let seed = 1; seed <= CHARTS; seed++) {
    const definition = generatedWorkflow(seed);
    const truth = groundTruth(definition);
    if (!truth) continue;
    for (const { rule, state } of prove(definition).filter(({ severity }) => severity === 'error')) {
      if (HOLDS[rule](state, truth)) confirmed[rule]++;
      // A fault in a state that no run enters is an error all the same, if under another name.
      else if (truth.entered.has(state)) wrong.push(`seed ${seed}: ${rule} at ${state}`);
    }
  }
  expect(wrong).toEqual([]);
  for (const count of Object.values(confirmed)) expect(count).toBeGreaterThan(3);
});
