import { Hono } from 'hono';
import { engineOf, type Env, operation } from '../operation.ts';
import { reply } from '../reply.ts';
import { StatsQuery } from '../schemas/requests.ts';
import { Stats } from '../schemas/stats.ts';
import { workflowNamed } from '../workflows.ts';

export const statsRoutes = new Hono<Env>().get(
  '/v1/workflows/:name/stats',
  operation({
    id: 'getStats',
    summary: "Count what a workflow's runs have done in each state",
    scopes: ['read'],
    query: StatsQuery,
    reply: Stats,
  }),
  async (c) => {
    const engine = engineOf(c);
    const { name } = workflowNamed(engine, c.req.param('name'));
    const { label: labels, ...filter } = c.req.valid('query');
    return reply(c, await engine.stats(name, { ...filter, labels }));
  },
);
