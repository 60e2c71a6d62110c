import { Argument, type Command, type Option } from 'commander';
import { DEFAULT_MACHINES } from '../options.ts';
import type { Terminal } from '../terminal.ts';
import { chooseDatabase } from './database.ts';

/** A command's own file is imported only when it is used, which keeps start-up quick. */
export type Definition = {
  /** Its name, and then its arguments. */
  readonly usage: string;
  readonly summary: string;
  readonly options: readonly Option[];
  readonly examples: readonly string[];
  /** Gets the arguments and then the options, as commander has checked them against `usage` and `options`. */
  readonly load: () => Promise<(terminal: Terminal, ...given: never[]) => Promise<number>>;
};

const ARGUMENTS: Readonly<Record<string, (name: string) => Argument>> = {
  '<workflow>': (name) => new Argument(name, "a workflow's file, or its name in --machines"),
  '[workflow]': (name) => new Argument(name, "a workflow's file, or its name in --machines"),
  '[path]': (name) => new Argument(name, 'a workflow file, or a folder of them').default(DEFAULT_MACHINES),
  '<run>': (name) => new Argument(name, "a run's id, or <workflow>:<key>"),
  '[run]': (name) => new Argument(name, "a run's id, or <workflow>:<key>"),
  '<id>': (name) => new Argument(name, "the id of what the run waits for, or the run's if there is only one"),
  '[approval]': (name) => new Argument(name, 'the id of an approval to show whole'),
  '<event>': (name) => new Argument(name, "the event's type, or the whole event as JSON"),
  '<state>': (name) => new Argument(name, 'the state, as `show` names it'),
  '<step>': (name) => new Argument(name, "a step's actor name, or its state"),
  '<file>': (name) => new Argument(name, 'a file that exports an evaluation'),
  '[action]': (name) => new Argument(name, 'what to do').choices(['list', 'pause', 'resume']).default('list'),
  '[model]': (name) => new Argument(name, 'a model, as a step would name it').default('claude-haiku-5-5'),
  '[name]': (name) => new Argument(name, 'the workflow to pause or resume'),
};

/** Adds a command to `program`. `ended` gets its exit status, if it is the one that runs. */
export function addCommand(
  program: Command,
  definition: Definition,
  terminal: Terminal,
  ended: (status: number) => void,
): void {
  const { usage, summary, options, examples, load } = definition;
  const [name = '', ...names] = usage.split(' ');
  const command = program.command(name).description(summary);
  for (const each of names) command.addArgument(ARGUMENTS[each]?.(each) ?? new Argument(each));
  for (const each of options) command.addOption(each);
  chooseDatabase(command);
  command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  keelson ${line}`).join('\n')}`);
  command.action(async (...given) =>
    ended(await Reflect.apply(await load(), undefined, [terminal, ...given])),
  );
}
