import { formatDuration } from '../../core/duration.ts';
import type { EvaluationReport } from '../../core/evaluation-report.ts';
import {
  baselineOf,
  conclusionOf,
  hasBar,
  passesOf,
  percent,
  points,
  sizeOf,
  subjectOf,
  whyOf,
} from '../../core/evaluation-words.ts';
import { field, table } from './table.ts';
import { count, type Line, styled, wrap } from './text.ts';
import { dollars } from './value.ts';

const LISTED = 20;
/** Keeps a comment under GitHub's 65,536 characters. */
const LONGEST_CELL = 400;

export function evaluationLines(report: EvaluationReport, width: number): Line[] {
  const { rows, more } = caseRows(report);
  return [
    [styled('bold', subjectOf(report)), `: ${sizeOf(report)}`],
    '',
    ...factsOf(report).flatMap(([label, text]) => field(label, [text], width)),
    '',
    ...table(['FIELD', 'RIGHT', 'TRIALS'], fieldRows(report), width),
    ...(rows.length > 0 ? ['', ...table(['CASE', 'RESULT', 'WHY'], rows, width, 2)] : []),
    ...more.map((text) => styled('dim', text)),
    '',
    ...report.warnings.flatMap((warning) => wrap(warning, width).map((line) => styled('yellow', line))),
    styled(report.passed ? (hasBar(report) ? 'green' : 'bold') : 'red', conclusionOf(report)),
  ];
}

export function evaluationMarkdown(report: EvaluationReport): string[] {
  const { rows, more } = caseRows(report);
  const cases = rows.map(([id, result, why]) => [code(id), result, code(why)]);
  return [
    `### Evaluation of ${prose(subjectOf(report))}`,
    '',
    `**${conclusionOf(report)}** ${prose(sizeOf(report))}.`,
    '',
    ...factsOf(report).map(([label, text]) => `- **${label}:** ${prose(text)}`),
    ...report.warnings.flatMap((warning) => ['', `> ${prose(warning)}`]),
    ...grid(
      ['Field', 'Right', 'Trials'],
      fieldRows(report).map(([name, ...rest]) => [code(name), ...rest]),
    ),
    ...(cases.length > 0 ? grid(['Case', 'Result', 'Why'], cases) : []),
    ...more.flatMap((text) => ['', text]),
  ];
}

function factsOf(report: EvaluationReport): [label: string, text: string][] {
  const { passRate, comparison, smallestDifference, usd, perTrial, calls, ms } = report;
  const called = calls.made + calls.cached > 0;
  const before =
    comparison && (called || comparison.baseline.usdPerTrial > 0)
      ? ` (baseline ${dollars(comparison.baseline.usdPerTrial)})`
      : '';
  const cases = count(comparison?.paired ?? report.cases, 'case');
  const facts: Record<string, string | undefined> = {
    'Pass rate': `${percent(passRate.value)} (95% interval ${percent(passRate.low)} to ${percent(passRate.high)})`,
    Baseline: comparison && baselineOf(comparison),
    Change:
      comparison &&
      `${comparison.verdict}: ${points(comparison.difference)} points (95% interval ${points(comparison.low)} to ${points(comparison.high)})`,
    Detects:
      smallestDifference === null
        ? `no change: ${cases} cannot show one. Add more.`
        : `a change of ${points(smallestDifference).slice(1)} points at best, with ${cases}`,
    Cost: called
      ? `${dollars(usd)} for ${count(calls.made, 'call')}, and ${calls.cached} from the cache; ${dollars(perTrial.usd)} a trial${before}`
      : `$0, no model was called${before}`,
    Time: formatDuration(ms) + (called ? `; ${formatDuration(perTrial.ms)} a trial in model calls` : ''),
  };
  return Object.entries(facts).flatMap(([label, text]) => (text ? [[label, text]] : []));
}

function fieldRows({ fields }: EvaluationReport): [string, string, string][] {
  return fields.map(({ name, passed, of }) => [name, percent(passed / of), `${passed} of ${of}`]);
}

/** The failed and the flaky cases. Those that the baseline did better on come first. */
function caseRows({ results, comparison }: EvaluationReport): {
  rows: [string, string, string][];
  more: string[];
} {
  const regressed = new Set(comparison?.regressed);
  const missed = results
    .filter((each) => passesOf(each) < each.trials.length)
    .sort((a, b) => Number(regressed.has(b.id)) - Number(regressed.has(a.id)) || passesOf(a) - passesOf(b));
  const rows = missed.slice(0, LISTED).map((each): [string, string, string] => {
    const result = passesOf(each) === 0 ? 'failed' : `flaky, ${passesOf(each)} of ${each.trials.length}`;
    const why = whyOf(each.trials.find(({ pass }) => !pass));
    return [each.id, regressed.has(each.id) ? `${result} (worse)` : result, why];
  });
  const left = missed.length - rows.length;
  return {
    rows,
    more: left > 0 ? [`And ${count(left, 'more case')}. --json and --save have them all.`] : [],
  };
}

function grid(header: readonly string[], rows: readonly (readonly string[])[]): string[] {
  return ['', ...[header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`)];
}

/** In a code span a model's text cannot link, mention anyone or hold HTML. A table reads `|` even there. */
function code(text: string): string {
  const short = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
  const line = short.replace(/\s+/g, ' ').replace(/(\\*)\|/g, '$1$1\\|');
  const fence = '`'.repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length > 1 ? `${fence} ${line} ${fence}` : `\`${line}\``;
}

function prose(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&$~|#]/g, '\\$&');
}
