import { actOn } from '../carry-on.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & { readonly force?: boolean; readonly reason?: string };

export function cancel(terminal: Terminal, id: string, options: Options): Promise<number> {
  const { force, reason } = options;
  return actOn(terminal, id, options, (engine, run) =>
    engine.cancel(run.id, { force, reason, by: actor(options) }),
  );
}
