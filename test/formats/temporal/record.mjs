// Records the histories of scenario.mjs, with each run and its log. A release's file is never made again.
// 1.json.br was recorded in a checkout of the first release, with this folder copied into it.
//   npm run build:lib && node test/formats/temporal/record.mjs "$KEELSON_TEST_TEMPORAL" test/formats/temporal/2.json.br
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { brotliCompressSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { connect, finish, park } from './scenario.mjs';

const [address, file, taskQueue = `formats-${randomUUID()}`] = process.argv.slice(2);
const settings = { address, taskQueue };

if (process.send) {
  const parked = await park(settings);
  await new Promise((sent) => process.send(parked, sent));
  process.exit();
}

const child = fork(import.meta.filename, [address, file, taskQueue]);
child.on('exit', (status) => status !== 0 && process.exit(1));
const [[parked]] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
const runs = await finish(settings, parked);

/** Leaves out what names the host or its files. A sticky queue is named after its worker. */
function anonymous(key, value) {
  if (key === 'stackTrace' || /identity$/i.test(key)) return undefined;
  return value?.kind === 'TASK_QUEUE_KIND_STICKY' ? { ...value, name: 'sticky' } : value;
}

const client = await connect(address);
async function executionsOf(workflowId, runId) {
  const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const before = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  return [
    ...(before ? await executionsOf(workflowId, before) : []),
    JSON.parse(historyToJSON(history), anonymous),
  ];
}

for (const each of Object.values(runs)) each.histories = await executionsOf(each.run.id.split('-')[0]);
const others = {};
for (const type of ['keelsonTick', 'keelsonChart']) {
  const list = client.workflow.list({ query: `TaskQueue = '${taskQueue}' AND WorkflowType = '${type}'` });
  const { value } = await list[Symbol.asyncIterator]().next();
  [others[type]] = await executionsOf(value.workflowId);
}
writeFileSync(file, brotliCompressSync(JSON.stringify({ runs, others })));
process.exit();
