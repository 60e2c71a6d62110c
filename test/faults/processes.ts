import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A file for the steps of flows.mjs to write to. */
export function newLedger() {
  const path = join(tempFolder(), 'ledger.jsonl');
  writeFileSync(path, '');
  // What follows the last newline is still being written.
  const lines = () => readFileSync(path, 'utf8').split('\n').slice(0, -1);
  return { path, read: () => lines().map((line) => JSON.parse(line)) };
}

/** Keeps `count` worker processes up until the test ends. `surprises` is what they reported, outages aside. */
export function supervise(count, { db, ledger, lease }) {
  const workers = new Set();
  const surprises = [];
  let wanted = true;

  function spawn() {
    const child = fork(new URL('worker.mjs', import.meta.url), [db, ledger.path, lease], { execArgv: [] });
    workers.add(child);
    child.on('message', (message) => {
      if (message === 'ready') child.ready = true;
      else if (message !== 'working' && !/cannot be used/.test(message.error)) surprises.push(message);
    });
    child.on('exit', (status) => {
      workers.delete(child);
      if (status) surprises.push({ status });
      if (wanted) spawn();
    });
  }

  const killAll = () =>
    Promise.all([...workers].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  onTestFinished(async () => {
    wanted = false;
    await killAll();
  });
  for (let started = 0; started < count; started++) spawn();
  return { workers, surprises, killAll };
}

/** A Postgres server that no other test uses, so that this one may crash it. */
export async function ownPostgres() {
  const folder = tempFolder();
  chmodSync(folder, 0o755);
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const port = String(probe.address().port);
  await once(probe.close(), 'close');

  const script = fileURLToPath(new URL('../../scripts/postgres.sh', import.meta.url));
  const control = (action) => promisify(execFile)(script, [action, join(folder, 'postgres'), port]);
  onTestFinished(() => control('stop'));
  return { db: (await control('start')).stdout.trim(), crashDatabase: () => control('restart') };
}
