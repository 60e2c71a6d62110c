import { Hono } from 'hono';
import type { WalkRequest } from '../../src/explore/walk.ts';
import { engineOf, type Env, operation } from '../operation.ts';
import * as replies from '../schemas/workflows.ts';
import { reply } from '../reply.ts';
import * as requests from '../schemas/requests.ts';
import { pathsOf, reviewOf, walkOf } from '../reviews.ts';
import { workflowNamed } from '../workflows.ts';

export const pathRoutes = new Hono<Env>()
  .get(
    '/v1/workflows/:name/paths',
    operation({
      id: 'getPaths',
      summary: "List a workflow's generated paths, and what they cover",
      scopes: ['read'],
      reply: replies.Paths,
    }),
    async (c) => {
      const engine = engineOf(c);
      const review = await reviewOf(workflowNamed(engine, c.req.param('name')), engine);
      const { transitions, cut } = review.exploration;
      return reply(c, { paths: await pathsOf(review), transitions, cut });
    },
  )
  .post(
    '/v1/workflows/:name/walk',
    operation({
      id: 'walk',
      summary: 'Step through a chart by hand. No step runs, and nothing is stored',
      scopes: ['read'],
      json: requests.Walk,
      reply: replies.Walk,
    }),
    async (c) => {
      const workflow = workflowNamed(engineOf(c), c.req.param('name'));
      const { input, moves } = c.req.valid('json');
      // walk checks each move's fields itself.
      const request = { input, moves } as WalkRequest;
      return reply(c, await walkOf(workflow, request));
    },
  );
