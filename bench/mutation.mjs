// Plants one defect at a time in the workflows of machines/ and in one with more gates, and counts how many of
// those that break a rule `keelson check` reports. Build first. docs/rules.md has the method.
//   node bench/mutation.mjs [--runs 100] [--jobs 1] [--only research-brief] [--match "part of a name"] [--list]
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';

const GOAL = 0.99;

const { values: flags } = parseArgs({
  options: {
    runs: { type: 'string', default: '100' },
    jobs: { type: 'string', default: '1' },
    only: { type: 'string' },
    match: { type: 'string', default: '' },
    list: { type: 'boolean' },
  },
});

const results = [];
await Promise.all(
  Array.from({ length: Number(flags.jobs) }, (_, job) => {
    const worker = new Worker(new URL('mutation/worker.mjs', import.meta.url), {
      workerData: { flags: { ...flags }, job },
    });
    return once(worker.on('message', record), 'exit');
  }),
);

for (const key of ['subject', 'kind']) {
  const groups = [...new Set(results.map((result) => result[key]))];
  console.table(
    Object.fromEntries([
      ...groups.map((group) => [group, tally(results.filter((result) => result[key] === group))]),
      ['all', tally(results)],
    ]),
  );
}
const { reported, missed, 'table only': tableOnly } = tally(results);
const harmful = reported + tableOnly + missed;
const share = (part, whole) => `${part} of ${whole} (${whole ? ((100 * part) / whole).toFixed(1) : '-'}%)`;
const remarked = (remark) => results.filter(({ remarks }) => remarks.includes(remark)).length;
const leaking = results.filter(({ leaksWhenLoaded }) => leaksWhenLoaded).length;
console.log(`Reported by a finding: ${share(reported, reported + missed)}, leaving out the table-only mutants.
Counting those as not reported: ${share(reported, harmful)}. They break no rule, and only change a row of summary.values.
Of those that break unseen-value and no error of the graph, it is named at every place in ${share(leaking - remarked('unnamed leak'), leaking)}.
Mutants with a wrong row: ${remarked('wrong row')}. Errors with no witness: ${remarked('error with no witness')}.`);
process.exitCode = reported / (reported + missed) >= GOAL ? 0 : 1;

function record(result) {
  results.push(result);
  const { subject, kind, name, verdict, broken, found, leaks, remarks } = result;
  if (verdict !== 'missed' && remarks.length === 0 && !flags.list) return;
  console.log(
    `${[verdict, ...remarks].join(', ')}: ${subject}, ${name} (${kind}): breaks [${broken.join()}], lets out [${leaks.join()}], found [${found.join()}]`,
  );
}

function tally(some) {
  const count = (test) => some.filter(test).length;
  const being = (wanted) => count(({ verdict }) => verdict === wanted);
  return {
    mutants: some.length,
    'not built': being('not built'),
    'no witness': being('no witness'),
    'table only': being('table only'),
    reported: being('reported'),
    missed: being('missed'),
    'fail the check': count(({ verdict, fails }) => verdict === 'reported' && fails),
    'refused at load': count(({ verdict, refused }) => verdict === 'reported' && refused),
  };
}
