import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { flow, work } from '../../support/engine-flows.ts';
import { describeTemporal, freshQueue, temporalClient } from '../../support/temporal.ts';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

describeTemporal('the sandbox replays', () => {
  let engine, client, workflowBundle;
  const replay = (history) => Worker.runReplayHistory({ workflowBundle }, history);

  beforeAll(async () => {
    const labels = ({ last }) => (last ? [`order:${last}`] : []);
    engine = await freshQueue()({
      workflows: [flow({ a: work(() => 0), b: work(), c: work() }, { labels })],
    });
    client = await temporalClient();
    workflowBundle = await bundleWorkflowCode({
      workflowsPath: pathOf('../../../src/engine/temporal/sandbox/workflows.ts'),
      logger: new DefaultLogger('ERROR'),
    });
  });
  afterAll(() => Promise.all([engine.close(), client.connection.close()]));

  // Its steps outlast the listing's timer, and an approval beside them is given while that timer runs.
  test('an open history that the last release recorded', async () => {
    const history = JSON.parse(readFileSync(pathOf('fixtures/data/release-history.json'), 'utf8'));
    await expect(replay(history)).resolves.toBeUndefined();
  });

  // The last release fails on a patch marker, and on a timer that it would not have cancelled.
  test('a history in which labels change, which has nothing that the last release would refuse', async () => {
    const handle = client.workflow.getHandle((await engine.start('flow', 7)).id);
    await handle.result();
    const history = await handle.fetchHistory();
    const all = (kind) => history.events.flatMap((event) => event[`${kind}EventAttributes`] ?? []);
    expect(new Set(all('markerRecorded').map(({ markerName }) => markerName))).toEqual(
      new Set(['core_local_activity']),
    );
    const [, listingTimer] = all('timerStarted');
    expect(all('timerCanceled').map(({ timerId }) => timerId)).not.toContain(listingTimer.timerId);
    await expect(replay(history)).resolves.toBeUndefined();
  });
});
