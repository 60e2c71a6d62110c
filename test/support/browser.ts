import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { executablePath, launchBrowser, MISSING } from './chromium.ts';

/** A suite whose tests share one browser. Without Chromium it is skipped, or fails if CI is set. */
export function describeInBrowser(name: string, suite: (browser: () => Browser) => void) {
  describe(name, () => {
    if (!executablePath && !process.env.CI) {
      console.warn(`Skipping "${name}". ${MISSING}`);
      test('needs Chromium', ({ skip }) => skip(MISSING));
      return;
    }
    let browser: Browser | undefined;
    beforeAll(async () => {
      browser = await launchBrowser();
    });
    afterAll(() => browser?.close());
    suite(() => browser!);
  });
}
