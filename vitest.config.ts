import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      'keelson/testing': source('src/testing/index.ts'),
      'keelson/server': source('server/index.ts'),
      'keelson/postgres': source('src/store/postgres/index.ts'),
      'keelson/temporal': source('src/engine/temporal/index.ts'),
      keelson: source('src/index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    // By default one core is left idle, which on two cores is half.
    maxWorkers: '100%',
    // Tests wait on signals, so this only ends a hang; it is long because CI machines are slow.
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
