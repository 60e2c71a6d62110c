import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';

/** The running Node, and those whose install prefixes KEELSON_TEST_NODES lists, as PATH lists folders. */
export const NODES = [
  dirname(dirname(process.execPath)),
  ...(process.env.KEELSON_TEST_NODES?.split(delimiter).filter(Boolean) ?? []),
].map((prefix) => {
  const facts = execFileSync(join(prefix, 'bin/node'), ['-p', 'JSON.stringify(process.versions)']);
  const { node, modules } = JSON.parse(facts);
  return { prefix, major: parseInt(node), abi: modules };
});

// What npm, vitest and this checkout have put in the environment, and a user would not have.
const NOT_A_USERS =
  /^(npm_(?!config_(registry|cache|userconfig|.*proxy)$)|NODE_(ENV|PATH)$|VITEST|KEELSON_|ANTHROPIC_|GIT_)/;

/** A user's shell in `folder`, with `node` first on its PATH. */
export function shell(folder, node, variables = {}) {
  mkdirSync(folder, { recursive: true });
  const path = process.env.PATH.split(delimiter).filter((each) => !each.includes('node_modules'));
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_A_USERS.test(name))),
    PATH: [join(node.prefix, 'bin'), ...path].join(delimiter),
    NO_COLOR: '1',
    PORT: '0',
    NEXT_TELEMETRY_DISABLED: '1',
    npm_config_nodedir: node.prefix,
    npm_config_prefer_offline: 'true',
    ...variables,
  };

  function start(command) {
    // In a process group of its own, so that a server can be stopped along with the npm that started it.
    const child = spawn('bash', ['-ec', command], {
      cwd: folder,
      env,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const printed = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => (printed[name] += text));
    }
    const ended = once(child, 'close').then(([status]) => ({ status, ...printed }));
    return { child, printed, ended };
  }

  /** Starts a process that lasts until the test ends. */
  function background(command) {
    const started = start(command);
    onTestFinished(async () => {
      if (started.child.exitCode === null) process.kill(-started.child.pid!, 'SIGTERM');
      await started.ended;
    });
    return started;
  }

  return {
    folder,
    background,
    write(file, text) {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), typeof text === 'string' ? text : JSON.stringify(text));
    },

    /** Gives what the command printed, and fails unless it exits with one of `statuses`. */
    run: async (command, statuses = [0]) => {
      const { status, stdout, stderr } = await start(command).ended;
      expect(statuses, `${command}\n${stdout}${stderr}`).toContain(status);
      return stdout;
    },

    /** Starts a server that lasts until the test ends, and gives the URL that it prints. */
    serve(command) {
      const { child, printed, ended } = background(command);
      return new Promise((resolve, reject) => {
        child.stdout.on('data', () => {
          const url = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec(printed.stdout);
          if (url) resolve(url[0]);
        });
        void ended.then(({ stdout, stderr }) => reject(new Error(`${command} ended.\n${stdout}${stderr}`)));
      });
    },
  };
}
