// What Temporal Cloud would bill for a run, counted in real histories and heartbeat calls. Build first.
//   node bench/temporal/actions.mjs --temporal <address> [--call 5] [--lease 10s]
// The rules are those of https://docs.temporal.io/cloud/actions. --call is the seconds that a model call takes.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { createTemporalEngine } from '../../dist/src/engine/temporal/index.js';
import { llm } from '../../dist/src/index.js';
import { z } from '../../node_modules/zod/index.js';
import { CALLS, MODEL, STEPS } from '../contenders/work.mjs';
import { positive, refuse, table } from '../engine/report.mjs';
import { Count, increment, inRow } from './flows.mjs';

const { values: flags } = parseArgs({
  options: {
    temporal: { type: 'string' },
    call: { type: 'string', default: '5' },
    lease: { type: 'string' },
  },
});
if (!flags.temporal) refuse('Give a server with --temporal <address>. scripts/temporal.sh starts one.');
const seconds = positive('call', flags.call);

// Heartbeats are not in a history. The SDK may drop some of these calls, and never adds one.
const heartbeats = [];
const create = Worker.create.bind(Worker);
function countHeartbeats(context) {
  const { heartbeat, info } = context;
  context.heartbeat = () => (heartbeats.push(info.workflowExecution.workflowId), heartbeat());
  return {};
}
Worker.create = (options) => create({ ...options, interceptors: { activity: [countHeartbeats] } });

const ask = llm({ input: Count, output: z.object({ ok: z.boolean() }), model: MODEL, prompt: () => 'Well?' });
const tokens = { input: 10, output: 5, cacheRead: 0, cacheWrite: 0 };
const answer = {
  type: 'answer',
  model: MODEL,
  content: [{ type: 'text', text: '{"ok":true}' }],
  stop: 'end',
};
const engine = await createTemporalEngine({
  address: flags.temporal,
  taskQueue: `bench_${randomUUID().slice(0, 8)}`,
  lease: flags.lease,
  model: { call: () => setTimeout(1000 * seconds, { ...answer, tokens }) },
  workflows: [
    inRow('code', { increment }, () => 'increment'),
    inRow('mixed', { increment, ask }, (index) => (index % 3 === 1 ? 'ask' : 'increment')),
  ],
});
const client = new Client({ connection: await Connection.connect({ address: flags.temporal }) });

async function count(title, name, codeSteps) {
  const { id, output } = await engine.wait((await engine.start(name, { count: 0 })).id);
  assert.deepEqual(output, { count: codeSteps });
  const handle = client.workflow.getHandle(id);
  await handle.result();
  const { events } = await handle.fetchHistory();
  const all = (kind) => events.flatMap((event) => event[`${kind}EventAttributes`] ?? []);
  const billed = {
    start: all('workflowExecutionStarted').length,
    activities: all('activityTaskScheduled').length,
    // Those of one workflow task count as one.
    'local activities': new Set(all('markerRecorded').map((each) => `${each.workflowTaskCompletedEventId}`))
      .size,
    signals: all('workflowExecutionSignaled').length,
    timers: all('timerStarted').length,
    upserts: all('upsertWorkflowSearchAttributes').length,
    heartbeats: heartbeats.filter((each) => each === id).length,
  };
  const actions = Object.values(billed).reduce((sum, each) => sum + each);
  const row = {
    ...billed,
    actions,
    events: events.length,
    'workflow tasks': all('workflowTaskCompleted').length,
  };
  return { 'a run of': title, ...Object.fromEntries(Object.entries(row).map(([key, n]) => [key, `${n}`])) };
}

console.log(
  table([
    await count(`${STEPS} code steps`, 'code', STEPS),
    await count(`${STEPS} steps, ${CALLS} of them calls of ${seconds} s`, 'mixed', STEPS - CALLS),
  ]),
);
await Promise.all([engine.close(), client.connection.close()]);
