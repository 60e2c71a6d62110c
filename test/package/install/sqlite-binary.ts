import { cpSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { NODES, shell } from './shell.ts';

const SOURCE = 'node_modules/better-sqlite3';
const BINARIES = resolve('.tools/sqlite');
const { version } = JSON.parse(readFileSync(join(SOURCE, 'package.json'), 'utf8'));

/**
 * Gives the variables with which better-sqlite3's own install script finds a binary on this machine, so that it
 * needs no download and is compiled at most once for each Node.
 */
export async function sqliteBinary(node) {
  // Unoptimised, it compiles in a fraction of the time.
  const variables = { npm_config_better_sqlite3_local_prebuilds: BINARIES, CFLAGS: '-O0', CXXFLAGS: '-O0' };
  const name = `better-sqlite3-v${version}-node-v${node.abi}-${process.platform}-${process.arch}.tar.gz`;
  if (existsSync(join(BINARIES, name))) return variables;

  const build = join(BINARIES, `node-${node.major}`);
  mkdirSync(build, { recursive: true });
  cpSync(SOURCE, build, { recursive: true, filter: (path) => !path.includes('obj.target') });
  const { run } = shell(build, node, variables);
  // The checkout has the binary for the running Node.
  if (node !== NODES[0]) await run('npm run build-release');
  await run(`tar -czf ../${name} build/Release/better_sqlite3.node`);
  rmSync(build, { recursive: true });
  return variables;
}
