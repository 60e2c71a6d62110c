import { join } from 'node:path';
import { chart, check, code, effect, filled, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { dayIn } from './support/days.ts';
import { writeWhole } from './support/files.ts';
import { settings, TIMEZONE } from './support/settings.ts';
import { UNTRUSTED } from './support/text.ts';
import {
  linksIn,
  listLines,
  Note,
  readNotes,
  Review,
  toMarkdown,
  Week,
  weekToReview,
} from './weekly-review/notes.ts';

const Request = z.object({
  day: z.iso.date().optional().describe('The day to look back from. Default: today'),
});
const Notes = z.object({ notes: z.array(Note) });

const collect = code({
  input: Request,
  output: Notes.extend({ week: Week }),
  async run({ day }, { deps, now }) {
    const week = weekToReview(day ?? dayIn(TIMEZONE, now));
    return { week, notes: await readNotes(settings(deps).notesFolder, week) };
  },
});

const sumUp = llm({
  why: 'Notes are free text, and what matters in them takes a reader to see',
  input: Notes,
  output: Review,
  model: 'claude-sonnet-5-6',
  system: UNTRUSTED,
  prompt: ({ notes }) =>
    `${JSON.stringify(notes, null, 1)}\n\nSum up this week of notes for the person who wrote them.`,
  offline: ({ notes }) => listLines(notes),
});

const checkDays = check({
  // A run that the first release left in this step has no `links`.
  input: z.object({ days: z.array(z.string()), links: z.array(z.string()).optional(), review: Review }),
  run({ days, links, review }) {
    const points = [...review.happened, ...review.open];
    const stray = points.find(({ day }) => !days.includes(day));
    if (stray) return { pass: false, reason: `The review cites ${stray.day}, a day with no note.` };
    const cited = linksIn([{ text: review.overview }, ...points]);
    const invented = links && cited.find((link) => !links.includes(link));
    return invented
      ? { pass: false, reason: `The review links to ${invented}, which no note does.` }
      : { pass: true };
  },
});

const save = effect({
  input: z.object({ week: Week, review: Review }),
  output: z.object({ file: z.string() }),
  idempotent: true,
  async run({ week, review }, { deps }) {
    const file = join(settings(deps).outFolder, 'reviews', `${week.monday}.md`);
    await writeWhole(file, toMarkdown(week, review));
    return { file };
  },
});

export default workflow({
  name: 'weekly-review',
  description: 'Sums up a week of dated notes, Monday to Sunday, in one report',
  budget: { usd: 1 },
  samples: [{ day: '2026-03-09' }],
  schedule: {
    cron: '0 18 * * 0',
    timezone: TIMEZONE,
    input: ({ scheduledAt }) => ({ day: dayIn(TIMEZONE, scheduledAt) }),
  },
  machine: chart({
    input: Request,
    output: z.object({ week: Week, file: z.string().optional() }),
    context: z.object({ notes: z.array(Note).default([]), review: Review.optional() }),
    actors: { collect, sumUp, checkDays, save },
  }).createMachine({
    initial: 'collecting',
    states: {
      collecting: {
        invoke: {
          src: 'collect',
          onDone: [{ guard: ({ event }) => event.output.notes.length === 0, target: 'noNotes' }, 'summingUp'],
        },
      },
      summingUp: {
        invoke: {
          src: 'sumUp',
          onDone: { target: 'checking', actions: assign({ review: ({ event }) => event.output }) },
        },
      },
      checking: {
        invoke: {
          src: 'checkDays',
          input: ({ context }) => ({
            review: filled(context).review,
            days: context.notes.map(({ day }) => day),
            links: linksIn(context.notes),
          }),
          onDone: 'saving',
        },
      },
      saving: { invoke: { src: 'save', onDone: 'saved' } },
      saved: { type: 'final' },
      noNotes: { type: 'final' },
    },
  }),
});
