// The workflows of machines/ have few gates, so this one gives the data-flow defects more places. No step of it is run.
import { z } from 'zod';
import { approval, chart, check, code, effect, failedWith, llm, workflow } from '../../dist/src/index.js';

const model = 'claude-haiku-5-5';
const Cents = z.int().min(0);
const Invoice = z.object({
  number: z.string(),
  lines: z.array(z.object({ description: z.string(), cents: Cents })).min(1),
});
const Payment = z.object({ iban: z.string(), cents: Cents, reference: z.string() });
const Account = z.object({ account: z.string() });

const findVendor = code({
  input: z.object({ sender: z.string() }),
  output: z.object({ vendorId: z.string(), iban: z.string(), limit: Cents }),
  run: ({ sender }, { deps }) => deps.vendors.find(sender),
});

const read = llm({
  why: 'Every vendor lays out its invoices differently',
  input: z.object({ document: z.string() }),
  output: z.object({ invoice: Invoice, cents: Cents, statedIban: z.string() }),
  model,
  prompt: ({ document }) => document,
});

const verify = check({
  input: z.object({ invoice: Invoice, cents: Cents, statedIban: z.string(), iban: z.string() }),
  run: ({ invoice, cents, statedIban, iban }) => ({
    pass:
      statedIban === iban &&
      invoice.number !== '' &&
      invoice.lines.every(({ description }) => description !== '') &&
      invoice.lines.reduce((sum, line) => sum + line.cents, 0) === cents,
  }),
});

const findAccounts = code({
  input: z.object({ vendorId: z.string() }),
  output: z.object({ accounts: z.array(z.string()), costCentre: z.string() }),
  run: ({ vendorId }, { deps }) => deps.ledger.accountsOf(vendorId),
});

const choose = llm({
  why: 'The lines of an invoice are free text',
  input: z.object({ invoice: Invoice, accounts: z.array(z.string()) }),
  output: Account,
  model,
  maxVisits: 2,
  prompt: (choice) => JSON.stringify(choice),
});

const verifyAccount = check({
  input: Account.extend({ accounts: z.array(z.string()) }),
  run: ({ account, accounts }) => ({ pass: accounts.includes(account) }),
});

const allocate = workflow({
  name: 'allocate',
  machine: chart({
    input: z.object({ vendorId: z.string(), invoice: Invoice }),
    output: Account.extend({ costCentre: z.string() }),
    actors: { findAccounts, choose, verifyAccount },
  }).createMachine({
    initial: 'listing',
    states: {
      listing: { invoke: { src: 'findAccounts', onDone: 'choosing' } },
      choosing: { invoke: { src: 'choose', onDone: 'verifying' } },
      verifying: {
        invoke: {
          src: 'verifyAccount',
          onDone: 'chosen',
          onError: { guard: failedWith('check_failed'), target: 'choosing' },
        },
      },
      chosen: { type: 'final' },
    },
  }),
});

const prepare = code({
  input: z.object({ vendorId: z.string(), invoice: Invoice }),
  output: z.object({ reference: z.string() }),
  run: ({ vendorId, invoice }) => ({ reference: `${vendorId}/${invoice.number}` }),
});

const review = approval({
  why: 'No money leaves without a person',
  input: Payment,
  covers: ['pay'],
  editable: ['cents'],
  expires: '5d',
});

const cap = check({
  input: z.object({ cents: Cents, limit: Cents }),
  run: ({ cents, limit }) => ({ pass: cents <= limit }),
});

const pay = effect({
  input: Payment,
  output: z.object({ paymentId: z.string() }),
  irreversible: true,
  requireSeen: ['iban', 'cents'],
  run: (payment, { deps, idempotencyKey }) => deps.bank.pay(payment, idempotencyKey),
});

const book = effect({
  input: Account.extend({ costCentre: z.string(), invoice: Invoice, paymentId: z.string() }),
  output: z.void(),
  idempotent: true,
  run: (entry, { deps }) => deps.ledger.book(entry),
});

const orRefused = (code) => ({ guard: failedWith(code), target: 'refused' });

export default workflow({
  name: 'accounts-payable',
  budget: { usd: 1 },
  machine: chart({
    input: z.object({ sender: z.string(), document: z.string() }),
    output: z.object({ vendorId: z.string(), paymentId: z.string().optional() }),
    actors: { findVendor, read, verify, allocate, prepare, review, cap, pay, book },
  }).createMachine({
    initial: 'identifying',
    states: {
      identifying: { invoke: { src: 'findVendor', onDone: 'reading' } },
      reading: { invoke: { src: 'read', onDone: 'verifying' } },
      verifying: { invoke: { src: 'verify', onDone: 'allocating', onError: orRefused('check_failed') } },
      allocating: { invoke: { src: 'allocate', onDone: 'preparing' } },
      preparing: { invoke: { src: 'prepare', onDone: 'reviewing' } },
      reviewing: { invoke: { src: 'review', onDone: 'capping', onError: orRefused('approval_rejected') } },
      capping: { invoke: { src: 'cap', onDone: 'paying', onError: orRefused('check_failed') } },
      paying: { invoke: { src: 'pay', onDone: 'booking' } },
      booking: { invoke: { src: 'book', onDone: 'paid' } },
      paid: { type: 'final' },
      refused: { type: 'final', tags: 'failed' },
    },
  }),
});
