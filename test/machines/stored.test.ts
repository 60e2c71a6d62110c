import { cpSync, readFileSync, realpathSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { createEngine, sqlite } from 'keelson';
import { backtest, fakeClock } from 'keelson/testing';
import { expect, onTestFinished, test } from 'vitest';
import { chartsOf } from '../../src/explore/charts.ts';
import { tempFolder } from '../faults/processes.ts';
import { engineOptions, finish, resume, SCENARIOS, write } from './stored/scenarios.mjs';

const cases = JSON.parse(
  String(brotliDecompressSync(readFileSync(new URL('stored/runs.json.br', import.meta.url)))),
);
const load = async (name) => (await import(`../../machines/${name}.ts`)).default;

test.each([...new Set(SCENARIOS.map(({ workflow }) => workflow))])(
  'a run of %s is stored in each state that invokes a step',
  async (name) => {
    const states = chartsOf(await load(name)).flatMap(({ scope, workflow }) =>
      [...workflow.invokes.values()].map(({ state }) => scope + state),
    );
    const stored = cases.filter(({ workflow }) => workflow === name).map(({ state }) => state);
    expect(new Set(stored)).toEqual(new Set(states));
  },
);

test.each(cases)(
  '$workflow, left by the first release in $state after $after, ends as it did then',
  async (stored) => {
    const keelson = { createEngine, sqlite, fakeClock };
    const [workflow, folder] = [await load(stored.workflow), realpathSync(tempFolder())];
    expect(await resume(keelson, workflow, stored, folder)).toEqual(stored.result);
    // A step of each of these has been given another field since.
    if (['document-intake', 'weekly-review'].includes(workflow.name)) return;
    const { workflows, deps } = engineOptions(workflow, folder);
    const { changed, undecided } = await backtest({ workflows, deps, from: sqlite(`${folder}/runs.db`) });
    expect([...changed, ...undecided]).toEqual([]);
  },
);

test.each(SCENARIOS)('a backtest follows a run of $workflow, and finds it the same', async (scenario) => {
  const folder = realpathSync(tempFolder());
  cpSync('samples', folder, { recursive: true });
  write(folder, scenario.files);
  const { workflows, deps, ...options } = engineOptions(await load(scenario.workflow), folder);
  const engine = await createEngine({ workflows, deps, ...options, store: sqlite(':memory:') });
  onTestFinished(() => engine.close());
  await engine.start(scenario.workflow, scenario.input, { key: 'k' });
  await finish(engine, scenario, folder);
  expect(await backtest({ workflows, deps, from: engine })).toMatchObject({
    runs: 1,
    changed: [],
    undecided: [],
  });
});
