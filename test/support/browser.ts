import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, test } from 'vitest';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const MISSING =
  'No Chromium on PATH. Install it (on Debian: apt-get install chromium), or set CHROMIUM to its path.';

function isProgram(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const folders = (process.env.PATH ?? '').split(delimiter);
const executablePath =
  process.env.CHROMIUM ||
  NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(isProgram);

/** Starts the system's Chromium, headless, and keeps it from calling home. */
export async function launchBrowser() {
  if (!executablePath) throw new Error(MISSING);
  const { chromium } = await import('playwright-core');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}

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
