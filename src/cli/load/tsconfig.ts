import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import {
  createFilesMatcher,
  getTsconfig,
  parseTsconfig,
  type TsConfigJson,
  type TsConfigResult,
} from 'get-tsconfig';

export type CompilerOptions = TsConfigJson.CompilerOptions;

/** Those of the nearest tsconfig.json, or of the project that it refers to for this file. Undefined without one. */
export function compilerOptionsOf(file: string): CompilerOptions | undefined {
  const nearest = getTsconfig(dirname(file));
  if (!nearest) return undefined;
  const owner = [nearest, ...referencesOf(nearest)].find((each) => createFilesMatcher(each)(file));
  return (owner ?? nearest).config.compilerOptions ?? {};
}

function referencesOf({ path, config }: TsConfigResult): TsConfigResult[] {
  return (config.references ?? [])
    .map((reference) => resolve(dirname(path), reference.path))
    .map((each) =>
      statSync(each, { throwIfNoEntry: false })?.isDirectory() ? join(each, 'tsconfig.json') : each,
    )
    .filter((each) => existsSync(each))
    .map((each) => ({ path: each, config: parseTsconfig(each) }));
}
