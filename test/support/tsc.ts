import { spawnSync } from 'node:child_process';

/** Type-checks a project. One thread and rarer garbage collection take half the CPU, which other tests need. */
export function tsc(project: string) {
  const command = ['node_modules/typescript/bin/tsc', '-p', project, '--singleThreaded'];
  const env = { ...process.env, GOGC: '400' };
  const { stdout, status } = spawnSync(process.execPath, command, { encoding: 'utf8', env });
  return { stdout, status };
}
