import { Hono } from 'hono';
import { engineOf, type Env, operation } from '../operation.ts';
import { reply } from '../reply.ts';
import { SpendQuery, StatsQuery } from '../schemas/requests.ts';
import { SpendPage, Stats } from '../schemas/stats.ts';
import { workflowNamed } from '../workflows.ts';

export const statsRoutes = new Hono<Env>()
  .get(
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
  )
  .get(
    '/v1/spend',
    operation({
      id: 'listSpend',
      summary: 'Read what is spent of each limit of spend',
      scopes: ['read'],
      query: SpendQuery,
      reply: SpendPage,
    }),
    async (c) => reply(c, { items: await engineOf(c).spend(c.req.valid('query')), next: null }),
  );
