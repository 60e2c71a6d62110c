import { KeelsonError } from '../../core/errors.ts';
import { EXIT } from '../exit-status.ts';
import { configuredKeys, openStore } from '../open-engine.ts';
import { count } from '../print/text.ts';
import { isPostgres } from '../options.ts';
import { isTemporal } from '../temporal.ts';
import type { Terminal } from '../terminal.ts';

export async function encrypt(terminal: Terminal, { db }: { db: string }): Promise<number> {
  if (isTemporal(db)) {
    const message =
      "Temporal's histories cannot be rewritten. Keep an old key in KEELSON_KEYS until its runs are past retention.";
    throw new KeelsonError('invalid_request', message);
  }
  if (!(await configuredKeys())) {
    const message =
      'There is no key to encrypt with. Set KEELSON_KEYS. Make one with: openssl rand -base64 32';
    throw new KeelsonError('invalid_config', message);
  }
  const store = await openStore(db, { readOnly: false });
  const result = await store.reencrypt().finally(() => store.close());
  terminal.result(result, () => [
    `Encrypted ${count(result.values, 'value')}. The database now needs only the first key.`,
    isPostgres(db)
      ? 'Earlier backups are as they were, and so are old row versions until VACUUM FULL has run.'
      : 'Earlier backups are as they were.',
  ]);
  return EXIT.ok;
}
