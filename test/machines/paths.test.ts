import { readdirSync } from 'node:fs';
import { testPaths } from 'keelson/testing';
import { afterAll, expect, test, vi } from 'vitest';
import * as explorer from '../../src/explore/explore.ts';

const folder = new URL('../../machines/', import.meta.url);
const files = readdirSync(folder).filter((name) => /^[^.]+\.ts$/.test(name));

// testPaths searches each chart, which takes seconds, so the findings are read from that same search.
const searches = vi.spyOn(explorer, 'explore');
afterAll(() => searches.mockRestore());

test('there are workflows to test', () => expect(files).not.toEqual([]));

for (const file of files) {
  const { default: workflow } = await import(new URL(file, folder).href);

  test(`samples show nothing wrong with ${workflow.name}`, () => {
    const { calls, results } = searches.mock;
    const { findings, cut } = results[calls.findIndex(([searched]) => searched === workflow)].value;
    expect({ findings, cut }).toEqual({ findings: [], cut: null });
  });

  testPaths(workflow, { crash: true, expect: (run) => expect(run.status).toBe('done') });
}
