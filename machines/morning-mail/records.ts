import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { filesIn, writeWhole } from '../support/files.ts';

/** What became of one message. Having one is what makes a message no longer new. */
export const MailRecord = z.object({
  id: z.string(),
  day: z.iso.date(),
  from: z.string(),
  subject: z.string(),
  invoice: z.boolean(),
  important: z.boolean(),
  unreadable: z.string().optional(),
});

export type MailRecord = z.infer<typeof MailRecord>;

const folderIn = (out: string): string => join(out, 'mail', 'records');

export async function writeRecord(out: string, record: MailRecord): Promise<void> {
  await writeWhole(
    join(folderIn(out), `${record.day}_${record.id}.json`),
    `${JSON.stringify(record, null, 2)}\n`,
  );
}

async function listRecords(out: string): Promise<{ day: string; id: string; path: string }[]> {
  await mkdir(folderIn(out), { recursive: true });
  return (await filesIn(folderIn(out), 'outFolder')).flatMap((file) => {
    const [, day, id] = /^([\d-]{10})_(\w+)\.json$/.exec(file) ?? [];
    return day && id ? { day, id, path: join(folderIn(out), file) } : [];
  });
}

export async function recordedIds(out: string): Promise<Set<string>> {
  return new Set((await listRecords(out)).map(({ id }) => id));
}

export async function recordsBetween(out: string, first: string, last: string): Promise<MailRecord[]> {
  const records: MailRecord[] = [];
  for (const { day, path } of await listRecords(out)) {
    if (day >= first && day <= last) records.push(MailRecord.parse(JSON.parse(await readFile(path, 'utf8'))));
  }
  return records;
}
