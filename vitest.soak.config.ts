import { defineConfig } from 'vitest/config';
import quick from './vitest.config.ts';

const HOURS = 3_600_000;

export default defineConfig({
  ...quick,
  test: { ...quick.test, include: ['test/soak/*.soak.ts'], testTimeout: 12 * HOURS, maxWorkers: 2 },
});
