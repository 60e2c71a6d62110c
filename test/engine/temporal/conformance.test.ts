import { engineSuite } from '../../support/engine-suite.ts';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

describeTemporal('the engine on Temporal', () => {
  engineSuite(() => freshQueue());
});
