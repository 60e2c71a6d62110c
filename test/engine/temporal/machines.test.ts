import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createEngine, sqlite } from 'keelson';
import { afterAll, beforeAll, test } from 'vitest';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

const machines = new URL('../../../machines/', import.meta.url);
// Temporal refuses payable's limits across runs.
const files = readdirSync(machines).filter((name) => /^[^.]+\.ts$/.test(name) && name !== 'payable.ts');
const workflows = await Promise.all(
  files.map(async (file) => (await import(new URL(file, machines).href)).default),
);

/** Runs offline on the workflow's sample, approves whatever is asked, and tells what happened. */
async function story(engine, workflow) {
  let run = await engine.wait((await engine.start(workflow.name, workflow.samples[0] ?? {})).id);
  for (let ask; (ask = run.waitingFor.find(({ type }) => type === 'approval'));) {
    await engine.decide(ask.id, { decision: 'approve', by: 'office' });
    run = await engine.wait(run.id);
  }
  // Fan-out items and parallel regions may interleave in any order. Within a region, the order is the chart's.
  const paths = {};
  for (const { type, scope, item, taken } of await engine.log(run.id)) {
    if (type !== 'transition') continue;
    for (const id of taken) {
      const region = id.split(':')[0].split('.').slice(0, -1).join('.');
      (paths[`${scope}${item ?? ''}${region}`] ??= []).push(id);
    }
  }
  const { status, state, outcome, ending, error, budget } = run;
  return { status, state, outcome, ending, error: error?.code, steps: budget.used.steps, paths };
}

describeTemporal('machines/ on Temporal', () => {
  let folder, local, temporal;

  function options(name) {
    const at = (part) => join(folder, name, part);
    cpSync('samples', at('.'), { recursive: true });
    const deps = {
      outFolder: at('out'),
      documentsFolder: at('documents'),
      notesFolder: at('notes'),
      mailFolder: at('mail'),
      repository: at('repository'),
      testCommand: [process.execPath, 'test/split.test.js'],
    };
    return { workflows, deps, offline: true, worker: 'own' };
  }

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'keelson-'));
    local = await createEngine({ ...options('local'), store: sqlite(':memory:') });
    temporal = await freshQueue()(options('temporal'));
  });
  afterAll(async () => {
    await Promise.all([local.close(), temporal.close()]);
    rmSync(folder, { recursive: true });
  });

  test.concurrent.for(workflows)(
    '$name takes the same path, to the same outcome',
    async (workflow, { expect }) => {
      const expected = await story(local, workflow);
      expect(expected).toMatchObject({ status: 'done', paths: { '': expect.any(Array) } });
      expect(await story(temporal, workflow)).toEqual(expected);
    },
  );
});
