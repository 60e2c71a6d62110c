import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { onTestFinished, vi } from 'vitest';
import { execute, wantsJson } from '../../src/cli/program.ts';
import { Terminal } from '../../src/cli/terminal.ts';

type Files = Record<string, string | Uint8Array>;

export function write(files: Files) {
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }
}

/** Moves the test into a new folder with these files, no packages, no key, and an awkward name. */
export function project(files: Files = {}) {
  const before = process.cwd();
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'keelson 経費 (1) ')));
  process.chdir(folder);
  const unset = [
    'ANTHROPIC_API_KEY',
    'ANTHROPIC_AUTH_TOKEN',
    'ANTHROPIC_BASE_URL',
    'ANTHROPIC_FEDERATION_RULE_ID',
    'ANTHROPIC_PROFILE',
    'KEELSON_DB',
    'KEELSON_KEYS',
    'KEELSON_TEMPORAL',
    'KEELSON_TOKENS',
  ];
  for (const name of [...unset, 'KEELSON_DEBUG', 'NO_COLOR', 'FORCE_COLOR', 'PORT'])
    vi.stubEnv(name, undefined);
  vi.stubEnv('TERM', 'xterm');
  onTestFinished(() => {
    vi.unstubAllEnvs();
    process.chdir(before);
    rmSync(folder, { recursive: true, force: true });
  });
  write(files);
  return folder;
}

export type Setting = {
  stdin?: string | Uint8Array;
  /** Makes both outputs terminals of this width. */
  columns?: number;
  interrupt?: AbortSignal;
  onOutput?: (text: string) => void;
};

export function fakeTerminal(json: boolean, { stdin = '', columns, interrupt, onOutput }: Setting = {}) {
  const printed = { stdout: '', stderr: '' };
  const output = (name: keyof typeof printed) => ({
    isTTY: columns !== undefined,
    columns,
    write(text: string) {
      printed[name] += text;
      onOutput?.(text);
    },
  });
  const never = new AbortController().signal;
  const host = {
    stdin: () => Readable.from([Buffer.from(stdin)]),
    stdout: output('stdout'),
    stderr: output('stderr'),
    command: 'keelson',
    interruption: () => interrupt ?? never,
    unread: never,
  };
  return { terminal: new Terminal(host, json), printed };
}

/** Runs a command line in this process. A string is split as a shell would split it. */
export async function keelson(line: string | string[], setting?: Setting) {
  const argv = typeof line === 'string' ? words(line.replace(/^keelson /, '')) : line;
  const { terminal, printed } = fakeTerminal(wantsJson(argv), setting);
  const status = await execute(argv, terminal);
  return { status, ...printed, json: terminal.json ? JSON.parse(printed.stdout) : undefined };
}

function words(line: string) {
  return (line.match(/(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+/g) ?? []).map((word) =>
    word.replace(/'([^']*)'|"([^"]*)"|\\(.)/g, '$1$2$3'),
  );
}

/** The suggested command that starts with this word. */
export function suggested(text: string, name: string) {
  const line = new RegExp(`keelson ${name} .*`).exec(text)?.[0];
  if (!line) throw new Error(`No "keelson ${name}" in:\n${text}`);
  return line;
}

/** The source of a workflow that runs one step, `work`, on its input, and ends with the step's output. */
export function oneStep(
  name: string,
  step = 'code({ input: z.any(), output: z.any(), run: (x) => x })',
  options = '',
) {
  return `import { approval, check, code, effect, fanOut, llm, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';
const work = ${step};
export default workflow({ name: '${name}', ${options}
  machine: setup({ actors: { work } }).createMachine({
    context: ({ input }) => ({ input }),
    output: ({ context }) => context.output,
    initial: 'working',
    states: {
      working: { invoke: { src: 'work', input: ({ context }) => context.input,
        onDone: { target: 'done', actions: assign({ output: ({ event }) => event.output }) } } },
      done: { type: 'final' },
    },
  }),
});
`;
}
