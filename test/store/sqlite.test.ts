import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeEach, expect, test } from 'vitest';
import { diff } from '../../src/patch/index.ts';
import { connect, unavailable } from '../../src/store/sqlite/connect.ts';
import { sqlite } from '../../src/store/sqlite/index.ts';
import { commitOf, idsOf, opened, range, raw } from './commits.ts';

let folder, path;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'keelson-'));
  path = join(folder, 'runs.db');
  return () => rmSync(folder, { recursive: true });
});

const failure = (code, words) => ({ code, message: expect.stringContaining(words) });

test('makes its folder, and flushes unless told not to', async () => {
  expect(await (await opened(sqlite(join(folder, 'a b/é/runs.db')))).fsyncs()).toBe(true);
  expect(await (await opened(sqlite(path, { fsync: false }))).fsyncs()).toBe(false);
});

test('sets the same pragmas under either driver', async () => {
  const db = await connect(path, { fsync: true, lockTimeout: 1234 });
  const expected = {
    journal_mode: 'wal',
    synchronous: 2,
    fullfsync: 1,
    journal_size_limit: 67_108_864,
    busy_timeout: 1234,
    cache_size: -16_000,
    page_size: 4096,
    wal_autocheckpoint: 1000,
    foreign_keys: 1,
  };
  for (const [name, value] of Object.entries(expected))
    expect(db.pragma(name, { simple: true }), name).toBe(value);
  db.close();
});

test('works in memory, but never takes a missing path for that', async () => {
  expect(await (await opened(sqlite(':memory:'))).commit([commitOf('a')])).toEqual([true]);
  for (const bad of ['', ' ', undefined]) expect(() => sqlite(bad)).toThrow("needs a file's path");
});

test.each([
  ['text', () => writeFileSync(path, 'my notes\n'.repeat(99)), 'store_unavailable'],
  ["another program's database", () => raw(path).exec('CREATE TABLE t (a)').close(), 'store_unavailable'],
  [
    'a newer format',
    () => raw(path).exec('PRAGMA application_id = 0x4b65656c; PRAGMA user_version = 99').close(),
    'store_too_new',
  ],
])('refuses %s and leaves it untouched', async (_, make, code) => {
  make();
  const bytes = readFileSync(path);
  await expect(sqlite(path).open()).rejects.toMatchObject(failure(code, path));
  expect(readFileSync(path).equals(bytes)).toBe(true);
  expect(readdirSync(folder)).toEqual(['runs.db']);
});

test('says why a path cannot be written, and opens once it can', async () => {
  writeFileSync(path, '');
  const store = sqlite(join(path, 'inside.db'));
  await expect(store.open()).rejects.toMatchObject(failure('store_unavailable', 'may write'));
  await expect(sqlite(folder).open()).rejects.toMatchObject(failure('store_unavailable', 'names a file'));
  rmSync(path);
  await opened(store);
});

test('a held lock fails writes but not reads, until it is released', async () => {
  const store = await opened(sqlite(path, { lockTimeout: 0 }));
  const other = raw(path).exec('BEGIN IMMEDIATE');
  await expect(store.commit([commitOf('a')])).rejects.toMatchObject(
    failure('store_unavailable', 'write lock'),
  );
  expect(await idsOf(store.runs({}))).toEqual([]);
  other.close();
  expect(await store.commit([commitOf('a')])).toEqual([true]);
});

test("SQLite's error for a full disk says to free space", () => {
  const db = raw(path).exec('PRAGMA max_page_count = 2; CREATE TABLE t (a)');
  expect.assertions(1);
  try {
    db.exec('INSERT INTO t VALUES (zeroblob(99999))');
  } catch (error) {
    expect(unavailable(path, error)).toMatchObject(failure('store_unavailable', 'Free some disk space'));
  }
  db.close();
});

test('processes create one file together, and each revision has one winner', async () => {
  const script = `
    const { sqlite } = await import(${JSON.stringify(new URL('../../dist/src/store/sqlite/index.js', import.meta.url))});
    const store = sqlite(process.argv[1]);
    await store.open();
    let won = 0;
    for (const commit of JSON.parse(process.argv[2])) won += Number((await store.commit([commit]))[0]);
    await store.close();
    console.log(won);`;
  const args = [
    '--input-type=module',
    '-e',
    script,
    path,
    JSON.stringify(range(50, (n) => commitOf('a', n + 1))),
  ];
  const results = await Promise.all(range(4, () => promisify(execFile)(process.execPath, args)));
  expect(results.reduce((sum, { stdout }) => sum + Number(stdout), 0)).toBe(50);
});

test('a backup taken while the store is open restores what was committed', async () => {
  const store = await opened(sqlite(path));
  await store.commit([commitOf('a')]);
  const db = raw(path);
  db.prepare('VACUUM INTO ?').run(join(folder, 'backup.db'));
  db.close();
  await store.commit([commitOf('b')]);
  const restored = await opened(sqlite(join(folder, 'backup.db')));
  expect(await idsOf(restored.runs({}))).toEqual(['a']);
  expect(await restored.commit([commitOf('a', 2)])).toEqual([true]);
});

test('200 steps that each append 1 KB, and log the whole context, take under 0.7 MB', async () => {
  const store = await opened(sqlite(path, { fsync: false }));
  let state;
  for (let step = 1; step <= 200; step++) {
    const output = `${step}`.padEnd(1024, '.');
    const context = { notes: [...(state?.context.notes ?? []), output] };
    const next = {
      context,
      invocations: { [step]: { input: context } },
      log: [{ output }, { input: context }],
    };
    const checkpoint = step % 50 === 0 ? diff(undefined, next) : undefined;
    await store.commit([commitOf('a', step, { patch: diff(state, next), checkpoint })]);
    state = next;
  }
  await store.close();
  expect(statSync(path).size).toBeLessThan(700_000);
});
