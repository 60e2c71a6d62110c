import { join } from 'node:path';
import { approval, chart, code, effect, failedWith, llm, workflow } from 'keelson';
import { z } from 'zod';
import { classifyByKeywords, fillTemplate, inspect, keySentences } from './document-intake/rules.ts';
import { Classification, Entry, Facts, Kind, Summary, Upload } from './document-intake/schemas.ts';
import { DOCUMENT, withDocument } from './support/documents.ts';
import { safeName, sha256, writeWhole } from './support/files.ts';
import { settings } from './support/settings.ts';
import { UNTRUSTED } from './support/text.ts';

/** A shorter document is its own summary. */
const WORTH_SUMMARISING = 150;

const validate = code({ input: Upload, output: Facts, run: inspect });

const classify = llm({
  why: 'Documents come in any wording and any language',
  input: Upload,
  output: Classification,
  model: 'claude-haiku-5-5',
  system: UNTRUSTED,
  prompt: (upload) =>
    withDocument(upload, 'Say what kind of document this is, and how risky it is to file unread.'),
  fallback: code({ input: Upload, output: Classification, run: classifyByKeywords }),
  offline: classifyByKeywords,
});

const summarise = llm({
  why: 'A summary of free text needs a reader',
  input: Upload,
  output: Summary,
  model: 'claude-haiku-5-5',
  system: UNTRUSTED,
  prompt: (upload) =>
    withDocument(
      upload,
      'Summarise it in at most five sentences. Name the parties, dates, sums and obligations that it states.',
    ),
  offline: ({ text }) => ({ summary: text ? keySentences(text) : 'A PDF, which cannot be read offline.' }),
});

const template = code({
  input: z.object({ text: z.string().optional(), words: Facts.shape.words, kind: Kind }),
  output: Summary,
  run: (document) => ({ summary: fillTemplate(document) }),
});

const review = approval({
  why: 'Risky documents are read by a person before they are filed',
  input: Entry.extend(DOCUMENT),
  shows: ['text', 'pdf'],
  covers: ['file'],
  // A document can talk a model into "low", but not the rules behind `flags`.
  auto: ({ risk, flags }) => risk === 'low' && flags.length === 0,
  editable: ['kind', 'summary'],
  expires: '7d',
});

const file = effect({
  why: 'The document is filed, with this kind and summary',
  input: Entry,
  output: z.object({ files: z.array(z.string()) }),
  irreversible: true,
  idempotent: true,
  async run(entry, { deps, idempotencyKey }) {
    // The key makes a second attempt write the same files, and another run write others.
    const name = `${safeName(entry.name, 'document')}-${sha256(idempotencyKey).slice(0, 8)}`;
    const base = join(settings(deps).outFolder, 'documents', entry.kind, name);
    const note = `# ${entry.name}\n\n${entry.kind}, ${entry.risk} risk. ${entry.reason}\n\n${entry.summary}\n`;
    await writeWhole(`${base}.md`, note);
    await writeWhole(`${base}.json`, `${JSON.stringify(entry, null, 2)}\n`);
    return { files: [`${base}.md`, `${base}.json`] };
  },
});

export default workflow({
  name: 'document-intake',
  description: 'Classifies a document, summarises it, and files the result once it is approved',
  budget: { usd: 1 },
  samples: [
    {
      name: 'Cleaning agreement',
      text: 'This agreement is between the two parties named below. The supplier shall clean the office every Friday for $400 a month.',
    },
  ],
  machine: chart({
    input: Upload,
    output: z.object({ kind: Kind.optional(), summary: z.string().optional(), files: z.array(z.string()) }),
    context: z.object({ files: z.array(z.string()).default([]) }),
    actors: { validate, classify, summarise, template, review, file },
    guards: { isShort: ({ context }) => (context.words ?? Infinity) < WORTH_SUMMARISING },
  }).createMachine({
    meta: {
      allow: { 'unseen-value': 'A low-risk document with no flags is filed unread, and ends unverified' },
    },
    initial: 'validating',
    states: {
      validating: { invoke: { src: 'validate', onDone: 'classifying' } },
      classifying: { invoke: { src: 'classify', onDone: 'routing' } },
      routing: {
        always: [
          { guard: ({ context }) => context.kind === 'invoice', target: 'templating' },
          { guard: 'isShort', target: 'templating' },
          { target: 'summarising' },
        ],
      },
      summarising: { invoke: { src: 'summarise', onDone: 'reviewing' } },
      templating: { invoke: { src: 'template', onDone: 'reviewing' } },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'filing',
          onError: [
            { guard: failedWith('approval_rejected'), target: 'rejected' },
            { guard: failedWith('approval_expired'), target: 'lapsed' },
          ],
        },
      },
      filing: { invoke: { src: 'file', onDone: 'filed' } },
      filed: { type: 'final' },
      rejected: { type: 'final', tags: 'failed' },
      lapsed: { type: 'final', tags: 'incomplete' },
    },
  }),
});
