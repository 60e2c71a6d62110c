// Starts each trial in a fresh process, on a new database.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mockApi } from './mock-api.mjs';

const MODEL_MS = 200;

// Nothing here may report to anyone, or find a real key.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(ANTHROPIC|LANGSMITH|LANGCHAIN|DBOS|MASTRA|OTEL)_/.test(name),
);
const QUIET = {
  ...Object.fromEntries(inherited),
  MASTRA_TELEMETRY_DISABLED: '1',
  LANGSMITH_TRACING: 'false',
};

/** Runs a script of this folder, and gives the JSON on its last line. */
export async function script(name, args, { env, flags = [] } = {}) {
  const argv = [...flags, join(import.meta.dirname, name), ...args.map(String)];
  const { stdout } = await promisify(execFile)(process.execPath, argv, { env: { ...QUIET, ...env } });
  return JSON.parse(stdout.trim().split('\n').at(-1));
}

export async function inFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function inDatabase(server, work) {
  const { default: pg } = await import('pg');
  const name = `bench_${randomUUID().replaceAll('-', '')}`;
  const client = new pg.Client(server);
  await client.connect();
  try {
    await client.query(`CREATE DATABASE ${name}`);
    return await work(Object.assign(new URL(server), { pathname: name }).href);
  } finally {
    await client.query(`DROP DATABASE IF EXISTS ${name} WITH (FORCE)`).finally(() => client.end());
  }
}

/** With `postgres`, the URL of a server, the trial gets a database of its own there. */
export async function trial({ module, workload, size, postgres }) {
  const api = workload === 'model' ? await mockApi(MODEL_MS) : undefined;
  const env = api && { ANTHROPIC_BASE_URL: api.url, ANTHROPIC_API_KEY: 'bench' };
  const run = (...place) => script('trial.mjs', [module, workload, size, ...place], { env });
  try {
    return await inFolder(async (folder) => {
      if (postgres) return inDatabase(postgres, (url) => run(folder, url));
      const figures = await run(folder);
      const sizes = readdirSync(folder).map((file) => statSync(join(folder, file)).size);
      return { ...figures, disk: sizes.reduce((sum, bytes) => sum + bytes, 0) };
    });
  } finally {
    api?.close();
  }
}
