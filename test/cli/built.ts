import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

const MAIN = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));

/** The built program, in a process of its own. */
export function start(...args: string[]) {
  const child = spawn(process.execPath, [MAIN, ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { stdout: '', stderr: '', unread: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      printed[name] += text;
      printed.unread += text;
      child.emit('printed');
    });
  }
  const ended = once(child, 'close').then(([status]) => ({ status, ...printed }));
  const gone = ended.then(({ stderr }) => new Error(`It ended:\n${stderr}`));
  /** Waits for output that has not been waited for before. */
  async function said(pattern: RegExp) {
    for (;;) {
      const match = pattern.exec(printed.unread);
      if (match) {
        printed.unread = printed.unread.slice(match.index + match[0].length);
        return match;
      }
      const next = await Promise.race([once(child, 'printed'), gone]);
      if (next instanceof Error) throw next;
    }
  }
  return { child, ended, said };
}
