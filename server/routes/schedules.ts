import { Hono } from 'hono';
import { engineOf, type Env, operation } from '../operation.ts';
import { Schedule, SchedulePage } from '../schemas/replies.ts';
import { reply } from '../reply.ts';

export const scheduleRoutes = new Hono<Env>()
  .get(
    '/v1/schedules',
    operation({ id: 'listSchedules', summary: 'List the schedules', scopes: ['read'], reply: SchedulePage }),
    async (c) => reply(c, { items: await engineOf(c).schedules(), next: null }),
  )
  .post(
    '/v1/schedules/:name/pause',
    operation({
      id: 'pauseSchedule',
      summary: "Pause a workflow's schedule",
      scopes: ['run'],
      reply: Schedule,
    }),
    async (c) => reply(c, await engineOf(c).pauseSchedule(c.req.param('name'))),
  )
  .post(
    '/v1/schedules/:name/resume',
    operation({
      id: 'resumeSchedule',
      summary: "Resume a workflow's schedule",
      scopes: ['run'],
      reply: Schedule,
    }),
    async (c) => reply(c, await engineOf(c).resumeSchedule(c.req.param('name'))),
  );
