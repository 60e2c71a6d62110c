import { copyFileSync, readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { createEngine } from 'keelson';
import { fakeClock } from 'keelson/testing';
import { expect, onTestFinished, vi } from 'vitest';
import { tempFolder } from '../faults/processes.ts';
import { postgresUrl, sql } from '../support/postgres.ts';
import { MADE_AT, ORDER } from './1/workflows.mjs';

export const DAY = 86_400_000;
/** By then the lease of the worker that made the databases has run out. */
export const REOPENED_AT = MADE_AT + 60_000;

const stored = (file: string) => new URL(file, import.meta.url);

export const readPacked = (file: string) =>
  JSON.parse(String(brotliDecompressSync(readFileSync(stored(file)))));

export function copyOf(file: string) {
  const path = `${tempFolder()}/runs.db`;
  copyFileSync(stored(file), path);
  return path;
}

/** Restores a dump, and gives its URL. Its functions name their schema, so it needs a database of its own. */
export async function restore(file: string) {
  const name = `formats_${process.pid}_${Date.now()}`;
  await sql(`CREATE DATABASE ${name}`);
  onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
  const url = Object.assign(new URL(postgresUrl), { pathname: name }).href;
  await sql(readFileSync(stored(file), 'utf8'), [], url);
  // Leases go by the server's clock, which may be behind the one that made the dump.
  await sql("UPDATE keelson.leases SET expires_at = 'epoch'", [], url);
  return url;
}

/** A worker whose steps succeed, and note their names in `calls`. `until` moves its clock until a check passes. */
export async function reopen(options) {
  const clock = fakeClock(REOPENED_AT);
  const calls = [];
  const deps = { call: (name, value) => (calls.push(name), value) };
  const engine = await createEngine({ ...options, clock, deps });
  onTestFinished(() => engine.close());
  const until = (check) =>
    vi.waitFor(async () => (await clock.advance('1s'), check()), { timeout: 30_000, interval: 10 });
  const unfinished = async () =>
    (await engine.runs({ limit: 200 })).items.filter(({ status }) => status !== 'done');
  const untilOnly = (...names) =>
    until(async () => expect((await unfinished()).map(({ workflow }) => workflow).sort()).toEqual(names));
  return { engine, clock, calls, until, untilOnly };
}

/** Gives the runs of 1/workflows.mjs, which every format has, what they wait for, but for approvals and time. */
export async function carryOn(engine) {
  await engine.send('event:k', { type: 'ADD' }, { key: 'page 8' });
  await engine.send('history:k', { type: 'BACK' });
  for (const name of ['event', 'history', 'granted', 'migration'])
    await engine.send(`${name}:k`, { type: 'GO' });
  await engine.settle('settlement:k', { applied: true, output: 'settled' });
  await engine.settle('crashed-effect:k', { applied: false });
  await engine.retry('failed:k');
  await engine.retry('over-budget:k', { budget: { steps: 1 } });
}

/** The steps that those runs still have to run. */
export const CALLS_LEFT =
  'approval crashed-code crashed-effect failed fan-out fan-out granted inner over-budget retrying'.split(' ');

export async function expectOutputs(engine) {
  const get = (name) => engine.get(`${name}:k`);
  for (const name of ['approval', 'granted', 'child', 'retrying', 'crashed-code', 'crashed-effect', 'failed'])
    expect((await get(name)).output, name).toStrictEqual(ORDER);
  expect((await get('settlement')).output).toBe('settled');
  expect((await get('event')).output).toBe(45_000);
  expect(await get('agent')).toMatchObject({ output: { found: 'look before' }, usage: { modelCalls: 3 } });
  expect((await get('fan-out')).output.results.map(({ output }) => output)).toEqual(['fan-out before', 2, 3]);
}
