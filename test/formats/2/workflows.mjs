// The workflows that made the format-2 databases, and that finish them. Change nothing here unless the public API does.
import { approval, chart, check, code, effect, fanOut, judge, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import * as first from '../1/workflows.mjs';

export { MADE_AT, ORDER } from '../1/workflows.mjs';

/** The keys of encrypted.db, which has values under each. They guard nothing else. */
export const KEYS = [2, 1].map((byte) => Buffer.alloc(32, byte).toString('base64'));
/** Large enough to be pooled. */
export const LARGE = 'Größe 注文 '.repeat(4000);

const free = { input: 0, output: 0 };
export const prices = {
  ...first.prices,
  flaky: free,
  gone: free,
  slow: free,
  dear: { input: 0, output: 10_000 },
};
/** A call of "dear" reserves $1 and costs $0.10, or half of each in a batch. */
export const spend = [
  { usd: 1.5, per: 'day', by: 'tenant' },
  { usd: 100, per: 'month', timezone: 'Europe/Paris' },
];

const Letter = z.object({ invoice: z.string(), text: z.string() });
const Invoice = Letter.pick({ invoice: true });
const Amount = z.object({ cents: z.number(), iban: z.string() });
const Payment = Amount.extend(Invoice.shape);
const GO = z.object({});

const done = { type: 'final' };
const invoking = (src, onDone, onError) => ({ invoke: { src, onDone, onError } });

function flow(name, parts, states, options) {
  const config = { initial: Object.keys(states)[0], states: { ...states, done } };
  return workflow({ name, machine: chart({ input: Letter, ...parts }).createMachine(config), ...options });
}

/** An effect that tells `deps` its name and all that it was given. */
function telling(name, input, options) {
  const run = async (value, { deps }) => {
    await deps.call([name, ...Object.values(value)].join(' '));
  };
  return effect({ input, output: z.void(), run, ...options });
}

function reading(options) {
  return llm({
    input: Letter,
    output: Amount,
    model: 'frozen',
    maxTokens: 100,
    prompt: ({ text }) => text,
    ...options,
  });
}

const reader = (name, options) =>
  flow(name, { output: Amount, actors: { read: reading(options) } }, { reading: invoking('read', 'done') });

const payable = flow(
  'payable',
  {
    output: Amount,
    actors: {
      read: reading(),
      verify: check({ input: Amount, run: ({ cents }) => ({ pass: cents < 50_000, reason: 'The limit.' }) }),
      review: approval({
        input: Payment.extend(Letter.shape),
        covers: ['pay'],
        shows: ['text'],
        editable: ['cents'],
        count: 2,
        eligible: ({ name, roles }, _value, { startedBy }) => roles.includes('finance') && name !== startedBy,
      }),
      pay: telling('pay', Payment, { irreversible: true, requireSeen: true, once: ({ invoice }) => invoice }),
    },
  },
  {
    reading: invoking('read', 'verifying'),
    verifying: invoking('verify', 'reviewing', 'reviewing'),
    reviewing: invoking('review', 'paying'),
    paying: invoking('pay', 'done'),
  },
  { labels: ({ invoice, iban }) => [`invoice:${invoice}`, iban && `iban:${iban}`] },
);

// Its check reads `iban` only for large amounts.
const transfer = flow(
  'transfer',
  {
    events: { GO },
    actors: {
      read: reading(),
      verify: check({
        input: Amount,
        run: (value) => ({ pass: value.cents < 1000 || value.iban.length > 0 }),
      }),
      send: telling('send', Payment),
    },
  },
  {
    reading: invoking('read', 'verifying'),
    verifying: invoking('verify', 'waiting'),
    waiting: { on: { GO: 'sending' } },
    sending: invoking('send', 'done'),
  },
);

const refund = flow(
  'refund',
  {
    actors: {
      read: reading(),
      review: approval({ input: Payment, covers: ['refund'] }),
      refund: telling('refund', Payment, { irreversible: true }),
    },
  },
  {
    reading: invoking('read', 'reviewing'),
    reviewing: invoking('review', 'paying'),
    paying: invoking('refund', 'done'),
  },
);

const judged = flow(
  'judged',
  {
    output: Amount,
    actors: {
      read: reading(),
      grade: judge({ input: Amount, model: 'slow', maxTokens: 100, criteria: ['It is right.'] }),
    },
  },
  { reading: invoking('read', 'grading'), grading: invoking('grade', 'done') },
);

const reviewed = flow(
  'reviewed',
  { output: Amount, actors: { read: reading(), review: approval({ input: Amount }) } },
  { reading: invoking('read', 'reviewing'), reviewing: invoking('review', 'done') },
);

const letters = flow(
  'letters',
  {
    input: z.object({ all: z.array(Letter) }),
    output: z.object({ read: z.array(Amount) }),
    context: z.object({ read: z.array(Amount).default([]) }),
    actors: { readAll: fanOut({ each: reviewed, max: 3, tolerate: 1 }) },
  },
  {
    reading: {
      invoke: {
        src: 'readAll',
        input: ({ context }) => context.all,
        onDone: {
          target: 'done',
          actions: assign({ read: ({ event }) => event.output.results.map(({ output }) => output) }),
        },
      },
    },
  },
);

const load = code({ input: Invoice, output: z.object({ file: z.string() }), run: () => ({ file: LARGE }) });
const pooled = flow(
  'pooled',
  { output: z.object({ file: z.string() }), events: { GO }, actors: { load } },
  {
    loading: invoking('load', { target: 'without', actions: assign({}) }),
    without: { on: { GO: 'reloading' } },
    reloading: invoking('load', 'holding'),
    holding: { on: { GO: 'done' } },
  },
);

// Each note replaces the one before, so a checkpoint is shorter than the patches.
const Note = z.object({ note: z.string() });
const notes = flow(
  'notes',
  { output: Note.partial(), events: { GO, NOTE: Note } },
  { waiting: { on: { NOTE: { actions: [] }, GO: 'done' } } },
);

const Scan = z.object({ place: z.string() });
const parcel = flow(
  'parcel',
  { output: Scan, events: { GO, SCANNED: Scan } },
  { packing: { on: { GO: 'shipped' } }, shipped: { on: { SCANNED: 'done' } } },
  { labels: ({ invoice }) => [`parcel:${invoice}`] },
);

const Period = z.object({ since: z.string().nullable() });
const input = ({ previous }) => ({ since: previous?.scheduledAt ?? null });
const monthly = flow(
  'monthly',
  { input: Period, output: Period },
  { starting: { always: 'done' } },
  {
    schedule: { cron: '5 0 0 1 1,2 *', timezone: 'UTC', input },
  },
);

const guess = code({
  input: Letter,
  output: Amount,
  run: async (_letter, { deps }) => (await deps.call('guess'), { cents: 1, iban: 'XX00' }),
});

// Each of these holds something that keeps an effect from running twice, or a run from ending well.
const remembering = [
  flow(
    'doubted',
    {
      actors: {
        book: effect({ input: Invoice, output: Amount, run: (_invoice, { deps }) => deps.call('book') }),
      },
    },
    { booking: invoking('book', 'done') },
  ),
  flow(
    'timed-out',
    { actors: { post: telling('post', Invoice, { idempotent: true, retries: 0, timeout: 50 }) } },
    { posting: invoking('post', 'done') },
  ),
  flow(
    'tagged',
    { events: { GO } },
    { apologising: { tags: 'failed', always: 'waiting' }, waiting: { on: { GO: 'done' } } },
  ),
  flow(
    'passed-over',
    {
      events: { GO },
      actors: {
        first: approval({ input: Invoice, covers: ['release'] }),
        second: approval({ input: Invoice, covers: ['release'] }),
        release: telling('release', Invoice, { irreversible: true }),
      },
    },
    {
      first: invoking('first', 'second'),
      second: { ...invoking('second', 'releasing'), on: { GO: 'releasing' } },
      releasing: invoking('release', 'done'),
    },
  ),
  flow(
    'line',
    { output: Amount, events: { GO }, actors: { read: reading(), file: telling('file', Payment) } },
    {
      reading: invoking('read', 'filing'),
      filing: invoking('file', 'waiting'),
      waiting: { on: { GO: 'done' } },
    },
    { concurrency: { key: () => 'desk', limit: 1 } },
  ),
];

const common = [
  ...remembering,
  payable,
  transfer,
  refund,
  judged,
  letters,
  pooled,
  notes,
  parcel,
  monthly,
  reader('dear', { model: 'dear' }),
  reader('too-dear', { model: 'dear', maxTokens: 200 }),
  reader('patient', { model: 'flaky', retries: 0, patience: '30m' }),
  reader('slow', { model: 'slow', timeout: '10m' }),
  reader('falling-back', { model: 'gone', fallback: guess }),
  flow(
    'wire',
    { actors: { wire: telling('wire', Invoice, { once: ({ invoice }) => invoice }) } },
    { wiring: invoking('wire', 'done') },
  ),
  flow(
    'queue',
    { events: { GO }, actors: { serve: telling('serve', Invoice) } },
    { serving: invoking('serve', 'waiting'), waiting: { on: { GO: 'done' } } },
    { concurrency: { key: () => 'desk', limit: 1 } },
  ),
  flow(
    'abandoned',
    { events: { GO }, actors: { notify: telling('notify', Invoice) } },
    { notifying: { ...invoking('notify', 'done'), on: { GO: 'done' } } },
  ),
];

const waitingIn = (state, options) =>
  flow('upgraded', { events: { GO } }, { [state]: { on: { GO: 'done' } } }, options);
const upgraded = waitingIn('renamed', {
  version: 2,
  migrate: ({ context }) => ({ state: 'renamed', context }),
});

export const original = [...first.original, ...common, waitingIn('waiting')];
export const stranding = [...first.stranding, ...common, upgraded];
export const current = [...first.current, ...common, upgraded];

export const letter = (invoice, cents = 100, iban = 'DE01') => ({
  invoice,
  text: `Pay ${cents} to ${iban}.`,
});

/** Reads the amount off a letter, passes what it is to judge, and otherwise answers as in format 1. */
export async function answer(request) {
  if (request.tools) return first.answer(request);
  const [, cents, iban] = /Pay (\d+) to (\w+)/.exec(request.messages[0].content[0].text) ?? [];
  const value = iban ? { cents: Number(cents), iban } : { verdicts: [{ reason: 'It is.', pass: true }] };
  const tokens = { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 };
  const content = [{ type: 'text', text: JSON.stringify(value) }];
  return { type: 'answer', model: request.model, content, stop: 'end', tokens };
}

/** All that an engine shows of its database, as JSON. */
export async function shownBy(engine) {
  const { items } = await engine.runs({ limit: 200 });
  const shown = {
    listed: items,
    approvals: (await engine.approvals()).items,
    spend: await engine.spend(),
    schedules: await engine.schedules(),
    signingKey: Buffer.from((await engine.signingKeys())[0]).toString('base64'),
    runs: {},
    stats: {},
  };
  for (const { id, workflow, tenant, key } of items) {
    const [run, log, { hash }] = [await engine.get(id), await engine.log(id), await engine.chart(id)];
    shown.runs[`${workflow}${tenant ? `@${tenant}` : ''}:${key}`] = { run, log, chart: hash };
    shown.stats[workflow] ??= await engine.stats(workflow);
  }
  return JSON.parse(JSON.stringify(shown));
}
