import { isAscii } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { basename, extname, join, sep } from 'node:path';
import { compile } from 'html-to-text';
import { decodeText } from 'keelson';
import PostalMime, { type Email } from 'postal-mime';
import { z } from 'zod';
import { filesIn, safeName, sha256, writeWhole } from '../support/files.ts';
import { oneLine } from '../support/text.ts';

/** Names a message in the mail folder. Its path is looked up each time, because a mail reader renames it. */
export const MessageId = z.object({ id: z.string().regex(/^[0-9a-f]{16}$/) });

export const Message = z.object({
  from: z.string(),
  subject: z.string(),
  text: z.string(),
  attachments: z.array(z.string()),
});

export type Message = z.infer<typeof Message>;

const LONGEST_TEXT = 20_000;
// Anything else, such as a program that calls itself an invoice, stays inside the saved message.
const DOCUMENTS = new Set(['.pdf', '.xml', '.csv', '.txt', '.png', '.jpg', '.jpeg']);

const BLOCKS =
  'h1 h2 h3 h4 h5 h6 blockquote tr caption dl dt dd center address figure figcaption details summary fieldset legend';
// A reader sees these apart from their neighbours, and joined they would make another number: $49<sup>99</sup>.
const SET_APART = 'td th sup sub small s strike del ins label button option';
const TOO_DEEP = '\0';

// Only the words, as a reader sees them: no markup of the library's own may come between those of a phrase.
const htmlToText = compile({
  wordwrap: false,
  whitespaceCharacters: ' \t\r\n\f\u00a0',
  // Gateways add text before and after the body.
  baseElements: { selectors: [] },
  // Deeper nesting would overflow the stack.
  limits: { maxDepth: 1500, ellipsis: TOO_DEEP },
  formatters: {
    apart(element, walk, builder) {
      builder.addInline(' ');
      walk(element.children, builder);
      builder.addInline(' ');
    },
  },
  selectors: [
    { selector: 'a', options: { ignoreHref: true } },
    ...['img', 'title'].map((selector) => ({ selector, format: 'skip' })),
    ...BLOCKS.split(' ').map((selector) => ({ selector, format: 'block' })),
    ...SET_APART.split(' ').map((selector) => ({ selector, format: 'apart' })),
  ],
});

/** The path of each message, by its id. */
export async function listMailbox(folder: string): Promise<Map<string, string>> {
  const paths = new Map<string, string>();
  for (const file of await filesIn(folder, 'mailFolder')) {
    const inMaildir = ['new', 'cur'].includes(file.split(sep)[0] ?? '');
    if (!inMaildir && !/\.eml$/i.test(file)) continue;
    const path = join(folder, file);
    // A Maildir name is unique, and the same but for its flags once the message is read. An .eml name may be used again.
    const name = inMaildir ? basename(file).replace(/[:;!]2,\w*$/, '') : `${file} ${(await stat(path)).size}`;
    paths.set(sha256(name).slice(0, 16), path);
  }
  return paths;
}

async function open(folder: string, id: string): Promise<{ bytes: Buffer; email: Email }> {
  const path = (await listMailbox(folder)).get(id);
  if (!path) throw new Error(`The message is no longer in ${folder}.`);
  const bytes = await readFile(path);
  // A message starts with a header and names its own charset, unless an editor has saved it again as text.
  const raw = isAscii(bytes.subarray(0, 1))
    ? withLineFeeds(bytes)
    : decodeText(bytes, path).replace(/^(content-type:[^]*?charset=)"?utf-16\w*"?/gim, '$1utf-8');
  const email = await PostalMime.parse(raw);
  if (!email.from) throw new Error(`${path} is not a mail message: it has no From header.`);
  return { bytes, email };
}

/** With bare carriage returns for line ends, a whole message would read as one header. */
function withLineFeeds(bytes: Buffer): Uint8Array {
  return bytes.includes('\n') ? bytes : bytes.map((byte) => (byte === 0x0d ? 0x0a : byte));
}

export async function readMessage(folder: string, id: string): Promise<Message> {
  const { from, subject = '', text = '', html = '', attachments } = (await open(folder, id)).email;
  // The HTML comes first because it is what a reader sees, and it has the message's plain parts in it too.
  const body = htmlToText(html.replaceAll(TOO_DEEP, '')).trim() || text.replaceAll(TOO_DEEP, '');
  if (body.includes(TOO_DEEP))
    throw new Error(`The message "${oneLine(subject)}" is nested too deeply to read.`);
  return {
    from: from?.address?.toLowerCase() ?? from?.name ?? '',
    subject: oneLine(plain(subject)),
    text: plain(body).trim().slice(0, LONGEST_TEXT),
    attachments: attachments.flatMap(({ filename }) => filename ?? []),
  };
}

/** With one kind of space and of line end, and without the characters that only guide wrapping. */
function plain(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/[\u00ad\u200b\u2060\ufeff]/g, '')
    .replace(/\p{Zs}/gu, ' ');
}

/** Saves the message and its documents in a folder of their own. No name of the sender's is used as it came. */
export async function saveInvoice(folder: string, id: string, into: string): Promise<string[]> {
  const { bytes, email } = await open(folder, id);
  const files = new Map<string, string | Uint8Array>([['message.eml', bytes]]);
  for (const [index, { filename, content }] of email.attachments.entries()) {
    const extension = extname(filename ?? '').toLowerCase();
    if (!filename || !DOCUMENTS.has(extension)) continue;
    const name = `${index + 1}-${safeName(filename.slice(0, -extension.length), 'attachment')}${extension}`;
    files.set(name, content instanceof ArrayBuffer ? new Uint8Array(content) : content);
  }
  const own = join(into, `${safeName(email.from?.address ?? '', 'unknown')}-${id}`);
  for (const [name, content] of files) await writeWhole(join(own, name), content);
  return [...files.keys()].map((name) => join(own, name));
}
