import { carryOn } from '../carry-on.ts';
import { EXIT } from '../exit-status.ts';
import { type EventFlags, readEvent } from '../input/event.ts';
import { loadConfig } from '../load/config.ts';
import { loadOne } from '../load/workflows.ts';
import { requireDb, withEngine } from '../open-engine.ts';
import { type ActOptions, actor } from '../options.ts';
import { fromNow } from '../print/value.ts';
import { isTemporal } from '../temporal.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions &
  EventFlags & {
    readonly label: readonly string[];
    readonly tenant?: string;
    readonly key?: string;
    readonly hold?: number;
  };

export async function deliver(
  terminal: Terminal,
  target: string,
  given: string,
  options: Options,
): Promise<number> {
  const { db, label: labels, tenant, key, hold } = options;
  requireDb(db);
  const { workflow, file } = await loadOne(target, options.machines);
  const event = await readEvent(terminal, workflow, given, { ...options, refusesAmbiguous: true });
  // Only a worker can change a run on Temporal.
  const worker = isTemporal(db) ? 'own' : 'none';
  const delivery = await withEngine(
    { db, existing: 'write', worker, workflows: [workflow], config: await loadConfig() },
    (engine) => engine.deliver(workflow, event, { labels, tenant, key, hold, by: actor(options) }),
  );
  const { run, heldUntil } = delivery;
  if (run)
    return carryOn(terminal, workflow, { ...options, machines: file }, async () => ({
      id: run.id,
      seen: run.seq,
    }));
  terminal.result(delivery, () => [`No run can take it yet. It is held, and expires ${fromNow(heldUntil)}.`]);
  return EXIT.waiting;
}
