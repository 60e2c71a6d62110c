import { type Command, Option } from 'commander';
import { KeelsonError } from '../../core/errors.ts';
import { DEFAULT_DB } from '../options.ts';
import { temporalDb, type TemporalFlags } from '../temporal.ts';

/** For a command that takes `--db`: checks its value, and lets `--temporal` stand in its place. */
export function chooseDatabase(command: Command): void {
  const db = command.options.find((option) => option.name() === 'db');
  if (!db) return;
  command.hook('preAction', () => checkNotEmpty(command));
  addTemporal(command, db);
}

/** An empty KEELSON_DB counts as unset. `--db "$UNSET"` must not quietly put the runs in a local file. */
function checkNotEmpty(command: Command): void {
  if (command.getOptionValue('db') !== '') return;
  if (command.getOptionValueSource('db') === 'cli') {
    throw new KeelsonError('invalid_request', '--db is empty. If you gave it a variable, that is not set.');
  }
  command.setOptionValueWithSource('db', DEFAULT_DB, 'default');
}

/** A flag goes before the other's variable. */
function addTemporal(command: Command, db: Option): void {
  const address = new Option('--temporal <address>', 'keep the runs in Temporal, at this host:port');
  // Where the database is optional, only a flag asks for it.
  command.addOption(db.optional ? address : address.env('KEELSON_TEMPORAL'));
  command.addOption(new Option('--namespace <name>', "Temporal's namespace").env('TEMPORAL_NAMESPACE'));
  command.addOption(new Option('--task-queue <name>', "Temporal's task queue").env('KEELSON_TASK_QUEUE'));

  command.hook('preAction', () => {
    const { temporal, namespace, taskQueue } = command.opts<Partial<TemporalFlags>>();
    const source = (name: string): string | undefined => command.getOptionValueSource(name);
    const chosen = source('temporal') === 'cli' || (Boolean(temporal) && source('db') !== 'cli');
    if (!chosen) {
      if (source('namespace') !== 'cli' && source('taskQueue') !== 'cli') return;
      throw new KeelsonError('invalid_request', '--namespace and --task-queue go with --temporal <address>.');
    }
    if (source('db') === source('temporal')) {
      const both = source('db') === 'cli' ? '--db and --temporal' : 'KEELSON_DB and KEELSON_TEMPORAL';
      throw new KeelsonError('invalid_request', `${both} both say where the runs are. Give one of them.`);
    }
    command.setOptionValue('db', temporalDb({ temporal: temporal ?? '', namespace, taskQueue }));
  });
}
