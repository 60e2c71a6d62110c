import { Hono } from 'hono';
import { hc, parseResponse } from 'hono/client';
import { type App, createApp } from '../../../server/index.ts';
import type { Engine } from '../../../src/core/engine.ts';
import type { Outcome } from '../../../src/core/run.ts';

const api = hc<App>('http://localhost');
const param = { id: 'a' };

export async function right(): Promise<[Outcome | null, string | null, number | undefined]> {
  const reply = await api.v1.runs[':id'].$get({ param });
  if (!reply.ok) throw new Error((await reply.json()).code);
  const run = await reply.json();
  const page = await parseResponse(api.v1.runs.$get({ query: { status: 'done', limit: '5' } }));
  const log = await parseResponse(api.v1.runs[':id'].log.$get({ param }));
  await api.v1.workflows[':name'].runs.$post({
    param: { name: 'a' },
    json: { input: 1 },
    header: { 'Idempotency-Key': 'k' },
  });
  return [run.outcome, page.next, log.items[0]?.seq];
}

export async function wrong(): Promise<unknown> {
  // @ts-expect-error: no such decision
  await api.v1.approvals[':id'].$post({ param, json: { decision: 'maybe' } });
  // @ts-expect-error: no such status
  await api.v1.runs.$get({ query: { status: 'lost' } });
  // @ts-expect-error: no such field
  return (await parseResponse(api.v1.runs[':id'].$get({ param }))).result;
}

export function mount(engine: Engine): unknown {
  return new Hono<{ Variables: { user: string } }>().route(
    '/flows',
    createApp(engine, { authenticate: (c) => ({ name: c.get('user'), scopes: ['read'] }) }),
  );
}
