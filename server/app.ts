import { Hono } from 'hono';
import type { HonoBase } from 'hono/hono-base';
import type { BlankEnv, ExtractSchema, Schema } from 'hono/types';
import { z } from 'zod';
import { KeelsonError } from '../src/core/errors.ts';
import { openApi } from './openapi.ts';
import { engineOf, type Env, operation } from './operation.ts';
import { prefixOf } from './prefix.ts';
import { HttpError } from './problem.ts';
import { reply, replyError } from './reply.ts';
import { approvalRoutes } from './routes/approvals.ts';
import { diagramRoutes } from './routes/diagrams.ts';
import { logRoutes } from './routes/log.ts';
import { mcpRoutes } from './routes/mcp.ts';
import { pathRoutes } from './routes/paths.ts';
import { preflightRoutes, progressRoutes } from './routes/progress.ts';
import { runRoutes } from './routes/runs.ts';
import { scheduleRoutes } from './routes/schedules.ts';
import { statsRoutes } from './routes/stats.ts';
import { statusRoutes } from './routes/status.ts';
import { workflowRoutes } from './routes/workflows.ts';
import type { Service } from './service.ts';
import { type LoadStudio, studioFiles } from './studio-files.ts';

const api = new Hono<Env>()
  .route('/', workflowRoutes)
  .route('/', pathRoutes)
  .route('/', statsRoutes)
  .route('/', runRoutes)
  .route('/', logRoutes)
  .route('/', progressRoutes)
  .route('/', diagramRoutes)
  .route('/', approvalRoutes)
  .route('/', scheduleRoutes)
  .route('/', statusRoutes);

// `App` is taken from this, because the declaration of `api` would publish the variables that its routes share.
const routes = withoutVariables(api);

/** The API as a Hono app. Give this type to `hc` from `hono/client` for a typed client. */
export type App = Hono<BlankEnv, ExtractSchema<typeof routes>>;

const describe = operation({
  id: 'getOpenApi',
  summary: 'This document',
  scopes: ['read'],
  reply: z.object(),
});

/** `studio` gives the studio's built files, or is undefined to serve none. */
export function buildApp(service: Service, studio: LoadStudio | undefined): App {
  const app = new Hono<Env>()
    .use((c, next) => {
      c.set('keelson', service);
      return next();
    })
    .route('/', api)
    .route('/', preflightRoutes)
    .route('/', mcpRoutes)
    .get('/openapi.json', describe, (c) => {
      const options = { prefix: prefixOf(c), secured: !service.guard.open };
      return reply(c, openApi(api.routes, engineOf(c).workflows, options));
    });
  if (studio) app.get('/*', studioFiles(studio));
  // Once the app is mounted, Hono applies onError to these routes alone, and leaves notFound to the host.
  app.onError(replyError).notFound((c) => {
    const allowed = methodsOf(c.req.path);
    if (allowed.length === 0) {
      const message = `There is no route ${c.req.path}. /openapi.json lists them.`;
      return replyError(new KeelsonError('not_found', message), c);
    }
    c.header('Allow', allowed.join(', '));
    return replyError(new HttpError(405, 'invalid_request', `Use ${allowed.join(' or ')} here.`), c);
  });
  // The app sets its own variables, so a host application needs to know nothing of them.
  return app as unknown as App;
}

function withoutVariables<Routes extends Schema>(app: HonoBase<Env, Routes>): HonoBase<BlankEnv, Routes> {
  // Only its routes are read.
  return app as unknown as HonoBase<BlankEnv, Routes>;
}

function methodsOf(path: string): string[] {
  return ['GET', 'POST'].filter((method) => routes.router.match(method, path)[0].length > 0);
}
