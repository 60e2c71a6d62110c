import { join } from 'node:path';
import { approval, chart, check, effect, failedWith, failure, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { matchOrder, plain, readLines } from './payable/rules.ts';
import { Correction, Invoice, Payment, Submission } from './payable/schemas.ts';
import { DOCUMENT, withDocument } from './support/documents.ts';
import { sha256, writeWhole } from './support/files.ts';
import { settings } from './support/settings.ts';
import { UNTRUSTED } from './support/text.ts';

/** Above this, two people approve. Up to it, an invoice whose text matches its order is paid without one. */
const LIMIT = 10_000;

const read = llm({
  why: 'Every vendor lays its invoices out in its own way',
  input: z.object({ ...DOCUMENT, correction: Correction }),
  output: Invoice,
  model: 'claude-haiku-5-5',
  system: UNTRUSTED,
  prompt: ({ correction, ...document }) =>
    withDocument(
      document,
      `Read this invoice.${correction ? ` An approver sent the last reading back: ${correction}` : ''}`,
    ),
  maxTokens: 2000,
  maxVisits: 3,
  samples: [
    {
      invoice: '2042',
      order: 'PO-7002',
      amount: 18_400,
      currency: 'EUR',
      iban: 'XX00 1111 2222 3333 4444 55',
    },
  ],
  offline: readLines,
});

const match = check({
  why: 'The order, the amount and the account must be those that purchasing has on file',
  input: Payment.extend({ text: DOCUMENT.text }),
  run: matchOrder,
});

const review = approval({
  why: 'Someone from finance who did not submit it must approve, and two if it is large. A rejection with a comment sends it back to be read again, and one without ends it',
  input: Payment.extend({ ...DOCUMENT, correction: Correction }),
  shows: ['text', 'pdf', 'correction'],
  covers: ['pay'],
  count: ({ amount }) => (amount > LIMIT ? 2 : 1),
  eligible: ({ name, roles }, _payment, { startedBy, forkedBy }) =>
    roles.includes('finance') && name !== startedBy && name !== forkedBy,
  // Code cannot see which order a PDF names.
  auto: ({ correction, pdf }) => correction === undefined && pdf === undefined,
  expires: '14d',
});

const remind = effect({
  why: 'The approvers are told that an invoice has waited a day',
  input: Payment.pick({ vendor: true, invoice: true }),
  output: z.void(),
  idempotent: true,
  async run({ vendor, invoice }, { deps, runId, tenant, idempotencyKey }) {
    const { notify, outFolder } = settings(deps);
    const text = `Invoice ${invoice} of ${vendor}${tenant ? ` for ${tenant}` : ''} has waited a day, in run ${runId}.`;
    if (notify) await notify(text, idempotencyKey);
    else await writeWhole(join(outFolder, 'reminders', `${idempotencyKey}.txt`), `${text}\n`);
  },
});

const pay = effect({
  why: 'The bank is told to pay this amount into this account',
  input: Payment,
  output: z.object({ payment: z.string() }),
  irreversible: true,
  idempotent: true,
  requireSeen: true,
  // An invoice is for all of one order. Its own number is on no file, so a second reading could spell it otherwise.
  once: ({ vendor, order }) => `${vendor} ${plain(order)}`,
  async run(transfer, { deps, tenant, idempotencyKey }) {
    // A file stands in for the bank. Its name makes a second attempt the same payment.
    const payment = `p_${sha256(idempotencyKey).slice(0, 16)}`;
    const order = JSON.stringify({ payment, tenant, ...transfer, iban: plain(transfer.iban) }, null, 2);
    await writeWhole(join(settings(deps).outFolder, 'payments', `${payment}.json`), `${order}\n`);
    return { payment };
  },
});

/** The comment of a rejection, which sends the invoice back to be read again. */
function commentIn(event: { readonly type: string }): string | undefined {
  return z.object({ comment: z.string().trim().min(1) }).safeParse(failure(event).details).data?.comment;
}

const SIDE_ISSUE = 'A reminder holds up no payment. One that fails or is overtaken leaves its run partial';

export default workflow({
  name: 'payable',
  description:
    'Reads an invoice, matches it to its order, has it approved, pays it once and waits for the bank',
  budget: { usd: 0.5 },
  samples: [
    {
      vendor: 'V-100',
      text: 'Invoice: 2042\nOrder: PO-7002\nTotal: EUR 18,400.00\nIBAN: XX00 1111 2222 3333 4444 55',
    },
  ],
  concurrency: { key: ({ vendor }) => vendor, limit: 1 },
  labels: ({ vendor, invoice, payment }) => [
    `vendor:${vendor}`,
    invoice && `invoice:${invoice}`,
    payment && `payment:${payment}`,
  ],
  machine: chart({
    input: Submission,
    output: z.object({ payment: z.string().optional() }),
    context: z.object({ correction: Correction }),
    events: { settled: z.object({}), returned: z.object({}) },
    actors: { read, match, review, remind, pay },
  }).createMachine({
    initial: 'reading',
    states: {
      reading: {
        invoke: {
          src: 'read',
          onDone: 'matching',
          onError: { guard: failedWith('visit_limit'), target: 'rejected' },
        },
      },
      matching: {
        invoke: {
          src: 'match',
          onDone: 'reviewing',
          onError: { guard: failedWith('check_failed'), target: 'mismatched' },
        },
      },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'paying',
          onError: [
            {
              guard: ({ event }) => commentIn(event) !== undefined,
              actions: assign({ correction: ({ event }) => commentIn(event) }),
              target: 'reading',
            },
            { guard: failedWith('approval_rejected'), target: 'rejected' },
            { guard: failedWith('approval_expired'), target: 'lapsed' },
          ],
        },
        initial: 'waiting',
        states: {
          waiting: { after: { '1d': 'reminding' } },
          reminding: {
            meta: { allow: { 'swallowed-failure': SIDE_ISSUE, 'interruptible-effect': SIDE_ISSUE } },
            invoke: { src: 'remind', onDone: 'reminded', onError: 'reminded' },
          },
          reminded: {},
        },
      },
      paying: {
        invoke: {
          src: 'pay',
          onDone: 'settling',
          onError: { guard: failedWith('already_applied'), target: 'duplicate' },
        },
      },
      settling: { on: { settled: 'paid', returned: 'returned' }, after: { '7d': 'unconfirmed' } },
      paid: { type: 'final' },
      mismatched: { type: 'final', tags: 'failed' },
      rejected: { type: 'final', tags: 'failed' },
      duplicate: { type: 'final', tags: 'failed' },
      returned: { type: 'final', tags: 'failed' },
      lapsed: { type: 'final', tags: 'incomplete' },
      unconfirmed: { type: 'final', tags: 'incomplete' },
    },
  }),
});
