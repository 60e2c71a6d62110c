// Plants one defect at a time in the workflows of machines/, and counts how many of those that break a rule
// `keelson check` reports. Build first. docs/rules.md has the method.
//   node bench/mutation.mjs [--runs 200] [--only research-brief] [--list]
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { createJiti } from 'jiti';
import { prove } from '../dist/src/check/prove.js';
import { review } from '../dist/src/explore/review.js';
import { PRICES } from '../dist/src/model/prices.js';
import { mutantsOf } from './mutation/mutants.mjs';
import { witness } from './mutation/witness.mjs';

const { values: flags } = parseArgs({
  options: { runs: { type: 'string', default: '200' }, only: { type: 'string' }, list: { type: 'boolean' } },
});
const runs = Number(flags.runs);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const jiti = createJiti(import.meta.url, { alias: { keelson: here('../dist/src/index.js') } });

// A state that only the data keeps runs out of is reported through the transition that leads to it.
const ALSO_REPORTED_AS = { 'unreachable-state': 'uncovered-transition' };

const results = [];
for (const file of readdirSync(here('../machines')).filter((name) => name.endsWith('.ts'))) {
  const original = await jiti.import(here(`../machines/${file}`), { default: true });
  if (flags.only && flags.only !== original.name) continue;
  const baseline = witness(original, runs);
  const faults = [
    ...baseline.broken,
    ...review(original, { prices: PRICES }).findings.map(({ rule }) => rule),
  ];
  if (faults.length > 0) throw new Error(`${original.name} breaks ${faults.join(', ')} as it is.`);
  for (const mutant of mutantsOf(original)) {
    const result = assess(mutant, baseline);
    results.push(result);
    const remark = remarkOn(result);
    if (remark || flags.list) {
      const { broken, found } = result;
      console.log(
        `${remark ?? 'ok'}: ${original.name}, ${mutant.name}: breaks [${broken.join()}], found [${found.join()}]`,
      );
    }
  }
}

const kinds = [...new Set(results.map(({ kind }) => kind))];
console.table(
  Object.fromEntries([
    ...kinds.map((kind) => [kind, tally(results.filter((result) => result.kind === kind))]),
    ['all', tally(results)],
  ]),
);
const { 'break a rule': breaking, reported } = tally(results);
console.log(`${((100 * reported) / breaking).toFixed(1)}% of the mutants that break a rule are reported.`);
process.exitCode = reported / breaking >= 0.95 ? 0 : 1;

function assess({ kind, workflow }, baseline) {
  const { broken, entered } = witness(workflow, runs);
  // A fault keeps runs from the states behind it, which says nothing about those states.
  if (broken.size === 0 && [...baseline.entered].some((state) => !entered.has(state)))
    broken.add('unreachable-state');
  const matches = ({ rule }) => [...broken].some((each) => rule === each || rule === ALSO_REPORTED_AS[each]);
  const isError = ({ severity }) => severity === 'error';
  // The samples cannot take back what the graph proves, so they are tried only when that is not enough.
  const proved = prove(workflow);
  const findings = proved.filter(isError).some(matches)
    ? proved
    : review(workflow, { prices: PRICES }).findings;
  return {
    kind,
    broken: [...broken],
    found: [...new Set(findings.map(({ rule, severity }) => `${severity} ${rule}`))],
    reported: findings.some(matches),
    fails: findings.some(isError),
    refused: findings.some((finding) => isError(finding) && finding.basis === 'graph'),
  };
}

function remarkOn({ broken, reported, fails }) {
  if (broken.length === 0) return fails ? 'error with no witness' : undefined;
  return reported ? undefined : 'missed';
}

function tally(some) {
  const breaking = some.filter(({ broken }) => broken.length > 0);
  return {
    mutants: some.length,
    'break a rule': breaking.length,
    reported: breaking.filter(({ reported }) => reported).length,
    'fail the check': breaking.filter(({ fails }) => fails).length,
    'refused at load': breaking.filter(({ refused }) => refused).length,
    'errors with no witness': some.filter(({ broken, fails }) => fails && broken.length === 0).length,
  };
}
