import { z } from 'zod';

/** The zone of the schedules, and of "today" and "Friday". */
export const TIMEZONE = process.env.KEELSON_TIMEZONE ?? 'UTC';

const Settings = z.object({
  /** Where results are written. */
  outFolder: z.string().default('out'),
  documentsFolder: z.string().default('samples/documents'),
  notesFolder: z.string().default('samples/notes'),
  /** A folder of .eml files, or a Maildir. */
  mailFolder: z.string().default('samples/mail'),
  /** Addresses, or domains such as `@example.com`, that send only invoices. */
  invoiceSenders: z.array(z.string()).default([]),
  /** The vendors' accounts, and their purchase orders. */
  purchasingFile: z.string().default('samples/payable/purchasing.json'),
  /** Tells the mailbox's owner, or the approvers of invoices. After a crash it may be called again, with the same key. */
  notify: z.custom<(text: string, key: string) => unknown>((value) => typeof value === 'function').optional(),
  repository: z.string().default('samples/repository'),
  /** The program and its arguments. No shell reads it. */
  testCommand: z.tuple([z.string()], z.string()).default(['npm', 'test']),
  /** What the coding agent may change. */
  writable: z.array(z.string()).default(['src']),
});

export type Settings = z.infer<typeof Settings>;

/** Folders come from `deps` in keelson.config.ts. A run's input never chooses what is read or written. */
export function settings(deps: unknown): Settings {
  const parsed = Settings.safeParse(deps ?? {});
  if (parsed.success) return parsed.data;
  throw new Error(`The deps in keelson.config.ts are not valid: ${z.prettifyError(parsed.error)}`);
}
