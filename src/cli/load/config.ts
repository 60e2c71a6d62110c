import { existsSync } from 'node:fs';
import type { Config } from '../../config.ts';
import { isRecord } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import { suggest } from '../../core/suggest.ts';
import { importDefault } from './modules.ts';

export const CONFIG_FILES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map(
  (extension) => `keelson.config.${extension}`,
);

const OPTIONS: Record<keyof Config, true> = {
  deps: true,
  model: true,
  prices: true,
  clock: true,
  logger: true,
  offline: true,
  onApproval: true,
  onEnd: true,
  concurrency: true,
  modelConcurrency: true,
  maxBacklog: true,
  lease: true,
};

const ELSEWHERE = new Map([
  ['store', 'Choose the database with --db or KEELSON_DB.'],
  ['db', 'Choose the database with --db or KEELSON_DB.'],
  ['workflows', 'Give their path on the command line.'],
]);

/** The default export of `keelson.config.ts` in the working folder, if there is one. */
export async function loadConfig(): Promise<Config> {
  const file = CONFIG_FILES.find((name) => existsSync(name));
  if (!file) return {};
  const config = await importDefault(file);
  if (!isRecord(config)) {
    throw new KeelsonError('invalid_config', `${file} must end in \`export default defineConfig({ … })\`.`);
  }
  for (const key of Object.keys(config)) {
    if (Object.hasOwn(OPTIONS, key)) continue;
    const fix = ELSEWHERE.get(key) ?? suggest(key, Object.keys(OPTIONS));
    throw new KeelsonError('invalid_config', `${file}: "${key}" is not an option. ${fix}`);
  }
  return config;
}
