import type { StepSummary, Summary } from '../../check/summary.ts';
import type { EndingSummary } from '../../check/summary/endings.ts';
import type { Ceiling } from '../../check/summary/most.ts';
import type { ValueSummary } from '../../check/summary/values.ts';
import type { Finding } from '../../core/finding.ts';
import type { Review } from '../../explore/review.ts';
import type { RunFit } from '../stored-runs.ts';
import { field, table } from './table.ts';
import { count, indented, type Line, styled, widthOf } from './text.ts';
import { dollars } from './value.ts';

/** A workflow's findings, and unless `quiet` its summary for a reviewer. */
export function reviewLines(
  name: string,
  file: string,
  review: Review,
  width: number,
  quiet = false,
): Line[] {
  const { findings, summary, exploration } = review;
  const { transitions, cut } = exploration;
  const worst = findings[0]?.severity;
  const mark = worst === 'error' ? styled('red', '✗') : worst ? styled('yellow', '!') : styled('green', '✓');
  const covered = `paths cover ${transitions.covered} of ${count(transitions.total, 'transition')}`;
  return [
    [mark, ' ', styled('bold', name), styled('dim', `  ${file}`)],
    ...indented(`${count(findings.length, 'finding')}; ${covered}`, 2, width),
    ...(cut
      ? indented(`The search was cut short: ${cut}`, 2, width).map((text) => styled('yellow', text))
      : []),
    ...findings.flatMap((finding) => findingLines(finding, width)),
    ...(quiet ? [] : ['', ...summaryLines(summary, width - 2).map((line) => line && ['  ', line].flat())]),
    '',
  ];
}

function findingLines({ rule, severity, state, message, path, basis }: Finding, width: number): Line[] {
  const how = basis === 'graph' ? 'Proved on the graph.' : 'Seen on samples.';
  const way = path.length > 0 ? ` The shortest way there: ${path.join(' → ')}` : '';
  return [
    '',
    [
      '  ',
      styled(severity === 'error' ? 'red' : 'yellow', severity),
      ' ',
      styled('bold', rule),
      state && ` in ${state}`,
    ],
    ...indented(message, 4, width),
    ...indented(how + way, 4, width).map((text) => styled('dim', text)),
  ];
}

function summaryLines(
  { steps, values, endings, unattended, modelCalls, usd }: Summary,
  width: number,
): Line[] {
  const rows = steps.map((step) => [step.state, step.kind, doneBy(step)]);
  const most = [
    ceiling(modelCalls, 'model calls', (calls) => count(calls, 'model call')),
    ceiling(usd, 'money', dollars),
  ];
  return [
    ...(rows.length > 0 ? [...table(['STATE', 'STEP', 'DONE BY'], rows, width, 0), ''] : []),
    ...valueLines(values, width),
    ...field(
      'Why',
      steps.flatMap(({ state, why }) => (why ? `${state}: ${why}` : [])),
      width,
    ),
    ...field('Endings', endings.map(endingText), width),
    ...field(
      'Unattended',
      unattended.map(({ state, reason }) => `${state}: ${reason}`),
      width,
    ),
    ...field('At most', [most.join(', ')], width),
  ];
}

function valueLines(values: readonly ValueSummary[], width: number): Line[] {
  if (values.length === 0) return [];
  const rows = values.map(({ state, field: name, sources, seen, basis }) => [
    state ?? '(output)',
    name || '(all of it)',
    sources.join(', ') || 'nobody',
    seen,
    basis,
  ]);
  const whole = table(['LEAVES AT', 'FIELD', 'WRITTEN BY', 'SHOWN TO A GATE', 'BASIS'], rows, Infinity);
  // A cut cell could hide the model, so a table that does not fit becomes sentences.
  const lines = whole.every((line) => widthOf(line) <= width)
    ? whole
    : rows.flatMap(([state = '', name, sources, seen, basis], index) => [
        ...(state === rows[index - 1]?.[0] ? [] : indented(`Leaves at ${state}`, 0, width)),
        ...indented(`${name}: by ${sources}; shown to a gate: ${seen} (${basis})`, 2, width),
      ]);
  const note = 'A row from samples is not proved: it is what the runs that were tried did.';
  const notes = values.some(({ basis }) => basis === 'samples') ? indented(note, 0, width) : [];
  return [...lines, ...notes.map((text) => styled('dim', text)), ''];
}

function doneBy({ autonomy, model, tools, effect }: StepSummary): string {
  const who = { code: 'code', person: 'a person', model: `a call to ${model}`, agent: `${model} in a loop` }[
    autonomy
  ];
  const using = tools.map(({ name, access }) => (access === 'read' ? name : `${name} (${access}s)`));
  return [who, ...(effect === 'irreversible' ? [effect] : []), ...using].join(', ');
}

function endingText({ state, outcome, checkedBy, unchecked, stoppedBy }: EndingSummary): string {
  const gates = checkedBy.map(
    (gate) => `${gate.state} (${gate.kind}${gate.auto ? ', or its auto rule' : ''})`,
  );
  const facts = [
    gates.length > 0 ? `checked by ${gates.join(', ')}` : 'nothing checks it',
    ...(unchecked.length > 0 && !outcome ? [`may lack evidence for ${unchecked.join(', ')}`] : []),
    ...(stoppedBy.length > 0
      ? [`limited by ${stoppedBy.map((each) => `${each.state} (${each.limit})`).join(', ')}`]
      : []),
  ];
  return `${state}${outcome ? ` (${outcome})` : ''}: ${facts.join('; ')}`;
}

function ceiling({ most, limitedBy }: Ceiling, what: string, format: (most: number) => string): string {
  return most === null ? `no limit on ${what}` : `${format(most)} (by the ${limitedBy})`;
}

const VERDICTS = {
  fits: 'go on',
  migrates: 'migrate',
  stranded: 'be stranded',
  newer: 'wait for newer code',
} as const;
const LISTED = 20;

/** How many stored runs would meet each fate, and why those that cannot go on cannot. */
export function fitLines(runs: readonly RunFit[], width: number): Line[] {
  const tally = Object.entries(VERDICTS).flatMap(([verdict, fate]) => {
    const { length } = runs.filter((run) => run.verdict === verdict);
    return length > 0 ? `${length.toLocaleString('en-US')} would ${fate}` : [];
  });
  const held = runs.filter(({ reason }) => reason !== undefined);
  return [
    `${count(runs.length, 'unfinished run')}${tally.length > 0 ? `: ${tally.join(', ')}` : ''}`,
    ...held
      .slice(0, LISTED)
      .flatMap(({ id, workflow, state, verdict, reason = '' }) => [
        ['  ', styled(verdict === 'stranded' ? 'red' : 'yellow', verdict), ` ${id}  ${workflow} in ${state}`],
        ...indented(reason, 4, width),
      ]),
    ...(held.length > LISTED ? [`  and ${held.length - LISTED} more, which --json lists`] : []),
  ];
}
