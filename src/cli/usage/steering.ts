import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const steering = (): Definition[] => [
  {
    usage: 'run <workflow>',
    summary: 'start a run, and work on it until it ends or waits',
    options: [
      flag.option('--input <json>', 'the input: JSON, @file, or - for standard input'),
      flag.field('one field of the input'),
      flag.option('--key <key>', 'names the run; a known key continues it'),
      flag.tenant('whose run it is'),
      flag.label('a label to find it by'),
      flag.offline(),
      flag.option('--batch', 'call models through batches: half the price, and up to a day for each call'),
      ...flag.acting(),
    ],
    examples: [
      'run machines/refund.ts -F id=T-17 -F text=@ticket.txt --key T-17',
      'run refund --input @ticket.json --offline --json',
    ],
    load: async () => (await import('../commands/run.ts')).run,
  },
  {
    usage: 'resume <run>',
    summary: 'carry on a run that was interrupted, or whose timer is due',
    options: [flag.grace(), flag.machines(), flag.db()],
    examples: ['resume refund:T-17'],
    load: async () => (await import('../commands/resume.ts')).resume,
  },
  {
    usage: 'approve <id>',
    summary: 'approve, and carry the run on',
    options: [
      flag.comment(),
      flag.role('your'),
      flag.field('change an editable field'),
      flag.option('--value <json>', 'the changed fields: JSON, @file or -'),
      ...flag.acting(),
    ],
    examples: ['approve refund:T-17', "approve refund:T-17 -F amount=40 --comment 'Less postage'"],
    load: async () => (await import('../commands/decide.ts')).approve,
  },
  {
    usage: 'reject <id>',
    summary: 'refuse an approval, and carry the run on',
    options: [flag.comment(), flag.role('your'), ...flag.acting()],
    examples: ["reject refund:T-17 --comment 'Already refunded'"],
    load: async () => (await import('../commands/decide.ts')).reject,
  },
  {
    usage: 'send <run> <event>',
    summary: 'send an event, and carry the run on',
    options: [
      flag.option('--input <json>', "the event's other fields: JSON, @file or -"),
      flag.field('one field of the event'),
      flag.option('--key <key>', 'an event with this key is taken only once'),
      ...flag.acting(),
    ],
    examples: ['send order:42 PAID -F amount=19.99', `send order:42 '{"type":"PAID","amount":19.99}'`],
    load: async () => (await import('../commands/send.ts')).send,
  },
  {
    usage: 'deliver <workflow> <event>',
    summary: 'send an event to the one run with some labels',
    options: [
      flag.label('a label of the run').makeOptionMandatory(),
      flag.tenant("the run's tenant"),
      flag
        .option('--hold <duration>', 'if no run can take it now, keep it this long')
        .argParser(flag.duration),
      flag.option('--input <json>', "the event's other fields: JSON, @file or -"),
      flag.field('one field of the event'),
      flag.option('--key <key>', 'an event with this key is taken only once'),
      ...flag.acting(),
    ],
    examples: ['deliver payable SETTLED --label payment:p_81 --hold 3d'],
    load: async () => (await import('../commands/deliver.ts')).deliver,
  },
  {
    usage: 'settle <id>',
    summary: 'say whether an uncertain effect was applied',
    options: [
      flag.option('--applied', 'it was; give its output too').conflicts('notApplied'),
      flag.option('--not-applied', 'it was not, and runs again').conflicts(['output', 'field']),
      flag.option('--output <json>', 'what it would have returned: JSON, @file or -'),
      flag.field('one field of the output'),
      ...flag.acting(),
    ],
    examples: ['settle refund:T-17 --applied -F receipt=re_81', 'settle refund:T-17 --not-applied'],
    load: async () => (await import('../commands/settle.ts')).settle,
  },
  {
    usage: 'cancel [run]',
    summary: 'stop a run',
    options: [
      flag.option('--reason <text>', 'why, for the log'),
      flag.option('--force', "skip the chart's compensation"),
      ...flag.bulk(),
      ...flag.acting(),
    ],
    examples: [
      "cancel order:42 --reason 'Customer withdrew'",
      'cancel --all --tenant acme --state reviewing',
    ],
    load: async () => (await import('../commands/cancel.ts')).cancel,
  },
  {
    usage: 'retry [run]',
    summary: 'go on from the error, or the budget, that stopped a run',
    options: [
      flag.option('--budget <limit=value>', 'a new limit').argParser(flag.repeated),
      ...flag.bulk(),
      ...flag.acting(),
    ],
    examples: [
      'retry refund:T-17',
      'retry refund:T-17 --budget usd=2 --budget time=1h',
      'retry --all --since 2h',
    ],
    load: async () => (await import('../commands/retry.ts')).retry,
  },
  {
    usage: 'fork <run> <state>',
    summary: "start a new run at one of a run's steps, with today's code",
    options: [
      flag.visit(),
      flag.option('--output <json>', "what takes the place of that step's result: JSON, @file or -"),
      flag.field('one field of the output'),
      flag.option('--key <key>', 'the same key gives the same fork'),
      flag.option('--repeat-effects', 'let it apply irreversible effects again'),
      ...flag.acting(),
    ],
    examples: ['fork refund:T-17 reading', 'fork refund:T-17 reading -F wantsRefund=true -F amount=40'],
    load: async () => (await import('../commands/fork.ts')).fork,
  },
];
