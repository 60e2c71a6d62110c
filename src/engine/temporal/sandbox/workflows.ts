// The sandbox's entry point. Open histories are replayed against this folder, so a change to the commands that it
// issues, or to their order, needs Temporal's `patched()`.
import { condition, proxyActivities } from '@temporalio/workflow';
import type { Activities, WorkflowArgs } from '../protocol.ts';
import { Driver } from './driver.ts';

/** Every run. As the default export it serves any workflow type, so the type can carry the workflow's name. */
export default function run(args: WorkflowArgs): Promise<void> {
  return new Driver(args).drive();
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

/** Stores a chart, as its argument. It never completes, so that retention cannot delete a chart that runs refer to. */
export function keelsonChart(): Promise<void> {
  return condition(() => false);
}
