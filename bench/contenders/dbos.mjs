// DBOS on Postgres, which records each step's output as it ends.
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { AT_ONCE, guess, kilobyte, nextTurn, readPage, STEP_NAMES } from './work.mjs';

const A_DAY = 86_400;
const increment = (count, name) => DBOS.runStep(async () => count + 1, { name });
// Tells the benchmark that a run has reached its approval, without the cost of an event and of polling for it.
const parked = new Map();

const FLOWS = {
  async count({ count }) {
    for (const name of STEP_NAMES) count = await increment(count, name);
    return { count };
  },

  async guessed({ start }) {
    let { count } = await DBOS.runStep(() => guess(start), { name: STEP_NAMES[0] });
    for (const name of STEP_NAMES.slice(1)) count = await increment(count, name);
    return { count };
  },

  async fanOut({ items }) {
    const doubled = [];
    // Steps must start in the same order on every replay, so they go in batches.
    for (let from = 0; from < items.length; from += AT_ONCE) {
      const batch = items.slice(from, from + AT_ONCE);
      const steps = batch.map((item) => DBOS.runStep(async () => item * 2, { name: 'double' }));
      doubled.push(...(await Promise.allSettled(steps)).map(({ value }) => value));
    }
    return { doubled };
  },

  async growth({ steps }) {
    const pages = [];
    while (pages.length < steps) {
      pages.push(await DBOS.runStep(async () => kilobyte(pages.length), { name: 'write' }));
    }
    return { pages };
  },

  async agent({ topic }) {
    const messages = [String(topic)];
    for (;;) {
      const { call, answer } = await DBOS.runStep(() => nextTurn(messages), { name: 'model' });
      if (answer) return answer;
      messages.push(JSON.stringify(call), await DBOS.runStep(async () => readPage(call), { name: 'tool' }));
    }
  },

  async approval({ count }) {
    const prepared = await increment(count, 'prepare');
    const decision = DBOS.recv('review', A_DAY);
    parked.get(DBOS.workflowID)();
    return { count: (await decision) ? await increment(prepared, 'finish') : -1 };
  },
};

export async function open(flow, { postgres }) {
  const workflow = DBOS.registerWorkflow(FLOWS[flow], { name: flow });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: postgres,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return {
    run: (input) => workflow(input),
    async park(input) {
      const workflowID = crypto.randomUUID();
      const waits = new Promise((resolve) => parked.set(workflowID, resolve));
      const handle = await DBOS.startWorkflow(workflow, { workflowID })(input);
      await waits;
      return handle;
    },
    async resume(handle) {
      await DBOS.send(handle.workflowID, true, 'review');
      return handle.getResult();
    },
    async fsyncs() {
      const client = new pg.Client(postgres);
      await client.connect();
      const { rows } = await client.query(
        "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on' AS flushes",
      );
      await client.end();
      return rows[0].flushes;
    },
    close: () => DBOS.shutdown(),
  };
}
