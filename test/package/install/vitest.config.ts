import { defineConfig } from 'vitest/config';

// These checks install from the npm registry and take minutes, so `npm test` leaves them to `npm run test:install`.
export default defineConfig({
  test: {
    include: ['test/package/install/*.check.ts'],
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
