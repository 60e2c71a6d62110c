#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { basename, relative } from 'node:path';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import { thrownAt } from './load/origin.ts';
import { execute, report, wantsJson } from './program.ts';
import { quote } from './shell.ts';
import { type Output, Terminal } from './terminal.ts';

const argv = process.argv.slice(2);
let isReading = false;
let serviceLogger: Logger | undefined;
const unread = new AbortController();
const stdout = claim(process.stdout, () => unread.abort());
const stderr = claim(process.stderr, () => {});
const terminal = new Terminal(
  { stdin, stdout, stderr, command: command(), interruption, stayUp, unread: unread.signal },
  wantsJson(argv),
);

// Standard output holds the result alone, so what a workflow's own code prints goes to standard error.
const writeToStderr = process.stderr.write.bind(process.stderr);
process.stdout.write = process.stderr.write = (...args: unknown[]): boolean => {
  terminal.clearStatus();
  return Reflect.apply(writeToStderr, undefined, args);
};

process.on('uncaughtException', onStray).on('unhandledRejection', onStray);
await exit(await execute(argv, terminal));

/** Keeps the stream's own `write`. A reader that goes away, as `head` does, is no error. */
function claim(stream: NodeJS.WriteStream, closed: () => void): Output & { flush(): Promise<unknown> } {
  const write = stream.write.bind(stream);
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && stream === process.stdout) throw error;
    closed();
  });
  return {
    write,
    flush: () => new Promise((resolve) => write('', resolve)),
    isTTY: stream.isTTY,
    get columns() {
      return stream.columns;
    },
  };
}

/** Mostly a promise that a step started and did not await, so the place in the user's code is what helps. */
function onStray(error: unknown): void {
  const { file, line } = thrownAt(error);
  const where = file ? ` at ${relative('.', file)}:${line}` : '';
  const problem = `Nothing caught an error${where}`;
  if (serviceLogger) return serviceLogger.error({ error: messageOf(error) }, problem);
  const message = `${problem}: ${messageOf(error)}\nRuns are saved as of their last step.`;
  void exit(report(terminal, new KeelsonError('internal', message, { cause: error })));
}

/** A service has many runs at work, and an exit would leave all their effects uncertain. */
function stayUp(logger: Logger): void {
  serviceLogger = logger;
}

/** Exits outright, because a pool in a user's `deps` would keep the process alive. */
async function exit(status: number): Promise<never> {
  await Promise.all([stdout.flush(), stderr.flush()]);
  process.exit(status);
}

async function* stdin(): AsyncGenerator<Uint8Array> {
  isReading = true;
  yield* process.stdin;
  isReading = false;
}

function interruption(): AbortSignal {
  const controller = new AbortController();
  let first = 0;
  const interrupt = (): void => {
    first ||= Date.now();
    // npm passes on a Ctrl-C that this process also got from the terminal, so one press can arrive twice.
    if ((isReading && !serviceLogger) || Date.now() - first > 200) process.exit(130);
    controller.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}

/** `keelson` is on the user's PATH only if it was installed globally. */
function command(): string {
  const script = process.argv[1] ?? 'keelson';
  if (basename(script) === 'keelson' && !script.includes('node_modules')) return 'keelson';
  if (existsSync('node_modules/.bin/keelson')) return 'npx keelson';
  const near = relative('.', script);
  return `node ${quote(near.startsWith('..') ? script : near)}`;
}
