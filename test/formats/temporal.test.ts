// A replay runs the sandbox in this thread, as TEMPORAL_DEBUG does, so this file gets a process of its own.
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, describe, expect, test } from 'vitest';
import { applyPatches } from '../../src/engine/temporal/document.ts';
import { view } from '../../src/kernel/view.ts';
import { readPacked } from './support.ts';

let workflowBundle;
beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger });
  const sandbox = new URL('../../src/engine/temporal/sandbox/workflows.ts', import.meta.url);
  workflowBundle = await bundleWorkflowCode({ workflowsPath: fileURLToPath(sandbox), logger });
});

/** An execution's first revision is its argument, and each later one the result of a local activity. */
function commitsIn({ events }) {
  return events.flatMap((event) => {
    const holder =
      event.workflowExecutionStartedEventAttributes?.input ??
      event.markerRecordedEventAttributes?.details.result;
    return holder ? (JSON.parse(String(Buffer.from(holder.payloads[0].data, 'base64'))).commit ?? []) : [];
  });
}

describe.each([1, 2])('the Temporal histories of release %i', (release) => {
  const { runs, others } = readPacked(`temporal/${release}.json.br`);

  test("replay on today's workflow code", async () => {
    const histories = [
      ...Object.entries(runs).flatMap(([name, { histories }]) => histories.map((history) => [name, history])),
      ...Object.entries(others),
    ].map(([workflowId, history]) => ({ workflowId, history }));
    const results = [];
    for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories))
      results.push([workflowId, error?.message]);
    expect(results).toEqual(histories.map(({ workflowId }) => [workflowId, undefined]));
    expect(runs.long.histories).toHaveLength(2);
  });

  test('give each run and its log as that release showed them', () => {
    for (const [name, { run, log, histories }] of Object.entries(runs)) {
      const entries = new Map();
      let doc;
      for (const history of histories) {
        doc = undefined;
        for (const { patch } of commitsIn(history)) {
          doc = applyPatches(doc, [patch]);
          for (const entry of doc.log) entries.set(entry.seq, entry);
        }
      }
      const now = JSON.parse(JSON.stringify({ run: view(doc.run), log: [...entries.values()] }));
      expect(now, name).toMatchObject({ run, log });
    }
  });
});
