import { defineConfig } from 'vitest/config';
import { alias } from './vitest.config.ts';

const HOURS = 3_600_000;

export default defineConfig({
  resolve: { alias },
  test: { include: ['test/soak/*.soak.ts'], testTimeout: 12 * HOURS, hookTimeout: 60_000, maxWorkers: 2 },
});
