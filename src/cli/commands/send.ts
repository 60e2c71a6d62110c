import { actOn } from '../carry-on.ts';
import { type EventFlags, readEvent } from '../input/event.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & EventFlags & { readonly key?: string };

export function send(terminal: Terminal, id: string, event: string, options: Options): Promise<number> {
  return actOn(terminal, id, options, async (engine, run, workflow) =>
    engine.send(run.id, await readEvent(terminal, workflow, event, options), {
      key: options.key,
      by: actor(options),
    }),
  );
}
