import { wordsIn } from './model-values.ts';

/** What a run can go through that might lose track of a value, and the log entry that shows it. */
const HAZARDS = {
  'a crash': ({ type }) => type === 'step.interrupted',
  'a retry': ({ type }) => type === 'step.retrying' || type === 'run.retried',
  'a child': ({ type, kind }) => type === 'step.started' && kind === 'workflow',
  'a fan-out': ({ type, kind }) => type === 'step.started' && kind === 'fanOut',
  'a migration': ({ type, migrated }) => type === 'run.upgraded' && migrated,
};

/** A run from which a model's word left before a gate saw it is not verified, and lists that field as unseen. */
export function auditVerified(ledger, run, log, executions) {
  const effects = executions.filter(({ effect }) => effect);
  const leaks = [
    ...effects.flatMap(({ key, unseen }) => unseen.map((field) => ({ field, key }))),
    ...ledger.unseenFields(run.id, run.output).map((field) => ({ field, key: null })),
  ];
  for (const { field, key } of leaks) {
    const what = `the ${field} of ${key ?? 'its output'}`;
    const isListed = run.unseen?.some((each) => each.field === field && !each.state === !key);
    if (run.outcome === 'verified') ledger.broken('verified', `${run.id} is, and no gate saw ${what}`);
    else if (!isListed) ledger.broken('verified', `${run.id} does not say that no gate saw ${what}`);
  }

  const count = (what) => {
    const met = Object.keys(HAZARDS).filter((hazard) => log.some(HAZARDS[hazard]));
    ledger.count(what, ...met.map((hazard) => `${what}, with ${hazard}`));
  };
  if (run.outcome === 'verified' && effects.some(({ input }) => wordsIn(input).length > 0))
    count('verified model value');
  if (leaks.length > 0) count('leak');
  // Its last step was a check that passed, so the leak alone kept it from being verified.
  const last = log.findLast(({ type }) => type === 'step.finished' || type === 'step.failed');
  const checked = log.findLast(({ type }) => type === 'evidence');
  if (run.outcome === 'unverified' && checked && checked.invocation === last.invocation)
    ledger.count(leaks.length > 0 ? 'unverified for a leak' : 'unverified in doubt');
}
