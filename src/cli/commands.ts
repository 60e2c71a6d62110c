import { Argument, type Command, Option } from 'commander';
import * as flag from './flags.ts';
import { DEFAULT_MACHINES } from './options.ts';
import type { Terminal } from './terminal.ts';

/** A command's own file is imported only when it is used, which keeps start-up quick. */
type Definition = {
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
  '<id>': (name) => new Argument(name, "the id of what the run waits for, or the run's if there is only one"),
  '<event>': (name) => new Argument(name, "the event's type, or the whole event as JSON"),
  '<state>': (name) => new Argument(name, 'the state, as `show` names it'),
  '[action]': (name) => new Argument(name, 'what to do').choices(['list', 'pause', 'resume']).default('list'),
  '[name]': (name) => new Argument(name, 'the workflow to pause or resume'),
};

const option = (flags: string, description: string): Option => new Option(flags, description);
const acting = (): Option[] => [flag.by(), flag.machines(), flag.db()];
const comment = (): Option => option('--comment <text>', 'a note for the log');
const workflowFilter = (): Option => option('--workflow <name>', 'only of this workflow');

const serving = (): Option[] => [
  option('--port <n>', 'with 0 the system picks one (default: 4100)').env('PORT').argParser(flag.whole),
  option('--host <address>', 'any but loopback needs KEELSON_TOKENS (default: 127.0.0.1)'),
  option('--allow-host <name>', 'a further host name to answer to').argParser(flag.repeated),
  option('--allow-origin <url>', 'a site whose pages may call the API').argParser(flag.repeated),
  flag.offline(),
  flag.grace(),
  flag.db(),
];

const building = (): Definition[] => [
  {
    usage: 'init',
    summary: 'write a first workflow and its test',
    options: [],
    examples: ['init'],
    load: async () => (await import('./commands/init.ts')).init,
  },
  {
    usage: 'dev [path]',
    summary: 'serve, and reload on save; offline if there is no key',
    options: serving(),
    examples: ['dev', 'dev flows --port 0'],
    load: async () => (await import('./commands/dev.ts')).dev,
  },
  {
    usage: 'diagram [workflow]',
    summary: "print a workflow's chart",
    options: [
      option('--format <format>', 'what to print').choices(['svg', 'mermaid']).default('svg'),
      option('--run <run>', 'draw the path that this run took'),
      option('--open', 'draw the insides of children and fan-outs too'),
      flag.machines(),
      flag.db(),
    ],
    examples: ['diagram machines/refund.ts > refund.svg', 'diagram --run refund:T-17 --format mermaid'],
    load: async () => (await import('./commands/diagram.ts')).diagram,
  },
];

const steering = (): Definition[] => [
  {
    usage: 'run <workflow>',
    summary: 'start a run, and work on it until it ends or waits',
    options: [
      option('--input <json>', 'the input: JSON, @file, or - for standard input'),
      flag.field('one field of the input'),
      option('--key <key>', 'names the run; a known key continues it'),
      flag.offline(),
      ...acting(),
    ],
    examples: [
      'run machines/refund.ts -F id=T-17 -F text=@ticket.txt --key T-17',
      'run refund --input @ticket.json --offline --json',
    ],
    load: async () => (await import('./commands/run.ts')).run,
  },
  {
    usage: 'resume <run>',
    summary: 'carry on a run that was interrupted, or whose timer is due',
    options: [flag.machines(), flag.db()],
    examples: ['resume refund:T-17'],
    load: async () => (await import('./commands/resume.ts')).resume,
  },
  {
    usage: 'approve <id>',
    summary: 'approve, and carry the run on',
    options: [
      comment(),
      flag.field('change an editable field'),
      option('--value <json>', 'the changed fields: JSON, @file or -'),
      ...acting(),
    ],
    examples: ['approve refund:T-17', "approve refund:T-17 -F amount=40 --comment 'Less postage'"],
    load: async () => (await import('./commands/decide.ts')).approve,
  },
  {
    usage: 'reject <id>',
    summary: 'refuse an approval, and carry the run on',
    options: [comment(), ...acting()],
    examples: ["reject refund:T-17 --comment 'Already refunded'"],
    load: async () => (await import('./commands/decide.ts')).reject,
  },
  {
    usage: 'send <run> <event>',
    summary: 'send an event, and carry the run on',
    options: [
      option('--input <json>', "the event's other fields: JSON, @file or -"),
      flag.field('one field of the event'),
      option('--key <key>', 'an event with this key is taken only once'),
      ...acting(),
    ],
    examples: ['send order:42 PAID -F amount=19.99', `send order:42 '{"type":"PAID","amount":19.99}'`],
    load: async () => (await import('./commands/send.ts')).send,
  },
  {
    usage: 'settle <id>',
    summary: 'say whether an uncertain effect was applied',
    options: [
      option('--applied', 'it was; give its output too').conflicts('notApplied'),
      option('--not-applied', 'it was not, and runs again').conflicts(['output', 'field']),
      option('--output <json>', 'what it would have returned: JSON, @file or -'),
      flag.field('one field of the output'),
      ...acting(),
    ],
    examples: ['settle refund:T-17 --applied -F receipt=re_81', 'settle refund:T-17 --not-applied'],
    load: async () => (await import('./commands/settle.ts')).settle,
  },
  {
    usage: 'cancel <run>',
    summary: 'stop a run',
    options: [
      option('--reason <text>', 'why, for the log'),
      option('--force', "skip the chart's compensation"),
      ...acting(),
    ],
    examples: ["cancel order:42 --reason 'Customer withdrew'"],
    load: async () => (await import('./commands/cancel.ts')).cancel,
  },
  {
    usage: 'retry <run>',
    summary: 'go on from the error, or the budget, that stopped a run',
    options: [option('--budget <limit=value>', 'a new limit').argParser(flag.repeated), ...acting()],
    examples: ['retry refund:T-17', 'retry refund:T-17 --budget usd=2 --budget time=1h'],
    load: async () => (await import('./commands/retry.ts')).retry,
  },
];

const reading = (): Definition[] => [
  {
    usage: 'runs',
    summary: 'list runs, newest first',
    options: [
      workflowFilter(),
      option('--status <status>', 'only with this status').choices(['running', 'waiting', 'done']),
      option('--outcome <outcome>', 'only with this outcome').choices([
        'verified',
        'unverified',
        'partial',
        'failed',
        'incomplete',
      ]),
      option('--state <path>', 'only in this state'),
      option('--needs <what>', 'only those that wait for an operator').choices(['settlement', 'migration']),
      option('--since <time>', 'only those started at or after this').argParser(flag.moment),
      option('--until <time>', 'only those started before this').argParser(flag.moment),
      flag.limit(),
      flag.cursor(),
      flag.db(),
    ],
    examples: ['runs --status waiting', 'runs --workflow refund --outcome failed --since 7d --json'],
    load: async () => (await import('./commands/runs.ts')).runs,
  },
  {
    usage: 'show <run>',
    summary: "tell a run's story",
    options: [
      option('-f, --follow', 'keep telling it until the run ends'),
      option('-v, --verbose', 'with every input, prompt, answer and output'),
      flag.machines(),
      flag.db(),
    ],
    examples: ['show refund:T-17', 'show refund:T-17 --test > machines/t-17.test.ts'],
    load: async () => (await import('./commands/show.ts')).show,
  },
  {
    usage: 'approvals',
    summary: 'list the open approvals, oldest first',
    options: [workflowFilter(), flag.limit(), flag.cursor(), flag.db()],
    examples: ['approvals --workflow refund'],
    load: async () => (await import('./commands/approvals.ts')).approvals,
  },
  {
    usage: 'replay <run> <state>',
    summary: "run one recorded step with today's code, and compare",
    options: [
      option('--visit <n>', 'which visit, from 1 (default: the last that failed, or the last)').argParser(
        flag.whole,
      ),
      flag.offline(),
      flag.machines(),
      flag.db(),
    ],
    examples: ['replay refund:T-17 triaging', "replay brief:q3 'researching[2]'"],
    load: async () => (await import('./commands/replay.ts')).replay,
  },
];

const operating = (): Definition[] => [
  {
    usage: 'serve [path]',
    summary: 'serve the API and the studio, and work on runs',
    options: serving(),
    examples: ['serve', 'serve --host 0.0.0.0 --db "$DATABASE_URL"'],
    load: async () => (await import('./commands/serve.ts')).serve,
  },
  {
    usage: 'worker [path]',
    summary: 'work on runs, timers and schedules, with no server',
    options: [flag.offline(), flag.grace(), flag.db()],
    examples: ['worker --db "$DATABASE_URL"'],
    load: async () => (await import('./commands/worker.ts')).worker,
  },
  {
    usage: 'schedules [action] [name]',
    summary: 'list, pause or resume schedules',
    options: [flag.machines(), flag.db()],
    examples: ['schedules', 'schedules pause morning-mail'],
    load: async () => (await import('./commands/schedules.ts')).schedules,
  },
  {
    usage: 'prune',
    summary: 'remove finished runs, which frees their keys',
    options: [
      option('--older-than <duration>', 'only runs that ended longer ago than this')
        .argParser(flag.duration)
        .makeOptionMandatory(),
      flag.db(),
    ],
    examples: ['prune --older-than 90d'],
    load: async () => (await import('./commands/prune.ts')).prune,
  },
];

/** Adds every command to `program`. `ended` gets the exit status of the one that runs. */
export function defineCommands(program: Command, terminal: Terminal, ended: (status: number) => void): void {
  const groups = { 'Build:': building(), 'Run:': steering(), 'Look:': reading(), 'Operate:': operating() };
  for (const [group, definitions] of Object.entries(groups)) {
    for (const { usage, summary, options, examples, load } of definitions) {
      const [name = '', ...names] = usage.split(' ');
      const command = program.command(name).description(summary).helpGroup(group);
      for (const each of names) command.addArgument(ARGUMENTS[each]?.(each) ?? new Argument(each));
      for (const each of options) command.addOption(each);
      command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  keelson ${line}`).join('\n')}`);
      command.action(async (...given) =>
        ended(await Reflect.apply(await load(), undefined, [terminal, ...given])),
      );
    }
  }
}
