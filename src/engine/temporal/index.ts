import type { Engine } from '../../core/engine.ts';
import type { NeededDeps } from '../../core/step.ts';
import { openTemporalEngine } from './open.ts';
import type { TemporalOptions } from './options.ts';

export type { TemporalOptions, TemporalSettings, TemporalTls } from './options.ts';

/** As `createEngine`, with the runs kept and carried out by Temporal. Call `close` to stop. */
export function createTemporalEngine(
  options: TemporalOptions & ({ readonly worker: 'none' } | NeededDeps),
): Promise<Engine> {
  return openTemporalEngine(options);
}
