// It imports no test runner, so that benchmarks can load it too.
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
export const MISSING =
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
export const executablePath =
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
