import { type Command, Option } from 'commander';
import { KeelsonError } from '../../core/errors.ts';
import { temporalDb, type TemporalFlags } from '../temporal.ts';

/** Lets a command that takes `--db` take `--temporal` instead. A flag goes before the other's variable. */
export function addTemporal(command: Command): void {
  const db = command.options.find((option) => option.name() === 'db');
  if (!db) return;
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
    if (source('db') === source('temporal') && (source('db') === 'cli' || process.env.KEELSON_DB)) {
      const both = source('db') === 'cli' ? '--db and --temporal' : 'KEELSON_DB and KEELSON_TEMPORAL';
      throw new KeelsonError('invalid_request', `${both} both say where the runs are. Give one of them.`);
    }
    command.setOptionValue('db', temporalDb({ temporal: temporal ?? '', namespace, taskQueue }));
  });
}
