import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Validator } from '@seriousme/openapi-schema-validator';
import { code } from 'keelson';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { tsc } from '../support/tsc.ts';
import notes from './fixtures/notes.ts';
import payout from './fixtures/payout.ts';
import { oneStep, scratch, testApp } from './harness.ts';

const step = code({ input: z.unknown(), output: z.unknown(), run: () => 1 });
const Cents = z.object({ cents: z.number() }).meta({ id: 'Money' });
const Decimal = z.object({ decimal: z.string() }).meta({ id: 'Money' });
const Tree = z.object({ name: z.string(), children: z.lazy(() => z.array(Tree)) });
const Odd = z.object({ default: Cents, link: z.unknown().default({ $ref: '#' }) }).meta({ id: 'a/b ~é' });
const workflows = [
  payout,
  { ...notes, events: { ...notes.events, add: z.strictObject({ price: Cents }).meta({ id: 'Added' }) } },
  oneStep('cents', step, { input: Cents, output: z.object({ total: Cents }) }),
  oneStep('decimal', step, { input: z.object({ price: Decimal }) }),
  oneStep('tree', step, { input: Tree, output: z.object({ tree: Tree }) }),
  oneStep('odd', step, { input: z.object({ odd: Odd, json: z.json() }), output: z.json() }),
];

const CLIENT = `import type { components, paths } from './api.js';
type Body<Path extends keyof paths> = paths[Path] extends { post: { requestBody?: { content: { 'application/json': infer Json } } } } ? Json : never;
type Schemas = components['schemas'];

export const cents: Body<'/v1/workflows/cents/runs'> = { input: { cents: 1 } };
// @ts-expect-error The input is required.
export const none: Body<'/v1/workflows/cents/runs'> = {};
export const decimal: Schemas['decimal.Input'] = { price: { decimal: '1.00' } };
// @ts-expect-error This is the other workflow's Money.
export const mixed: Schemas['decimal.Input'] = { price: { cents: 1 } };
export const tree: Schemas['tree.Input'] = { name: 'a', children: [{ name: 'b', children: [] }] };
// @ts-expect-error A child is a tree too.
export const leaf: Schemas['tree.Output'] = { tree: { name: 'a', children: [{ name: 1, children: [] }] } };
export const json: Schemas['odd.Output'] = { a: [1, { b: null }] };
export const event: Body<'/v1/runs/{id}/events'> = { type: 'add', price: { cents: 1 } };
`;

/** openapi-typescript needs the compiler's JavaScript API, which TypeScript 7 lacks and api-extractor's copy has. */
function generate(folder) {
  const extractor = createRequire(import.meta.url).resolve('@microsoft/api-extractor');
  const compiler = JSON.stringify(pathToFileURL(createRequire(extractor).resolve('typescript')));
  const hooks = `export const resolve = (name, context, next) => next(name === 'typescript' ? ${compiler} : name, context);`;
  writeFileSync(join(folder, 'hooks.mjs'), hooks);
  writeFileSync(
    join(folder, 'register.mjs'),
    "(await import('node:module')).register('./hooks.mjs', import.meta.url);",
  );
  const args = [
    'node_modules/openapi-typescript/bin/cli.js',
    join(folder, 'openapi.json'),
    '-o',
    join(folder, 'api.ts'),
  ];
  execFileSync(process.execPath, ['--import', pathToFileURL(join(folder, 'register.mjs')).href, ...args], {
    env: { ...process.env, REDOCLY_TELEMETRY: 'off' },
  });
}

it('gives openapi-typescript a client that compiles, for named, recursive and same-named schemas', async () => {
  const { get } = await testApp({}, { workflows });
  const document = (await get('/openapi.json')).body;
  const folder = scratch();
  const compilerOptions = { strict: true, noEmit: true, module: 'preserve', lib: ['es2022'], types: [] };
  writeFileSync(join(folder, 'openapi.json'), JSON.stringify(document));
  writeFileSync(join(folder, 'client.ts'), CLIENT);
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  generate(folder);
  expect(tsc(folder)).toEqual({ stdout: '', status: 0 });

  expect(JSON.stringify(document)).not.toContain('$defs');
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
  const { schemas } = document.components;
  expect(schemas['notes.Event.add'].properties).toHaveProperty('type');
  expect(schemas['odd.Input.a.u2f.b.u20..u7e..ue9.'].properties.link.default).toEqual({ $ref: '#' });
});
