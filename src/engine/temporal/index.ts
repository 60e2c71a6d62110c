import { createRequire } from 'node:module';
import type { Engine } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { withDefaults } from '../../create-engine.ts';
import type { TemporalOptions } from './options.ts';

export type { TemporalOptions, TemporalSettings, TemporalTls } from './options.ts';

const CLIENT = ['@temporalio/client'];
const WORKER = [...CLIENT, '@temporalio/worker', '@temporalio/workflow', '@temporalio/activity'];

/** As `createEngine`, with the runs kept and carried out by Temporal. Call `close` to stop. */
export async function createTemporalEngine(options: TemporalOptions): Promise<Engine> {
  const needed = options.worker === 'none' ? CLIENT : WORKER;
  if (!needed.every(isInstalled)) {
    throw new KeelsonError(
      'missing_dependency',
      `Temporal's packages are not installed. Run: npm install ${needed.join(' ')}`,
    );
  }
  const { TemporalEngine } = await import('./engine.ts');
  return TemporalEngine.open(withDefaults(options));
}

function isInstalled(name: string): boolean {
  try {
    return Boolean(createRequire(import.meta.url).resolve(name));
  } catch {
    return false;
  }
}
