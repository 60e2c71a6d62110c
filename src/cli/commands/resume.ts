import { actOn } from '../carry-on.ts';
import type { CarryOptions } from '../options.ts';
import type { Terminal } from '../terminal.ts';

export function resume(terminal: Terminal, id: string, options: CarryOptions): Promise<number> {
  return actOn(terminal, id, options, () => Promise.resolve());
}
