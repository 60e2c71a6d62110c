import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { alias, execArgv } from './vitest.config.ts';

const HOURS = 3_600_000;

/** The two files of seeds take longest, so they start at once, and the others take turns beside them. */
class SeedsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (moduleId.includes('/soak/seeds-') ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  resolve: { alias },
  test: {
    include: ['test/soak/*.soak.ts'],
    testTimeout: 12 * HOURS,
    hookTimeout: 60_000,
    execArgv,
    sequence: { sequencer: SeedsFirst },
    maxWorkers: 3,
  },
});
