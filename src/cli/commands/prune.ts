import { formatDuration } from '../../core/duration.ts';
import { EXIT } from '../exit-status.ts';
import { requireDb, withReader } from '../open-engine.ts';
import { count } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';

export async function prune(
  terminal: Terminal,
  { db, olderThan }: { db: string; olderThan: number },
): Promise<number> {
  requireDb(db);
  const removed = await withReader(db, (engine) => engine.prune({ olderThan }), { existing: 'write' });
  terminal.result({ removed }, () => [
    `Removed ${count(removed, 'run')} that ended over ${formatDuration(olderThan)} ago.`,
  ]);
  return EXIT.ok;
}
