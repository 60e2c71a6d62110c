// All that runs in Temporal's sandbox. Open histories are replayed against this folder, so a change to the
// commands that it gives, or to their order, needs Temporal's `patched()`.
import { condition, proxyActivities } from '@temporalio/workflow';
import type { Activities, Opening } from '../protocol.ts';
import { Driver } from './driver.ts';

/** Every run. As the default export it serves any workflow type, so the type can carry the workflow's name. */
export default function run(opening: Opening): Promise<void> {
  return new Driver(opening).drive();
}

/** Started by a Temporal schedule. */
export function keelsonTick({ workflow }: { readonly workflow: string }): Promise<void> {
  const { tick } = proxyActivities<Activities>({
    startToCloseTimeout: '365d',
    heartbeatTimeout: '20s',
    retry: { maximumInterval: '10s' },
  });
  return tick(workflow);
}

/** Its argument is a chart. It stays open, so that retention spares it for the runs that were under it. */
export function keelsonChart(): Promise<void> {
  return condition(() => false);
}
