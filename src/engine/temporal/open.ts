import { createRequire } from 'node:module';
import { KeelsonError } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { withDefaults } from '../../create-engine.ts';
import { OPTIONS as LOCAL_OPTIONS } from '../local/host.ts';
import type { TemporalEngine } from './engine.ts';
import type { TemporalOptions } from './options.ts';

// `maxBacklog` stays, and is ignored, so that one keelson.config.ts serves every engine.
const { store: _store, ...SHARED_OPTIONS } = LOCAL_OPTIONS;
const OPTIONS = {
  ...SHARED_OPTIONS,
  address: true,
  namespace: true,
  taskQueue: true,
  tls: true,
  apiKey: true,
} as const;

const CLIENT = ['@temporalio/client'];
const WORKER = [...CLIENT, '@temporalio/worker', '@temporalio/workflow', '@temporalio/activity'];

/** Temporal's packages are optional, so nothing that imports them is loaded before this has found them. */
export async function openTemporalEngine(options: TemporalOptions): Promise<TemporalEngine> {
  checkOptions('createTemporalEngine()', options, OPTIONS, 'invalid_config');
  const needed = options.worker === 'none' ? CLIENT : WORKER;
  if (!needed.every(isInstalled)) {
    const message = `Temporal's packages are not installed. Run: npm install ${needed.join(' ')}`;
    throw new KeelsonError('missing_dependency', message);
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
