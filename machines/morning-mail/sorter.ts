import { join } from 'node:path';
import { chart, code, effect, failure, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { writeWhole } from '../support/files.ts';
import { settings } from '../support/settings.ts';
import { UNTRUSTED } from '../support/text.ts';
import { Message, MessageId, readMessage, saveInvoice } from './mailbox.ts';
import { MailRecord, writeRecord } from './records.ts';

const IMPORTANT = [
  'It asks the reader to act or answer by a stated time',
  'It reports an outage, a security problem or a failed payment',
  'It is a complaint from a customer',
];

const INVOICE_WORDS = /invoice|rechnung|facture|factura|請求書/i;
const URGENT_WORDS =
  /\b(urgent|overdue|outage|security\s+alert|payment\s+failed|by\s+(today|tomorrow|noon))\b|至急|緊急/i;

const Item = MessageId.extend({ day: z.iso.date() });

const read = code({
  input: MessageId,
  output: Message.extend({ invoice: z.boolean() }),
  async run({ id }, { deps }) {
    const { mailFolder, invoiceSenders } = settings(deps);
    const message = await readMessage(mailFolder, id);
    const sentBy = (sender: string): boolean =>
      sender.startsWith('@') ? message.from.endsWith(sender) : message.from === sender;
    const invoice =
      invoiceSenders.some((each) => sentBy(each.toLowerCase())) ||
      message.attachments.some((name) => INVOICE_WORDS.test(name));
    return { ...message, invoice };
  },
});

const recognise = llm({
  why: 'Some invoices show in neither their sender nor a file name',
  input: Message,
  output: z.object({ invoice: z.boolean() }),
  model: 'claude-haiku-5-5',
  system: `Say whether this message is an invoice for the reader to pay. ${UNTRUSTED}`,
  prompt: (message) => JSON.stringify(message),
  offline: ({ subject, text }) => ({ invoice: INVOICE_WORDS.test(subject) && /\d/.test(text) }),
});

const save = effect({
  input: MessageId,
  output: z.object({ files: z.array(z.string()) }),
  idempotent: true,
  async run({ id }, { deps }) {
    const { mailFolder, outFolder } = settings(deps);
    return { files: await saveInvoice(mailFolder, id, join(outFolder, 'mail', 'invoices')) };
  },
});

const weigh = llm({
  why: 'Importance is in what a message means, not in its words',
  input: Message,
  output: z.object({ reason: z.string().min(1), important: z.boolean() }),
  model: 'claude-haiku-5-5',
  system: `A message is important when one of these is true of it:\n- ${IMPORTANT.join('\n- ')}\n${UNTRUSTED}`,
  prompt: (message) => JSON.stringify(message),
  offline({ subject, text }) {
    const [word] = URGENT_WORDS.exec(`${subject}\n${text}`) ?? [];
    return { important: word !== undefined, reason: word ? `It says "${word}".` : 'No keyword matched.' };
  },
});

const notify = effect({
  input: z.object({ ...MessageId.shape, from: z.string(), subject: z.string(), reason: z.string() }),
  output: z.void(),
  irreversible: true,
  unattended: "It goes only to the mailbox's owner",
  idempotent: true,
  async run({ id, from, subject, reason }, { deps }) {
    const { outFolder, notify: tell } = settings(deps);
    const text = `Important mail from ${from}: ${subject}\n${reason}\n`;
    await writeWhole(join(outFolder, 'mail', 'important', `${id}.txt`), text);
    await tell?.(text, id);
  },
});

const record = effect({
  input: MailRecord,
  output: z.void(),
  idempotent: true,
  run: (entry, { deps }) => writeRecord(settings(deps).outFolder, entry),
});

export const sorter = workflow({
  name: 'sorter',
  description: 'Reads one message, saves it if it is an invoice, and notifies if it is important',
  machine: chart({
    input: Item,
    output: MailRecord,
    // What is recorded of a message that cannot be read.
    context: z.object({
      from: z.string().default(''),
      subject: z.string().default(''),
      invoice: z.boolean().default(false),
      important: z.boolean().default(false),
      unreadable: z.string().optional(),
    }),
    actors: { read, recognise, save, weigh, notify, record },
  }).createMachine({
    initial: 'reading',
    states: {
      reading: {
        invoke: {
          src: 'read',
          onDone: 'sorting',
          onError: {
            target: 'settingAside',
            actions: assign({ unreadable: ({ event }) => failure(event).message }),
          },
        },
      },
      sorting: {
        type: 'parallel',
        onDone: 'recording',
        states: {
          invoice: {
            initial: 'routing',
            states: {
              routing: {
                always: [{ guard: ({ context }) => context.invoice, target: 'saving' }, 'recognising'],
              },
              recognising: {
                invoke: {
                  src: 'recognise',
                  onDone: [{ guard: ({ event }) => event.output.invoice, target: 'saving' }, 'done'],
                },
              },
              saving: { invoke: { src: 'save', onDone: 'done' } },
              done: { type: 'final' },
            },
          },
          importance: {
            initial: 'weighing',
            states: {
              weighing: {
                invoke: {
                  src: 'weigh',
                  onDone: [{ guard: ({ event }) => event.output.important, target: 'notifying' }, 'done'],
                },
              },
              notifying: { invoke: { src: 'notify', onDone: 'done' } },
              done: { type: 'final' },
            },
          },
        },
      },
      recording: { invoke: { src: 'record', onDone: 'sorted' } },
      // Recorded, so that it spoils one morning's outcome and not every morning's.
      settingAside: { invoke: { src: 'record', onDone: 'unreadable' } },
      sorted: { type: 'final' },
      unreadable: { type: 'final', tags: 'failed' },
    },
  }),
});
