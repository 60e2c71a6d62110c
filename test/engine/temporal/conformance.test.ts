import { vi } from 'vitest';
import { engineSuite } from '../../support/engine-suite.ts';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

// A thread for each of these many workers would double their cost. Those of runs.test.ts have one.
vi.stubEnv('TEMPORAL_DEBUG', '1');

describeTemporal('the engine on Temporal', () => {
  engineSuite(() => freshQueue(), {
    'prunes finished runs, which frees their keys':
      'Temporal deletes in the background, so the key is not free at once. The soak waits for it.',
  });
});
