import type { Engine } from '../../core/engine.ts';
import type { NeededDeps } from '../../core/step.ts';
import { openTemporalEngine } from './open.ts';
import type { TemporalOptions } from './options.ts';

export type { TemporalOptions, TemporalSettings, TemporalTls } from './options.ts';

/**
 * As `createEngine`, with the runs kept and carried out by Temporal. Call `close` to stop.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { createTemporalEngine } from 'keelson/temporal';
 *
 * declare const refund: Workflow;
 *
 * const engine = await createTemporalEngine({ workflows: [refund], address: 'localhost:7233' });
 * const { id } = await engine.start('refund', { ticket: 'T-17' }, { key: 'T-17' });
 * const { status, outcome } = await engine.wait(id);
 * await engine.close();
 * ```
 */
export function createTemporalEngine(
  options: TemporalOptions & ({ readonly worker: 'none' } | NeededDeps),
): Promise<Engine> {
  return openTemporalEngine(options);
}
