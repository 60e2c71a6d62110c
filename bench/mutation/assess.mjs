// Compares what the witness saw of a mutant with what `keelson check` says of it.
import { isDeepStrictEqual } from 'node:util';
import { prove } from '../../dist/src/check/prove.js';
import { review } from '../../dist/src/explore/review.js';
import { PRICES } from '../../dist/src/model/prices.js';
import { witness } from './witness.mjs';

// A state that only the data keeps runs out of is reported through the transition that leads to it.
const ALSO_REPORTED_AS = { 'unreachable-state': 'uncovered-transition' };

const isError = ({ severity }) => severity === 'error';

/** What the original does. It throws if that is already a fault. */
export function baselineOf(original, runs) {
  const seen = witness(original, runs);
  const { findings, summary } = review(original, { prices: PRICES });
  const faults = [
    ...seen.broken,
    ...placedFaults(original, seen, [...seen.exits.values()]).map(({ rule }) => rule),
    ...findings.map(({ rule }) => rule),
  ];
  if (faults.length > 0) throw new Error(`${original.name} breaks ${faults.join(', ')} as it is.`);
  // More runs, so that a rare exit of the original is not taken for a mutant's.
  return { entered: seen.entered, exits: witness(original, runs * 3).exits, values: summary.values };
}

export function assess({ build }, baseline, runs) {
  let workflow;
  try {
    workflow = build();
  } catch (error) {
    if (error.code !== 'invalid_workflow') throw error;
    return { verdict: 'not built', broken: [], leaks: [], found: [error.message], remarks: [] };
  }
  const seen = witness(workflow, runs);
  const leaks = [...seen.exits].filter(([key]) => !baseline.exits.has(key)).map(([, exit]) => exit);
  const isNew = (leak) => ![...baseline.exits.values()].some((old) => covers(old, leak));
  const fresh = leaks.filter(isNew);
  const placed = placedFaults(workflow, seen, leaks);
  const faults = [...[...seen.broken].map((rule) => ({ rule })), ...placed];
  // A fault keeps runs from the states behind it, which says nothing about those states.
  if (seen.broken.size === 0 && [...baseline.entered].some((state) => !seen.entered.has(state)))
    faults.push({ rule: 'unreachable-state' });
  const matches = (finding) => faults.some((fault) => names(finding, fault));

  // The samples cannot take back what the graph proves, so they are tried only when that is not enough.
  const proved = prove(workflow);
  const isSettled = proved.filter(isError).some(matches);
  const { findings, summary } = isSettled ? { findings: proved } : review(workflow, { prices: PRICES });
  const rowOf = (values, { state, field }) =>
    values.find((row) => row.state === state && row.field === field);
  const isInTable = (leak) => {
    const row = rowOf(summary.values, leak);
    return row?.sources.includes('model') && (!leak.unseen || row.seen === 'not always');
  };
  const isChangedRow = (leak) =>
    isInTable(leak) && !isDeepStrictEqual(rowOf(summary.values, leak), rowOf(baseline.values, leak));

  let verdict = 'no witness';
  if (faults.length > 0) verdict = findings.some(matches) ? 'reported' : 'missed';
  else if (fresh.length > 0) verdict = fresh.some(isChangedRow) ? 'table only' : 'missed';
  const fails = findings.some(isError);
  const isUnnamed = (fault) => fault.rule === 'unseen-value' && !findings.some((each) => names(each, fault));
  return {
    verdict,
    broken: [...new Set(faults.map(({ rule }) => rule))],
    leaks: fresh.map(
      ({ state, field, from, unseen }) => `${state}.${field}<${from}${unseen ? ' unseen' : ''}`,
    ),
    found: [...new Set(findings.map(({ rule, severity, state }) => `${severity} ${rule} ${state}`))],
    fails,
    leaksWhenLoaded: !isSettled && placed.some(({ rule }) => rule === 'unseen-value'),
    refused: findings.some((finding) => isError(finding) && finding.basis === 'graph'),
    remarks: [
      fails && faults.length === 0 && 'error with no witness',
      !isSettled && placed.some(isUnnamed) && 'unnamed leak',
      !isSettled && !fresh.every(isInTable) && 'wrong row',
    ].filter(Boolean),
  };
}

/** The original lets out the same model's value in the same field, and no better guarded. */
function covers(old, { state, field, from, unseen }) {
  return old.state === state && old.field === field && old.from === from && (old.unseen || !unseen);
}

/** `unseen-value` needs a gate after the model, an effect or a good end, and a chart that does not allow it. */
function placedFaults({ machine }, { gated, stale }, exits) {
  const isAllowed = machine.config.meta?.allow?.['unseen-value'];
  return [
    ...exits
      .filter(({ state, end, from, unseen }) => unseen && (state ?? end) && gated.has(from) && !isAllowed)
      .map(({ state, end }) => ({ rule: 'unseen-value', state: state ?? end })),
    ...[...stale].map((state) => ({ rule: 'stale-check', state })),
  ];
}

function names(finding, { rule, state = finding.state }) {
  return [rule, ALSO_REPORTED_AS[rule]].includes(finding.rule) && state === finding.state;
}
