import { createRequire } from 'node:module';
import { Hono } from 'hono';
import { expect, it } from 'vitest';
import { client, testApp } from './harness.ts';

// Hono's CommonJS build shares no class or symbol with the one that Keelson imports.
const require = createRequire(import.meta.url);
const other = { ...require('hono'), ...require('hono/http-exception') };

it.each([
  ['/', ''],
  ['/flows/', '/flows'],
  ['/:team/flows', '/a%20b/flows'],
  ['/:day{\\d+/\\d+}/flows', '/12/30/flows'],
])('mounted at %s in another copy of Hono, it knows its prefix', async (pattern, prefix) => {
  expect(other.Hono).not.toBe(Hono);
  const { get } = client(new other.Hono().route(pattern, (await testApp()).app));
  expect((await get(`${prefix}/openapi.json`)).body.servers).toEqual([{ url: prefix || '/' }]);
  expect((await get(`${prefix}/`)).body).toContain('<title>Keelson');
});

it("sends that copy's HTTPException as it is", async () => {
  const { get } = await testApp({
    authenticate() {
      throw new other.HTTPException(418);
    },
  });
  expect((await get('/v1/workflows')).status).toBe(418);
});
