import { readFileSync, realpathSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { createEngine, sqlite } from 'keelson';
import { fakeClock } from 'keelson/testing';
import { expect, test } from 'vitest';
import { chartsOf } from '../../src/explore/charts.ts';
import { tempFolder } from '../faults/processes.ts';
import { resume, SCENARIOS } from './stored/scenarios.mjs';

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
    const result = await resume(keelson, await load(stored.workflow), stored, realpathSync(tempFolder()));
    expect(result).toEqual(stored.result);
  },
);
