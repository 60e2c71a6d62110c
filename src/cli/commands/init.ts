import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { EXIT } from '../exit-status.ts';
import { manifest } from '../manifest.ts';
import { quote } from '../shell.ts';
import {
  STARTER_AGENTS,
  STARTER_CASES,
  STARTER_EVALUATION,
  STARTER_FILE,
  STARTER_TEST,
  STARTER_WORKFLOW,
} from '../starter.ts';
import { styled } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';
import { writing } from '../writing.ts';

const EVALUATION_FILE = STARTER_FILE.replace('.ts', '.eval.ts');

const POINTER =
  'Workflows in machines/ use Keelson: read node_modules/keelson/docs/, and run `npx keelson check`, `paths` and `eval` after each change.';

const FILES = {
  [STARTER_FILE]: STARTER_WORKFLOW,
  [STARTER_FILE.replace('.ts', '.test.ts')]: STARTER_TEST,
  [EVALUATION_FILE]: STARTER_EVALUATION,
  [STARTER_FILE.replace('.ts', '.cases.csv')]: STARTER_CASES,
  'AGENTS.md': STARTER_AGENTS,
  'package.json': `${JSON.stringify({ private: true, type: 'module', scripts: { test: 'vitest run' } }, null, 2)}\n`,
  // Runs hold whatever their inputs held, which does not belong in a repository.
  '.keelson/.gitignore': '*\n',
};

export function init(terminal: Terminal): Promise<number> {
  const created = Object.entries(FILES).flatMap(([file, text]) => (create(file, text) ? file : []));
  const kept = Object.keys(FILES).filter((file) => !created.includes(file));

  const keelson = terminal.host.command;
  const steps: Record<string, readonly string[]> = {
    'Run it. It needs no key, and stops to ask for your approval:': [
      `${keelson} run ${STARTER_FILE} --offline -F id=T-1 -F "text=Please refund 45 dollars"`,
    ],
    'See its chart, and its runs, as you edit it:': [`${keelson} dev`],
    'Prove it, and test every path:': [`${keelson} check`, ...installs(), 'npx vitest run'],
    'Measure its model step. With a key, leave out --offline:': [
      `${keelson} eval ${EVALUATION_FILE} --offline`,
    ],
  };
  terminal.result({ created, kept, next: Object.values(steps).flat() }, () => [
    ...created.map((file) => [styled('green', 'Created '), file]),
    ...kept
      .filter((file) => file.startsWith('machines/') || file === 'AGENTS.md')
      .map((file) => [styled('yellow', 'Kept    '), `${file}, which was there`]),
    ...(kept.includes('AGENTS.md')
      ? ['', 'Add this to your AGENTS.md, if it is not there:', `  ${POINTER}`]
      : []),
    ...Object.entries(steps).flatMap(([why, commands]) => [
      '',
      why,
      ...commands.map((each) => styled('cyan', `  ${each}`)),
    ]),
  ]);
  return Promise.resolve(EXIT.ok);
}

/** The commands that install what the starter's test needs and the project lacks. */
function installs(): string[] {
  const { folder, version } = manifest();
  const missing = ['keelson', 'xstate', 'zod'].filter((name) => !isInstalled(name));
  // The running Keelson is packed, because a link to its folder would not find the project's vitest and XState.
  const packages = missing.map((name) => (name === 'keelson' ? `./keelson-${version}.tgz` : name));
  return [
    ...(missing.includes('keelson') ? [`npm pack --silent --ignore-scripts ${quote(folder)}`] : []),
    ...(packages.length > 0 ? [`npm install ${packages.join(' ')}`] : []),
    // Later majors of vitest need a newer Node than Keelson does.
    ...(isInstalled('vitest') ? [] : ['npm install --save-dev vitest@4']),
  ];
}

/** False if the file is there already. */
function create(file: string, text: string): boolean {
  if (existsSync(file)) return false;
  writing(file, () => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
  });
  return true;
}

function isInstalled(name: string): boolean {
  const folders = createRequire(resolve('package.json')).resolve.paths(name) ?? [];
  return folders.some((folder) => existsSync(join(folder, name, 'package.json')));
}
