import { createRequire } from 'node:module';
import { dirname } from 'node:path';

/** From our package.json, which is found by name because this file lies deeper once it is built. */
export function manifest(): { readonly version: string; readonly folder: string } {
  const require = createRequire(import.meta.url);
  const file = require.resolve('keelson/package.json');
  return { version: require(file).version, folder: dirname(file) };
}
