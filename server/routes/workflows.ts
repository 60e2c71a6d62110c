import { Hono } from 'hono';
import type { Limits } from '../../src/core/budget.ts';
import { itemStep } from '../../src/core/chart.ts';
import type { JsonSchema } from '../../src/core/schema.ts';
import type { Step } from '../../src/core/step.ts';
import type { Workflow } from '../../src/core/workflow.ts';
import { formSchemaOf, givenOutputOf, jsonSchemaOf } from '../schemas/json-schema.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import { WorkflowDetail, WorkflowPage } from '../schemas/workflows.ts';
import { reply } from '../reply.ts';
import { WorkflowQuery } from '../schemas/requests.ts';
import { reviewOf } from '../reviews.ts';
import { invokesIn } from '../../src/core/invokes.ts';
import { workflowNamed } from '../workflows.ts';

export type Definition = {
  readonly name: string;
  readonly description: string | null;
  readonly version: number;
  readonly input: JsonSchema | null;
  readonly output: JsonSchema | null;
  /** Each event's fields besides `type`. Null when none were declared: then any that the chart handles is taken. */
  readonly events: Readonly<Record<string, JsonSchema | null>> | null;
  readonly limits: Limits;
  readonly schedule: { readonly cron: string; readonly timezone: string } | null;
};

export type StepSchemas = {
  readonly name: string;
  readonly input: JsonSchema | null;
  readonly output: JsonSchema | null;
  /** What a fork or a settlement may give as its output: what the schema of `output` takes. */
  readonly givenOutput: JsonSchema | null;
  /** Of a fan-out: the schemas of the step that it runs for each item. */
  readonly each?: Omit<StepSchemas, 'name' | 'each'>;
};

export const workflowRoutes = new Hono<Env>()
  .get(
    '/v1/workflows',
    operation({ id: 'listWorkflows', summary: 'List the workflows', scopes: ['read'], reply: WorkflowPage }),
    (c) => reply(c, { items: engineOf(c).workflows.map(definitionOf), next: null }),
  )
  .get(
    '/v1/workflows/:name',
    operation({
      id: 'getWorkflow',
      summary: 'Read a workflow, with its chart, schemas and findings',
      scopes: ['read'],
      query: WorkflowQuery,
      reply: WorkflowDetail,
    }),
    async (c) => {
      const engine = engineOf(c);
      const workflow = workflowNamed(engine, c.req.param('name'));
      const { samples, chart } = workflow;
      const review = c.req.valid('query').review === 'false' ? null : await reviewOf(workflow, engine);
      return reply(c, {
        ...definitionOf(workflow),
        samples,
        chart,
        steps: stepsOf(workflow),
        findings: review && review.findings,
        summary: review && review.summary,
      });
    },
  );

export function definitionOf(workflow: Workflow): Definition {
  const { name, description = null, version, events, limits, schedule } = workflow;
  return {
    name,
    description,
    version,
    input: formSchemaOf(workflow.input),
    output: jsonSchemaOf(workflow.output, 'output'),
    events: events
      ? Object.fromEntries(Object.entries(events).map(([type, schema]) => [type, formSchemaOf(schema)]))
      : null,
    limits,
    schedule: schedule ? { cron: schedule.cron, timezone: schedule.timezone } : null,
  };
}

/** By the invoke's key, with its scope in front if it is in a child. */
function stepsOf(workflow: Workflow): Record<string, StepSchemas> {
  return Object.fromEntries(
    invokesIn(workflow).map(({ scope, key, name, step }) => [
      scope + key,
      { name, ...schemasOf(step), ...(step.traits.fanOut && { each: schemasOf(itemStep(step)) }) },
    ]),
  );
}

function schemasOf({ traits }: Step): Omit<StepSchemas, 'name' | 'each'> {
  return {
    input: jsonSchemaOf(traits.input, 'input'),
    output: jsonSchemaOf(traits.output, 'output'),
    givenOutput: givenOutputOf(traits.output),
  };
}
