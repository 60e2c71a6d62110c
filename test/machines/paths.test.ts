import { readdirSync } from 'node:fs';
import { testPaths } from 'keelson/testing';
import { expect, test } from 'vitest';
import { explore } from '../../src/explore/explore.ts';

const folder = new URL('../../machines/', import.meta.url);
const files = readdirSync(folder).filter((name) => name.endsWith('.ts'));

test('there are workflows to test', () => expect(files).not.toEqual([]));

for (const file of files) {
  const { default: workflow } = await import(new URL(file, folder).href);

  test(`samples show nothing wrong with ${workflow.name}`, () => {
    const { findings, cut } = explore(workflow);
    expect({ findings, cut }).toEqual({ findings: [], cut: null });
  });

  testPaths(workflow, { crash: true, expect: (run) => expect(run.status).toBe('done') });
}
