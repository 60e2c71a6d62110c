import { join } from 'node:path';
import { z } from 'zod';
import { addDays, dayNamedIn, weekday } from '../support/days.ts';
import { filesIn, readText } from '../support/files.ts';
import { oneLine } from '../support/text.ts';

export const Week = z.object({ monday: z.iso.date(), sunday: z.iso.date() });
export const Note = z.object({ day: z.iso.date(), text: z.string() });

const Point = z.object({
  day: z.iso.date().describe('The day of the note that it comes from'),
  text: z.string().min(1),
});
export const Review = z.object({
  overview: z.string().min(1),
  happened: z.array(Point),
  open: z.array(Point).describe('What is still to do'),
});

export type Week = z.infer<typeof Week>;
export type Note = z.infer<typeof Note>;
export type Review = z.infer<typeof Review>;

/** On a Sunday, the week that it ends; on any other day, the week before. So a run that is late still agrees. */
export function weekToReview(day: string): Week {
  const sunday = addDays(day, -(weekday(day) % 7));
  return { monday: addDays(sunday, -6), sunday };
}

/** A note is a .md or .txt file with its date in its path. */
export async function readNotes(folder: string, { monday, sunday }: Week): Promise<Note[]> {
  const notes: Note[] = [];
  for (const path of await filesIn(folder, 'notesFolder')) {
    const day = /\.(md|txt)$/i.test(path) ? dayNamedIn(path) : undefined;
    if (!day || day < monday || day > sunday) continue;
    const text = (await readText(join(folder, path))).trim();
    if (text) notes.push({ day, text });
  }
  return notes.sort((a, b) => a.day.localeCompare(b.day));
}

/** Lists the notes' own lines: unticked boxes and TODOs as open, the rest as what happened. */
export function listLines(notes: readonly Note[]): Review {
  const lines = notes.flatMap(({ day, text }) =>
    text
      .split('\n')
      .filter((line) => line.trim() && !line.startsWith('#'))
      .map((line) => ({
        day,
        text: oneLine(line.replace(/^\s*([-*]\s+)?(\[[ xX]\]|TODO:?)?/, '')),
        open: /^\s*([-*]\s+)?(\[ \]|TODO)/.test(line),
      })),
  );
  const points = (open: boolean): Review['open'] =>
    lines.filter((line) => line.open === open && line.text).map(({ day, text }) => ({ day, text }));
  return {
    overview: `The lines of ${notes.length} notes, listed by rule and not summarised.`,
    happened: points(false),
    open: points(true),
  };
}

export function toMarkdown({ monday, sunday }: Week, { overview, happened, open }: Review): string {
  const section = (title: string, points: Review['open']): string[] =>
    points.length > 0 ? [`## ${title}`, points.map(({ day, text }) => `- ${day}: ${text}`).join('\n')] : [];
  return `${[`# ${monday} to ${sunday}`, overview, ...section('What happened', happened), ...section('Still open', open)].join('\n\n')}\n`;
}

/** The web addresses in these texts, without the punctuation that follows one in a sentence. */
export function linksIn(texts: readonly { readonly text: string }[]): string[] {
  return texts.flatMap(({ text }) => text.match(/https?:\/\/[^\s<>()[\]"]*[\w/]/gi) ?? []);
}
