import { join } from 'node:path';
import { chart, code, effect, fanOut, filled, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { listMailbox, MessageId } from './morning-mail/mailbox.ts';
import { MailRecord, recordedIds, recordsBetween } from './morning-mail/records.ts';
import { sorter } from './morning-mail/sorter.ts';
import { addDays, dayIn, weekday } from './support/days.ts';
import { writeWhole } from './support/files.ts';
import { settings, TIMEZONE } from './support/settings.ts';
import { UNTRUSTED } from './support/text.ts';

/** Any more stay new until the next run. */
const MOST_MESSAGES = 200;
const FRIDAY = 5;

const Day = z.object({ day: z.iso.date() });
const Week = z.object({ records: z.array(MailRecord) });

const findNew = code({
  input: Day.partial(),
  output: Day.extend({
    friday: z.boolean(),
    messages: z.array(MessageId).max(MOST_MESSAGES),
    left: z.int().min(0),
  }),
  async run({ day: given }, { deps, now }) {
    const { mailFolder, outFolder } = settings(deps);
    const day = given ?? dayIn(TIMEZONE, now);
    const seen = await recordedIds(outFolder);
    const fresh = [...(await listMailbox(mailFolder)).keys()].filter((id) => !seen.has(id));
    const messages = fresh.slice(0, MOST_MESSAGES).map((id) => ({ id }));
    return { day, friday: weekday(day) === FRIDAY, messages, left: fresh.length - messages.length };
  },
});

const sortAll = fanOut({ each: sorter, max: MOST_MESSAGES, tolerate: MOST_MESSAGES });

const gatherWeek = code({
  input: Day,
  output: Week,
  run: async ({ day }, { deps }) => ({
    records: await recordsBetween(settings(deps).outFolder, addDays(day, -6), day),
  }),
});

const sumUp = llm({
  why: 'The threads of a week take a reader to see',
  input: Week,
  output: z.object({ summary: z.string().min(1) }),
  model: 'claude-haiku-5-5',
  system: `Sum up this week's mail for its owner, in a few lines of Markdown. ${UNTRUSTED}`,
  prompt: ({ records }) => JSON.stringify(records),
  offline({ records }) {
    const list = (title: string, chosen: MailRecord[]): string =>
      [`${title}: ${chosen.length}`, ...chosen.map(({ from, subject }) => `- ${from}: ${subject}`)].join(
        '\n',
      );
    const [invoices, important] = [
      records.filter((each) => each.invoice),
      records.filter((each) => each.important),
    ];
    return {
      summary: [`Messages: ${records.length}`, list('Invoices', invoices), list('Important', important)].join(
        '\n\n',
      ),
    };
  },
});

const saveWeek = effect({
  input: Day.extend({ summary: z.string() }),
  output: z.object({ weekFile: z.string() }),
  idempotent: true,
  async run({ day, summary }, { deps }) {
    const weekFile = join(settings(deps).outFolder, 'mail', 'weeks', `${day}.md`);
    await writeWhole(weekFile, `# Mail in the week to ${day}\n\n${summary}\n`);
    return { weekFile };
  },
});

export default workflow({
  name: 'morning-mail',
  description:
    'Sorts new mail each morning, saves invoices, notifies of what is important, and sums up on Fridays',
  budget: { usd: 2 },
  samples: [{ day: '2026-03-06' }],
  schedule: {
    cron: '0 7 * * *',
    timezone: TIMEZONE,
    input: ({ scheduledAt }) => ({ day: dayIn(TIMEZONE, scheduledAt) }),
  },
  machine: chart({
    input: z.object({ day: z.iso.date().optional().describe('The day that the run is for. Default: today') }),
    output: z.object({ sorted: z.array(MailRecord), left: z.number(), weekFile: z.string().optional() }),
    context: z.object({ friday: z.boolean().default(false), sorted: z.array(MailRecord).default([]) }),
    actors: { findNew, sortAll, gatherWeek, sumUp, saveWeek },
  }).createMachine({
    initial: 'looking',
    states: {
      looking: {
        invoke: {
          src: 'findNew',
          onDone: [
            {
              guard: ({ event }) => event.output.messages.length === 0 && !event.output.friday,
              target: 'noMail',
            },
            'sorting',
          ],
        },
      },
      sorting: {
        invoke: {
          src: 'sortAll',
          input: ({ context }) =>
            filled(context).messages.map(({ id }) => ({ id, day: filled(context).day })),
          onDone: {
            target: 'routing',
            actions: assign({ sorted: ({ event }) => event.output.results.map(({ output }) => output) }),
          },
        },
      },
      routing: { always: [{ guard: ({ context }) => context.friday, target: 'gatheringWeek' }, 'done'] },
      gatheringWeek: {
        invoke: {
          src: 'gatherWeek',
          onDone: [
            { guard: ({ event }) => event.output.records.length === 0, target: 'noMail' },
            'summingUp',
          ],
        },
      },
      summingUp: { invoke: { src: 'sumUp', onDone: 'savingWeek' } },
      savingWeek: { invoke: { src: 'saveWeek', onDone: 'done' } },
      done: { type: 'final' },
      noMail: { type: 'final' },
    },
  }),
});
