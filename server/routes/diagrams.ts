import { type Context, Hono, type TypedResponse } from 'hono';
import type { z } from 'zod';
import type { Chart } from '../../src/core/chart.ts';
import type { Layout } from '../../src/diagram/layout.ts';
import { type Taken, takenFrom } from '../../src/diagram/taken.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import { pickEntries } from '../pages.ts';
import * as replies from '../schemas/workflows.ts';
import { type Reply, reply, replyText } from '../reply.ts';
import { ChartQuery, DiagramQuery, RunDiagramQuery } from '../schemas/requests.ts';
import { workflowNamed } from '../workflows.ts';

const diagram = { scopes: ['read'], reply: replies.Layout, media: ['image/svg+xml', 'text/plain'] } as const;

export const diagramRoutes = new Hono<Env>()
  .get(
    '/v1/workflows/:name/diagram',
    operation({ ...diagram, id: 'getDiagram', summary: "Draw a workflow's chart", query: DiagramQuery }),
    (c) => draw(c, workflowNamed(engineOf(c), c.req.param('name')).chart, c.req.valid('query')),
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
      return draw(c, chart, query, takenFrom(entries));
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
