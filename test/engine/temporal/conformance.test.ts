import { engineSuite } from '../../support/engine-suite.ts';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

describeTemporal('the engine on Temporal', () => {
  engineSuite(() => freshQueue(), {
    'prunes finished runs, which frees their keys':
      'Temporal deletes in the background, so the key is not free at once. The soak waits for it.',
  });
});
