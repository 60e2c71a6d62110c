import type { MiddlewareHandler } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import type { Env } from './operation.ts';
import { prefixOf } from './prefix.ts';

/** Each file, by its URL path. A request only ever picks from these, so it cannot name another. */
export type StudioFiles = ReadonlyMap<string, Uint8Array<ArrayBuffer>>;
export type LoadStudio = () => Promise<StudioFiles>;

export const BUILT_STUDIO: LoadStudio = async () => (await import('./studio-build.ts')).readStudio();

const PAGE = '/index.html';

const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    // For the browser's own viewer of an attached PDF.
    'frame-src blob:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
};

const NOT_BUILT = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Keelson</title>
<h1>Keelson is running</h1>
<p>The studio's files are missing. In a clone of Keelson, run <code>npm run build</code> and reload this page.
<p>The API works without them: see <a href="openapi.json">its description</a> and <a href="v1/workflows">the workflows</a>.
</html>
`;

/** Serves the studio's files, which hold no data and so need no sign-in. Any other path is passed on. */
export function studioFiles(load: LoadStudio): MiddlewareHandler<Env> {
  let files: Promise<StudioFiles> | undefined;
  return async (c, next) => {
    const prefix = prefixOf(c);
    const path = c.req.path.slice(prefix.length).replace(/^\/$/, PAGE);
    // The page's URLs are relative, so it has to lie inside the prefix. Next.js would redirect a bare slash back here.
    if (path === '')
      return c.redirect(`./${encodeURIComponent(prefix.slice(prefix.lastIndexOf('/') + 1))}${PAGE}`);
    // From the sources, each page load reads the files again, so a new build needs no restart.
    if (path === PAGE || !files) files = load();
    const file = (await files).get(path);
    if (!file && path !== PAGE) return next();
    c.get('keelson').guard.checkSite(c);
    if (!file) return c.html(NOT_BUILT, 200, { ...HEADERS, 'Cache-Control': 'no-store' });
    return c.body(file, 200, {
      ...HEADERS,
      'Content-Type': getMimeType(path) ?? 'application/octet-stream',
      // Vite names an asset by its content.
      'Cache-Control': path.startsWith('/assets/') ? 'max-age=31536000, immutable' : 'no-cache',
    });
  };
}
