// Bundlers follow imports and leave other files behind, so the built module that would read the studio's files gets their contents.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

function write(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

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
