import { afterAll, beforeAll, vi } from 'vitest';
import { engineSuite } from '../../support/engine-suite.ts';
import {
  describeTemporal,
  fireTimer,
  freshQueue,
  temporalClient,
  useFastHeartbeats,
} from '../../support/temporal.ts';

// A thread for each of these many workers would double their cost. Those of runs.test.ts have one.
vi.stubEnv('TEMPORAL_DEBUG', '1');

describeTemporal('the engine on Temporal', () => {
  let client;
  beforeAll(async () => void (client = await temporalClient()));
  afterAll(() => client.connection.close());
  useFastHeartbeats();

  engineSuite(() => freshQueue(), {
    wake: (id) => fireTimer(client, id),
    skip: {
      'logs a repeat after its run has ended for good':
        'The history of a closed workflow takes no more events.',
      'prunes finished runs, which frees their keys':
        'Temporal deletes in the background, so the key is not free at once. The soak waits for it.',
    },
  });
});
