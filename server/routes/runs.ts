import { Hono } from 'hono';
import { withDates } from '../../src/core/dates.ts';
import type { Settlement } from '../../src/core/engine.ts';
import type { Run } from '../../src/core/run.ts';
import { sendEvent, startRun, withEventDates } from '../actions.ts';
import { callOf, engineOf, type Env, operation } from '../operation.ts';
import { prefixOf } from '../prefix.ts';
import * as replies from '../schemas/replies.ts';
import { reply } from '../reply.ts';
import * as requests from '../schemas/requests.ts';
import { actAndWait, shownTo } from '../wait.ts';
import { stepAt, stepsAtPlace } from '../../src/core/invokes.ts';
import { loadedWorkflow, workflowNamed } from '../workflows.ts';
import type { RouteEngine } from '../tenant.ts';

const action = { scopes: ['run'], query: requests.WaitQuery, reply: replies.Run } as const;

export const runRoutes = new Hono<Env>()
  .post(
    '/v1/workflows/:name/runs',
    operation({
      ...action,
      id: 'startRun',
      summary: 'Start a run',
      header: requests.KeyHeader,
      json: requests.Start,
      status: 201,
    }),
    async (c) => {
      const { input, ...how } = c.req.valid('json');
      const options = { ...how, key: c.req.valid('header')['Idempotency-Key'] };
      const run = await actAndWait(callOf(c), c.req.valid('query'), () =>
        startRun(callOf(c), c.req.param('name'), input, options),
      );
      c.header('Location', encodeURI(`${prefixOf(c)}/v1/runs/${run.id}`));
      return reply(c, run, 201);
    },
  )
  .get(
    '/v1/runs',
    operation({
      id: 'listRuns',
      summary: 'List runs, newest first',
      scopes: ['read'],
      query: requests.RunsQuery,
      reply: replies.RunPage,
    }),
    async (c) => {
      const { label: labels, ...filter } = c.req.valid('query');
      return reply(c, await engineOf(c).runs({ ...filter, labels }));
    },
  )
  .get(
    '/v1/runs/:id',
    operation({ ...action, id: 'getRun', summary: 'Read a run', scopes: ['read'] }),
    async (c) => {
      const engine = engineOf(c);
      return reply(c, await actAndWait(callOf(c), c.req.valid('query'), () => engine.get(c.req.param('id'))));
    },
  )
  .post(
    '/v1/runs/:id/events',
    operation({
      ...action,
      id: 'sendEvent',
      summary: 'Send a run an event',
      header: requests.KeyHeader,
      json: requests.OutsideEvent,
    }),
    async (c) => {
      const key = c.req.valid('header')['Idempotency-Key'];
      const send = (): Promise<Run> => sendEvent(callOf(c), c.req.param('id'), c.req.valid('json'), key);
      return reply(c, await actAndWait(callOf(c), c.req.valid('query'), send));
    },
  )
  .post(
    '/v1/workflows/:name/events',
    operation({
      id: 'deliverEvent',
      summary: 'Send an event to the one unfinished run with these labels',
      scopes: ['run'],
      header: requests.KeyHeader,
      json: requests.Deliver,
      reply: replies.Delivery,
      accepted: 'No run can take it yet, and it is held.',
    }),
    async (c) => {
      const engine = engineOf(c);
      const workflow = workflowNamed(engine, c.req.param('name'));
      const { event, ...to } = c.req.valid('json');
      const options = {
        ...to,
        key: c.req.valid('header')['Idempotency-Key'],
        by: c.get('keelsonCaller').name,
      };
      const { run, heldUntil } = await engine.deliver(
        workflow.name,
        withEventDates(workflow, event),
        options,
      );
      return reply(c, { run: run && shownTo(callOf(c), run), heldUntil }, run ? 200 : 202);
    },
  )
  .post(
    '/v1/runs/:id/cancel',
    operation({ ...action, id: 'cancelRun', summary: 'Cancel a run', json: requests.Cancel }),
    async (c) => {
      const engine = engineOf(c);
      const options = { ...c.req.valid('json'), by: c.get('keelsonCaller').name };
      return reply(
        c,
        await actAndWait(callOf(c), c.req.valid('query'), () => engine.cancel(c.req.param('id'), options)),
      );
    },
  )
  .post(
    '/v1/runs/:id/retry',
    operation({ ...action, id: 'retryRun', summary: 'Resume a run where it stopped', json: requests.Retry }),
    async (c) => {
      const engine = engineOf(c);
      const options = { ...c.req.valid('json'), by: c.get('keelsonCaller').name };
      return reply(
        c,
        await actAndWait(callOf(c), c.req.valid('query'), () => engine.retry(c.req.param('id'), options)),
      );
    },
  )
  .post(
    '/v1/runs/:id/fork',
    operation({
      ...action,
      id: 'forkRun',
      summary: "Start a new run at one of this run's steps",
      header: requests.KeyHeader,
      json: requests.Fork,
      status: 201,
    }),
    async (c) => {
      const engine = engineOf(c);
      const { id, workflow } = await engine.get(c.req.param('id'));
      const given = c.req.valid('json');
      const [step] = stepsAtPlace(loadedWorkflow(engine, workflow), given.at);
      const options = {
        ...given,
        output: withDates(step?.traits.output, given.output),
        key: c.req.valid('header')['Idempotency-Key'],
        by: c.get('keelsonCaller').name,
      };
      const run = await actAndWait(callOf(c), c.req.valid('query'), () => engine.fork(id, options));
      c.header('Location', encodeURI(`${prefixOf(c)}/v1/runs/${run.id}`));
      return reply(c, run, 201);
    },
  )
  .post(
    '/v1/runs/:id/settle',
    operation({
      ...action,
      id: 'settleEffect',
      summary: 'Say whether an uncertain effect was applied',
      json: requests.Settlement,
    }),
    async (c) => {
      const engine = engineOf(c);
      const id = c.req.param('id');
      const given = c.req.valid('json');
      const settlement = {
        ...given,
        output: await outputWithDates(engine, id, given),
        by: c.get('keelsonCaller').name,
      };
      return reply(c, await actAndWait(callOf(c), c.req.valid('query'), () => engine.settle(id, settlement)));
    },
  );

async function outputWithDates(engine: RouteEngine, id: string, settlement: Settlement): Promise<unknown> {
  if (settlement.output === undefined) return undefined;
  const run = await engine.get(id);
  const uncertain = run.waitingFor
    .filter((wait) => wait.type === 'settlement')
    .find((wait) => wait.id === (settlement.id ?? wait.id));
  const step = uncertain && stepAt(loadedWorkflow(engine, run.workflow), uncertain);
  return withDates(step?.traits.output, settlement.output);
}
