import type { Context } from 'hono';
import { basePath } from 'hono/route';

/** Where the app is mounted: empty at the root, and otherwise without a slash at the end. */
export function prefixOf(c: Context): string {
  return basePath(c).replace(/\/$/, '');
}
