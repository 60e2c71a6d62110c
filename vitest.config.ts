import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export const alias = {
  'keelson/testing': source('src/testing/index.ts'),
  'keelson/server': source('server/index.ts'),
  'keelson/client': source('src/client/index.ts'),
  'keelson/postgres': source('src/store/postgres/index.ts'),
  'keelson/temporal': source('src/engine/temporal/index.ts'),
  keelson: source('src/index.ts'),
};

// Searches and simulations make much short-lived garbage, and the default nursery is small.
export const execArgv = ['--max-semi-space-size=64'];

// Test files share their workers, so the source is loaded once in each. One cannot if it replaces a module,
// or runs Temporal's sandbox in its own thread, which hooks every promise and stack trace there.
const isolated = readdirSync(source('test'), { recursive: true, encoding: 'utf8' })
  .map((name) => `test/${name.replaceAll('\\', '/')}`)
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) =>
    /\bvi\.(mock|doMock|resetModules)\(|TEMPORAL_DEBUG/.test(readFileSync(source(file), 'utf8')),
  );

const SLOW =
  /\/test\/(engine\/temporal\/|studio\/(\w+\.)?browser|faults\/signals|simulation\/simulation|machines\/paths)/;

/** Without earlier timings Vitest goes by file size, and a slow file that starts last leaves the other cores idle. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    // A worker is kept only while the next file is of its project.
    const rank = ({ project, moduleId }: TestSpecification): number =>
      project.config.isolate ? 0 : SLOW.test(moduleId) ? 1 : 2;
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

const common = {
  // Tests wait on signals, so these only end a hang; they are long because CI machines are slow.
  testTimeout: 120_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000 } },
  execArgv,
  experimental: { fsModuleCache: true },
};

export default defineConfig({
  test: {
    // They do not extend this file: with a `maxWorkers` of their own, they would ignore the flag.
    projects: [
      {
        resolve: { alias },
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: isolated,
          isolate: false,
          setupFiles: 'test/support/shared-worker.ts',
        },
      },
      { resolve: { alias }, test: { ...common, name: 'isolated', include: isolated } },
    ],
    sequence: { sequencer: SlowFirst },
    // One more than there are cores, because the slowest files spend much of their time waiting.
    maxWorkers: availableParallelism() + 1,
  },
});
