import { spawn } from 'node:child_process';

export type Finished = { readonly ok: boolean; readonly stdout: string; readonly stderr: string };

type Options = {
  readonly cwd: string;
  readonly signal: AbortSignal;
  readonly env?: Readonly<Record<string, string>>;
  readonly input?: string;
};

const TIMEOUT = 5 * 60_000;
const MOST_OUTPUT = 2_000_000;
// Tests run the model's code, so they do not inherit keys and tokens.
const INHERITED = ['PATH', 'HOME', 'LANG', 'TMPDIR', 'SystemRoot'];

/** Runs a program, without a shell. It and all that it started are killed at the timeout or on `signal`. */
export function runCommand(
  [program, ...args]: readonly [string, ...string[]],
  options: Options,
): Promise<Finished> {
  options.signal.throwIfAborted();
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
  const child = spawn(program, args, {
    cwd: options.cwd,
    env: { ...inherited, CI: 'true', ...options.env },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name]
      .setEncoding('utf8')
      .on('data', (text: string) => (output[name] = (output[name] + text).slice(-MOST_OUTPUT)));
  }
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(options.input);

  const kill = (): void => {
    output.stderr += '\nStopped before it finished.';
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
  };
  const timer = setTimeout(kill, TIMEOUT);
  options.signal.addEventListener('abort', kill);
  return new Promise<Finished>((resolve, reject) => {
    child.on('error', (cause) => reject(new Error(`Cannot run ${program}: ${cause.message}`, { cause })));
    child.on('close', (status) => resolve({ ok: status === 0, ...output }));
  }).finally(() => {
    clearTimeout(timer);
    options.signal.removeEventListener('abort', kill);
  });
}
