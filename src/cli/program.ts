import { Command, CommanderError } from 'commander';
import { isKeelsonError, KeelsonError, messageOf } from '../core/errors.ts';
import { EXIT } from './exit-status.ts';
import { manifest } from './manifest.ts';
import { styled, wrap } from './print/text.ts';
import type { Terminal } from './terminal.ts';
import { building } from './usage/building.ts';
import { addCommand } from './usage/definition.ts';
import { evaluating } from './usage/evaluating.ts';
import { operating } from './usage/operating.ts';
import { reading } from './usage/reading.ts';
import { steering } from './usage/steering.ts';

const GROUPS = {
  'Build:': building,
  'Run:': steering,
  'Look:': reading,
  'Evaluate:': evaluating,
  'Operate:': operating,
};

const EPILOGUE = `
Start with \`keelson init\`. \`keelson <command> --help\` has examples.

Exit status: 0 verified or unverified, 1 failed, 2 bad usage or input,
3 incomplete or partial, 4 waiting.`;

/** Read before the arguments are parsed, so that a mistake in them is reported as JSON too. */
export function wantsJson(argv: readonly string[]): boolean {
  const end = argv.indexOf('--');
  return argv.slice(0, end < 0 ? undefined : end).includes('--json');
}

/** Runs one command line, and gives its exit status. It never throws. */
export async function execute(argv: readonly string[], terminal: Terminal): Promise<number> {
  let status: number = EXIT.ok;
  let said = '';
  const collect = (text: string): void => void (said += text);
  const program = new Command('keelson')
    .description('Durable LLM workflows as XState statecharts.')
    .version(manifest().version, '-V, --version', 'print the version')
    .option('--json', 'print one JSON value, and nothing else')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({ writeOut: collect, writeErr: collect, outputError: () => {} })
    .addHelpText('after', EPILOGUE)
    .helpCommand(false)
    .exitOverride();
  for (const [heading, definitions] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const each of definitions()) addCommand(program, each, terminal, (ended) => (status = ended));
  }
  try {
    const [first, ...rest] = argv;
    await program.parseAsync(first === 'help' ? [...rest, '--help'] : argv, { from: 'user' });
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) return report(terminal, error);
    if (said === '') return report(terminal, usageError(error, program));
    const text = said.trimEnd();
    terminal.result(error.code === 'commander.version' ? { version: text } : { help: text }, () => [text]);
    return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  }
}

/** Says what went wrong, without a stack trace unless KEELSON_DEBUG asks for one. Gives the exit status. */
export function report(terminal: Terminal, error: unknown): number {
  const { code, details } = isKeelsonError(error) ? error : { code: 'internal', details: undefined };
  const message = messageOf(error);
  const hint = code === 'internal' ? '\nSet KEELSON_DEBUG=1 to see where it was thrown.' : '';
  const cause = isKeelsonError(error) ? (error.cause ?? error) : error;
  const stack = process.env.KEELSON_DEBUG && cause instanceof Error ? `\n${cause.stack}` : '';
  terminal.result({ error: { code, message, details } }, () => []);
  terminal.note([styled('red', `Error (${code})`), ...wrap(message + (stack || hint), terminal.noteWidth)]);
  return code === 'internal' ? EXIT.failed : EXIT.usage;
}

function usageError(error: CommanderError, program: Command): KeelsonError {
  const [problem = '', guess] = error.message.replace(/^error: /, '').split('\n');
  const name = program.commands.find((command) => command.name() === program.args[0])?.name();
  const fix = guess?.replace(/^\((.*)\)$/, '$1') ?? `See \`keelson ${name ? `${name} ` : ''}--help\`.`;
  const sentence = problem.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.');
  return new KeelsonError('invalid_request', `${sentence} ${fix}`);
}
