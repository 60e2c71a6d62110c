import { existsSync } from 'node:fs';
import type { Config } from '../../config.ts';
import { isRecord } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import { suggest } from '../../core/suggest.ts';
import { OPTIONS as ENGINE_OPTIONS } from '../../engine/local/host.ts';
import { importDefault } from './modules.ts';

export const CONFIG_FILES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map(
  (extension) => `keelson.config.${extension}`,
);

/** What the command line settles itself. */
const ELSEWHERE = new Map([
  ['store', 'Choose the database with --db or KEELSON_DB.'],
  ['db', 'Choose the database with --db or KEELSON_DB.'],
  ['workflows', 'Give their path on the command line.'],
  ['worker', 'The command decides it: serve, dev and worker work on every run, and the others on one.'],
]);

const OPTIONS = Object.keys(ENGINE_OPTIONS).filter((name) => !ELSEWHERE.has(name));

/** The default export of `keelson.config.ts` in the working folder, if there is one. */
export async function loadConfig(): Promise<Config> {
  const file = CONFIG_FILES.find((name) => existsSync(name));
  if (!file) return {};
  const config = await importDefault(file);
  if (!isRecord(config)) {
    throw new KeelsonError('invalid_config', `${file} must end in \`export default defineConfig({ … })\`.`);
  }
  for (const key of Object.keys(config)) {
    if (OPTIONS.includes(key)) continue;
    const fix = ELSEWHERE.get(key) ?? suggest(key, OPTIONS);
    throw new KeelsonError('invalid_config', `${file}: "${key}" is not an option. ${fix}`);
  }
  return config;
}
