import { actOnAll, type BulkOptions, checkTarget } from '../bulk.ts';
import { actOn } from '../carry-on.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & BulkOptions & { readonly force?: boolean; readonly reason?: string };

export function cancel(terminal: Terminal, id: string | undefined, options: Options): Promise<number> {
  checkTarget(id, options);
  const how = { force: options.force, reason: options.reason, by: actor(options) };
  if (id !== undefined) return actOn(terminal, id, options, (engine, run) => engine.cancel(run.id, how));
  return actOnAll(terminal, options, {
    verb: 'cancel',
    act: (engine, runId) => engine.cancel(runId, how),
  });
}
