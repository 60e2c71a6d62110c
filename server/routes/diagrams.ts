import { type Context, Hono, type TypedResponse } from 'hono';
import type { z } from 'zod';
import { refusingProofs } from '../../src/check/refusals.ts';
import type { Chart } from '../../src/core/chart.ts';
import { KeelsonError } from '../../src/core/errors.ts';
import { chartHashesIn } from '../../src/core/log.ts';
import type { Layout } from '../../src/diagram/layout.ts';
import { chartsOf, type Taken, takenFrom } from '../../src/diagram/taken.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import { pickEntries } from '../pages.ts';
import * as replies from '../schemas/workflows.ts';
import { type Reply, reply, replyText } from '../reply.ts';
import { ChartQuery, DiagramQuery, RefusedQuery, RunDiagramQuery } from '../schemas/requests.ts';
import { workflowNamed } from '../workflows.ts';

const diagram = { scopes: ['read'], reply: replies.Layout, media: ['image/svg+xml', 'text/plain'] } as const;

export const diagramRoutes = new Hono<Env>()
  .get(
    '/v1/workflows/:name/diagram',
    operation({ ...diagram, id: 'getDiagram', summary: "Draw a workflow's chart", query: DiagramQuery }),
    (c) => draw(c, workflowNamed(engineOf(c), c.req.param('name')).chart, c.req.valid('query')),
  )
  .get(
    '/v1/workflows/:name/refused',
    operation({
      id: 'getRefused',
      summary: 'Draw a workflow that keelson dev has read and cannot run, with its errors',
      scopes: ['read'],
      query: RefusedQuery,
      reply: replies.Refused,
    }),
    async (c) => {
      const name = c.req.param('name');
      const workflow = c.get('keelson').refused.find((each) => each.name === name);
      if (!workflow)
        throw new KeelsonError(
          'workflow_not_found',
          `No workflow "${name}" was refused. GET /v1/status lists those that were.`,
        );
      const { layout } = await import('../../src/diagram/layout.ts');
      return reply(c, {
        layout: await layout(workflow.chart, c.req.valid('query')),
        findings: refusingProofs(workflow),
      });
    },
  )
  .get(
    '/v1/runs/:id/chart',
    operation({
      id: 'getRunChart',
      summary: 'Read the chart that a run is under',
      scopes: ['read'],
      query: ChartQuery,
      reply: replies.Chart,
    }),
    async (c) => reply(c, await engineOf(c).chart(c.req.param('id'), c.req.valid('query').hash)),
  )
  .get(
    '/v1/runs/:id/diagram',
    operation({
      ...diagram,
      id: 'getRunDiagram',
      summary: 'Draw the path that a run took',
      query: RunDiagramQuery,
    }),
    async (c) => {
      const engine = engineOf(c);
      const id = c.req.param('id');
      const query = c.req.valid('query');
      const chart = await engine.chart(id, query.hash);
      // A layout is only geometry: whoever draws it lays the path over it.
      if (query.format === 'layout') return draw(c, chart, query);
      const entries = await pickEntries(engine, id, ({ type }) => !type.startsWith('model.'));
      const charts = await chartsOf(chartHashesIn(entries), (hash) => engine.chart(id, hash));
      return draw(c, chart, query, takenFrom(entries, chart, charts));
    },
  );

async function draw(
  c: Context,
  chart: Chart,
  { format = 'svg', open }: z.output<typeof DiagramQuery>,
  taken?: Taken,
): Promise<Reply<Layout> | (Response & TypedResponse<string, 200, 'text'>)> {
  if (format === 'mermaid') {
    const { toMermaid } = await import('../../src/diagram/mermaid.ts');
    return replyText(c, toMermaid(chart, { taken, open }), 'text/plain; charset=utf-8');
  }
  const { layout } = await import('../../src/diagram/layout.ts');
  const placed = await layout(chart, { open });
  if (format === 'layout') return reply(c, placed);
  const { toSvg } = await import('../../src/diagram/svg.ts');
  // Opened by itself, an SVG is a page of this origin.
  c.header('Content-Security-Policy', "default-src 'none'; style-src 'unsafe-inline'; sandbox");
  return replyText(c, toSvg(placed, { taken }), 'image/svg+xml; charset=utf-8');
}
