import { formatDuration } from '../../core/duration.ts';
import type { ApprovalStats, StateStats, Stats } from '../../core/stats.ts';
import { EXIT } from '../exit-status.ts';
import { loadOne } from '../load/workflows.ts';
import { dbExists, withReader } from '../open-engine.ts';
import { type FilterFlags, toFilter, type Where } from '../options.ts';
import { table } from '../print/table.ts';
import { count, type Line, styled, wrap } from '../print/text.ts';
import { dollars } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

export async function stats(
  terminal: Terminal,
  target: string,
  options: Where & FilterFlags,
): Promise<number> {
  const { tenant, labels, since, until } = toFilter(options);
  const name = await nameOf(target, options);
  const found = await withReader(options.db, (engine) =>
    engine.stats(name, { tenant, labels, since, until }),
  );
  terminal.result(found, () => (found.runs > 0 ? statsLines(found, terminal.width) : []));
  if (found.runs === 0 && !terminal.json)
    terminal.note([
      dbExists(options.db) ? `No runs of "${name}" were found.` : `There is no database at ${options.db}.`,
    ]);
  return EXIT.ok;
}

/** Stored runs need no code, so a name is taken as it is. */
async function nameOf(target: string, { machines }: Where): Promise<string> {
  return /[./\\]/.test(target) ? (await loadOne(target, machines)).workflow.name : target;
}

const number = (value: number): string => (value === 0 ? '' : value.toLocaleString('en-US'));

/** Never 0% for some, or 100% for not all. */
function share(part: number, whole: number): string {
  if (part === 0) return '';
  const percent = (100 * part) / whole;
  const text = percent < 1 ? '<1' : percent > 99 && part < whole ? '>99' : Math.round(percent);
  return whole < part ? number(part) : `${number(part)} (${text}%)`;
}

function statsLines(
  { workflow, runs, outcomes, usd, states, transitions, approvals }: Stats,
  width: number,
): Line[] {
  const ends = Object.entries(outcomes).flatMap(([name, times]) =>
    times > 0 ? `${number(times)} ${name}` : [],
  );
  const hasItems = states.some(({ items }) => items > 0);
  const stateRow = (each: StateStats): string[] => [
    each.state,
    number(each.visits) || '0',
    share(each.failures, each.visits),
    ...(hasItems ? [number(each.items), share(each.itemFailures, each.items)] : []),
    each.meanMs === null ? '' : formatDuration(each.meanMs),
    each.usd > 0 ? dollars(each.usd) : '',
    number(each.repairs),
  ];
  const stateHeader = [
    'STATE',
    'VISITS',
    'FAILED',
    ...(hasItems ? ['ITEMS', 'ITEMS FAILED'] : []),
    'MEAN TIME',
    'COST',
    'REPAIRS',
  ];
  const transitionRows = transitions.map(({ id, source, trigger, targets, count: times }) => [
    source || '(root)',
    trigger,
    (targets.join(', ') || '(stays)') + (id === null ? ' (earlier chart)' : ''),
    number(times) || '0',
  ]);
  return [
    [styled('bold', workflow), `  ${count(runs, 'run')}, ${dollars(usd)}`],
    ...wrap(ends.join(', '), width),
    '',
    ...table(stateHeader, states.map(stateRow), width),
    '',
    ...table(['FROM', 'ON', 'TO', 'TAKEN'], transitionRows, width),
    ...(approvals.length > 0 ? ['', ...table(APPROVAL_HEADER, approvals.map(approvalRow), width)] : []),
  ];
}

const APPROVAL_HEADER = ['APPROVAL', 'AUTOMATIC', 'APPROVED', 'REJECTED', 'EXPIRED', 'EDITED'];

/** Rejections are a share of people's decisions, and edits of their approvals. */
function approvalRow({ state, automatic, approved, rejected, expired, fields }: ApprovalStats): string[] {
  const edits = Object.entries(fields).map(([field, times]) => `${field} ${share(times, approved)}`);
  return [
    state,
    number(automatic),
    number(approved),
    share(rejected, approved + rejected),
    number(expired),
    edits.join(', '),
  ];
}
