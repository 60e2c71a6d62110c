// Bundlers follow imports and leave other files behind, so the two built modules that would read files get their contents.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

function write(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

const elk = (file) => readFileSync(join('node_modules/elkjs', file), 'utf8');
const { version, license, repository } = JSON.parse(elk('package.json'));
write('dist/src/diagram/elk-source.LICENSE.md', elk('LICENSE.md'));
write(
  'dist/src/diagram/elk-source.js',
  `/*! elkjs ${version}, unchanged. Licence: ${license}. Source: ${repository.url} */
export const ELK_SOURCE = ${JSON.stringify(elk('lib/elk.bundled.js'))};
`,
);

const STUDIO = 'dist/studio';
const files = (existsSync(STUDIO) ? readdirSync(STUDIO, { recursive: true }) : [])
  .filter((name) => statSync(join(STUDIO, name)).isFile())
  .map((name) => [`/${name.replaceAll(sep, '/')}`, readFileSync(join(STUDIO, name), 'base64')]);
write(
  'dist/server/studio-build.js',
  `const FILES = new Map(${JSON.stringify(files)}.map(([path, text]) => [path, Buffer.from(text, 'base64')]));
export const readStudio = async () => FILES;
`,
);
