// Sums up vitest's JSON reports in one line.
import { existsSync, readFileSync } from 'node:fs';

const totals = { passed: 0, failed: 0, skipped: 0 };
for (const file of process.argv.slice(2)) {
  const report = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
  const { success = false, numPassedTests = 0, numFailedTests = 0, numPendingTests = 0 } = report;
  totals.passed += numPassedTests;
  // A suite can fail with no failed test: a file does not load, a hook throws, or the runner dies.
  totals.failed += success ? numFailedTests : Math.max(numFailedTests, 1);
  totals.skipped += numPendingTests;
}
console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
