import { dirname, resolve } from 'node:path';
import { field } from '../core/data.ts';
import { formatDuration } from '../core/duration.ts';
import type { Run, Wait } from '../core/run.ts';
import { isCandidate } from './load/files.ts';
import { DEFAULT_DB, DEFAULT_MACHINES, isPostgres, type Where } from './options.ts';
import { quote } from './shell.ts';
import { isTemporal, temporalFlags } from './temporal.ts';
import type { Terminal } from './terminal.ts';

/** Writes a command that works as pasted: it names the database and the workflows unless they are the defaults. */
export type CommandLine = (name: string, ...words: string[]) => string;

export function commandLine(terminal: Terminal, { db, machines }: Where): CommandLine {
  const folder = resolve(isCandidate(machines) ? dirname(machines) : machines);
  const isDefault = folder === resolve(DEFAULT_MACHINES);
  const machinesFor = (name: string): string[] => {
    if (isDefault || name === 'run') return [];
    return name === 'worker' ? [quote(machines)] : ['--machines', quote(machines)];
  };
  return (name, ...words) =>
    [terminal.host.command, name, ...words.map(quote), ...machinesFor(name), ...placeWords(db)].join(' ');
}

function placeWords(db: string): string[] {
  if (isTemporal(db)) return [...temporalFlags(db)].flatMap(([flag, value]) => [`--${flag}`, quote(value)]);
  return db === DEFAULT_DB && !process.env.KEELSON_TEMPORAL ? [] : ['--db', dbWord(db)];
}

/** A password is never printed: the URL is named by a variable that holds it, or else goes without. */
export function dbWord(db: string): string {
  if (!isPostgres(db)) return quote(db);
  const bare = db.replace(/^([^/]*\/\/[^:/@]*):.*@/, '$1@').replace(/(?<=[?&])password=[^&]*&?/, '');
  const variable = Object.keys(process.env).find((name) => /^\w+$/.test(name) && process.env[name] === db);
  return bare !== db && variable ? `"$${variable}"` : quote(bare);
}

/** The `-F` flags without which an answer to this wait would be refused. */
export type FieldsFor = (wait: Wait) => string[];

/** What a person can type to move the run on. */
export function nextCommands(run: Run, line: CommandLine, fieldsFor: FieldsFor): string[] {
  if (run.status !== 'done') {
    const commands = run.waitingFor.flatMap((wait) => answers(run, wait, line, fieldsFor));
    return commands.length > 0 ? [...new Set(commands)] : [line('resume', run.id)];
  }
  if (!run.retryable) return [];
  const { code, details } = run.error ?? {};
  // Another run has applied the effect, so a retry would fail in the same way.
  const other = (code === 'already_applied' || code === 'effect_applied') && field(details, 'runId');
  if (typeof other === 'string') return [line('show', other)];
  if (code !== 'budget_exceeded' || field(details, 'limit') === 'spend') return [line('retry', run.id)];
  return [line('retry', run.id, '--budget', largerBudget(run))];
}

function answers(run: Run, wait: Wait, line: CommandLine, fieldsFor: FieldsFor): string[] {
  switch (wait.type) {
    case 'approval':
      return [line('approve', wait.id), line('reject', wait.id)];
    case 'event':
      return [line('send', run.id, wait.event, ...fieldsFor(wait))];
    case 'settlement':
      return [
        line('settle', wait.id, '--applied', ...fieldsFor(wait)),
        line('settle', wait.id, '--not-applied'),
      ];
    case 'turn':
      // Resuming this run does nothing for those ahead of it.
      return [line('worker')];
    default:
      return [];
  }
}

/** Doubles the limit that the error names, or else the one that is nearest to used up. */
function largerBudget({ budget: { limits, used }, error }: Run): string {
  const names = (['usd', 'modelCalls', 'steps', 'time', 'tokens'] as const).filter(
    (name) => limits[name] !== null,
  );
  const share = (name: (typeof names)[number]): number => used[name] / (limits[name] || Number.MIN_VALUE);
  const [fullest = 'usd'] = names.toSorted((a, b) => share(b) - share(a));
  const name = names.find((each) => error?.message.includes(`budget.${each}`)) ?? fullest;
  const doubled = (limits[name] ?? 0) * 2;
  return `${name}=${name === 'time' ? formatDuration(Math.max(doubled, 1000)) : Math.max(doubled, 1)}`;
}
