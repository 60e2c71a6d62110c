import { readdir, readFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { MiddlewareHandler } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import type { Env } from './operation.ts';
import { prefixOf } from './prefix.ts';

/** dist/studio/, whether this file runs from dist/server/ or from its source. */
export const BUILT_STUDIO = new URL(
  import.meta.url.endsWith('.ts') ? '../dist/studio/' : '../studio/',
  import.meta.url,
);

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

/** Serves the files in `folder`, which hold no data and so need no sign-in. Any other path is passed on. */
export function studioFiles(folder: URL): MiddlewareHandler<Env> {
  let files: Promise<Map<string, string>> | undefined;
  return async (c, next) => {
    const prefix = prefixOf(c);
    const path = c.req.path.slice(prefix.length);
    // The page's URLs are relative, so it has to be read as a folder.
    if (path === '') return c.redirect(`./${encodeURIComponent(prefix.slice(prefix.lastIndexOf('/') + 1))}/`);
    // Each page load lists the folder again, so a new build needs no restart.
    if (path === '/' || !files) files = listFiles(fileURLToPath(folder));
    const file = (await files).get(path === '/' ? '/index.html' : path);
    if (!file && path !== '/') return next();
    c.get('keelson').guard.checkSite(c);
    if (!file) return c.html(NOT_BUILT, 200, { ...HEADERS, 'Cache-Control': 'no-store' });
    return c.body(await readFile(file), 200, {
      ...HEADERS,
      'Content-Type': getMimeType(file) ?? 'application/octet-stream',
      // Vite names an asset by its content.
      'Cache-Control': path.startsWith('/assets/') ? 'max-age=31536000, immutable' : 'no-cache',
    });
  };
}

/** Each file, by its URL path. A request only ever picks from these, so it cannot name another. */
async function listFiles(folder: string): Promise<Map<string, string>> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const files = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  return new Map(files.map((file) => [`/${relative(folder, file).replaceAll(sep, '/')}`, file]));
}
