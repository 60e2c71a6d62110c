import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { prove } from '../../src/check/prove.ts';

const folder = new URL('../../machines/', import.meta.url);

// paths.test.ts shows the same for the samples, which take far longer to try.
test.each(readdirSync(folder).filter((name) => /^[^.]+\.ts$/.test(name)))(
  'the graph of %s has no findings',
  async (file) => {
    const { default: workflow } = await import(new URL(file, folder).href);
    expect(prove(workflow)).toEqual([]);
  },
);
