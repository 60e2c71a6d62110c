import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { expect, it } from 'vitest';
import { buildApp } from '../../server/app.ts';
import { Service } from '../../server/service.ts';
import { readStudio } from '../../server/studio-build.ts';
import { client, scratch, TOKENS } from './harness.ts';

function studio() {
  const root = scratch();
  const app = buildApp(new Service({}, { tokens: TOKENS }), () => readStudio(join(root, 'studio')));
  const build = () => {
    mkdirSync(join(root, 'studio/assets'), { recursive: true });
    writeFileSync(join(root, 'studio/index.html'), '<p>Studio');
    writeFileSync(join(root, 'studio/assets/main-1.js'), 'export {}');
    writeFileSync(join(root, 'outside.txt'), 'private');
  };
  return { build, ...client(new Hono().route('/flows', app)) };
}

it('says how to build the studio, and finds it once it is built', async () => {
  const { get, build } = studio();
  expect((await get('/flows/')).body).toContain('npm run build');
  build();
  expect((await get('/flows/')).body).toBe('<p>Studio');
});

it('serves its files without a token, under a strict policy', async () => {
  const { get, build } = studio();
  build();
  const script = await get('/flows/assets/main-1.js');
  expect(script.body).toBe('export {}');
  expect(script.headers.get('content-type')).toMatch(/^text\/javascript/);
  const policy = (await get('/flows/')).headers.get('content-security-policy');
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toContain('unsafe');
});

it('redirects into the prefix, as relative URLs need, and to no slash that a host would take off again', async () => {
  const { get, build } = studio();
  build();
  expect((await get('/flows')).headers.get('location')).toBe('./flows/index.html');
  expect((await get('/flows/index.html')).body).toBe('<p>Studio');
});

it('serves nothing outside its folder', async () => {
  const { get, build } = studio();
  build();
  for (const path of ['..%2Foutside.txt', 'assets/..%2F..%2Foutside.txt', '..%5Coutside.txt', 'assets']) {
    expect((await get(`/flows/${path}`)).status, path).toBe(404);
  }
});
