import { createRequire } from 'node:module';

/** Our package.json. It is found by name, because this file lies deeper once it is built. */
export function manifest(): { readonly version: string } {
  return createRequire(import.meta.url)('keelson/package.json');
}
