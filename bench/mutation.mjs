// Plants one defect at a time in the workflows of machines/ and in one with more gates, and counts how many of
// those that break a rule `keelson check` reports. Build first. docs/rules.md has the method.
//   node bench/mutation.mjs [--runs 200] [--only research-brief] [--match "part of a mutant's name"] [--list]
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { createJiti } from 'jiti';
import accountsPayable from './mutation/accounts-payable.mjs';
import { assess, baselineOf } from './mutation/assess.mjs';
import { mutantsOf } from './mutation/mutants.mjs';
import { withoutAuto } from './mutation/rebuild.mjs';

const GOAL = 0.99;
const DATA_FLOW = /field|gate/;

const { values: flags } = parseArgs({
  options: {
    runs: { type: 'string', default: '200' },
    only: { type: 'string' },
    match: { type: 'string', default: '' },
    list: { type: 'boolean' },
  },
});
const runs = Number(flags.runs);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const jiti = createJiti(import.meta.url, { alias: { keelson: here('../dist/src/index.js') } });

const subjects = [{ name: accountsPayable.name, original: accountsPayable }];
for (const file of readdirSync(here('../machines')).filter((name) => name.endsWith('.ts'))) {
  const original = await jiti.import(here(`../machines/${file}`), { default: true });
  subjects.push({ name: original.name, original });
  // Where `unseen-value` is allowed, no defect can break it.
  if (original.machine.config.meta?.allow?.['unseen-value'])
    subjects.push({ name: `${original.name}-strict`, original: withoutAuto(original), kinds: DATA_FLOW });
}

const results = [];
for (const { name, original, kinds = /./ } of subjects) {
  if (flags.only && flags.only !== name) continue;
  const baseline = baselineOf(original, runs);
  for (const mutant of mutantsOf(original)) {
    if (!kinds.test(mutant.kind) || !`${mutant.kind} ${mutant.name}`.includes(flags.match)) continue;
    const result = { subject: name, kind: mutant.kind, ...assess(mutant, baseline, runs) };
    results.push(result);
    const { verdict, broken, found, leaks, remarks } = result;
    if (remarks.length > 0 || flags.list) {
      console.log(
        `${[verdict, ...remarks].join(', ')}: ${name}, ${mutant.name}: breaks [${broken.join()}], lets out [${leaks.join()}], found [${found.join()}]`,
      );
    }
  }
}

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
const leaking = results.filter(({ broken }) => broken.includes('unseen-value')).length;
console.log(`Reported by a finding: ${share(reported, reported + missed)}, leaving out the table-only mutants.
Counting those as not reported: ${share(reported, harmful)}. They break no rule, and only change a row of summary.values.
Of those that break unseen-value, it is named at every place in ${share(leaking - remarked('unnamed leak'), leaking)}.
Mutants with a wrong row: ${remarked('wrong row')}. Errors with no witness: ${remarked('error with no witness')}.`);
process.exitCode = reported / (reported + missed) >= GOAL ? 0 : 1;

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
