import type { Summary } from '../../../src/check/summary.ts';
import type { Chart } from '../../../src/core/chart.ts';
import type { Data } from '../../../src/core/data.ts';
import type { Finding } from '../../../src/core/finding.ts';
import type { Definition, StepSchemas } from '../../routes/workflows.ts';
import { useStore } from '../store.ts';
import { api, get } from './client.ts';
import { connection } from './connection.ts';
import { type Resource, useLoaded, useResource } from './use-resource.ts';

export type WorkflowDetail = Definition & {
  readonly samples: readonly Data[];
  readonly chart: Chart;
  readonly steps: Readonly<Record<string, StepSchemas>>;
};

export type Review = { readonly findings: readonly Finding[]; readonly summary: Summary };

export function useWorkflow(name: string): Resource<WorkflowDetail> {
  return useResource(api(['workflows', name], { review: 'false' }));
}

/** The server searches the workflow's paths for this, so it is asked for apart, and last. */
export function useReview(name: string | undefined): Resource<Review> {
  // After a reload the last review is dropped at once: it would vouch for code that it never saw.
  const load = useStore(connection).status?.load;
  return useLoaded(name && `${load} ${name}`, (_, signal) => get(api(['workflows', name ?? '']), signal));
}
