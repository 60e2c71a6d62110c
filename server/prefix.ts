import type { Context } from 'hono';
import type { Result } from 'hono/router';
import type { RouterRoute } from 'hono/types';

/** Where the app is mounted: empty at the root, and otherwise without a slash at the end. */
export function prefixOf(c: Context): string {
  const pattern = matchedRoute(c)?.basePath ?? '';
  // A parameter's own pattern may take several segments.
  const filled = pattern.replace(/:(\w+)\{.*?\}(?=\/|$)/g, (_, name: string) => c.req.param(name) ?? '');
  return c.req.path.split('/', filled.replace(/\/$/, '').split('/').length).join('/');
}

/**
 * As hono/route finds it, behind the request's one symbol. That module knows only its own copy's symbol, and the
 * request comes from the host's copy of Hono, which may be another.
 */
function matchedRoute({ req }: Context): RouterRoute | undefined {
  const [symbol = ''] = Object.getOwnPropertySymbols(Object.getPrototypeOf(req));
  const [matches]: Result<[unknown, RouterRoute]> = Reflect.get(req, symbol);
  return matches[req.routeIndex]?.[0][1];
}
