import { actOn } from '../carry-on.ts';
import type { Where } from '../options.ts';
import type { Terminal } from '../terminal.ts';

export function resume(terminal: Terminal, id: string, options: Where): Promise<number> {
  return actOn(terminal, id, options, (_engine, run) => Promise.resolve(run));
}
