import type { Summary } from '../../../src/check/summary.ts';
import type { Chart } from '../../../src/core/chart.ts';
import type { Data } from '../../../src/core/data.ts';
import type { Finding } from '../../../src/core/finding.ts';
import type { Definition, StepSchemas } from '../../routes/workflows.ts';
import { api } from './client.ts';
import { type Resource, useResource } from './use-resource.ts';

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
  return useResource(name === undefined ? undefined : api(['workflows', name]));
}
