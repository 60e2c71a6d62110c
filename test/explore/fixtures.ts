import { approval, code, effect, failedWith, llm, workflow } from 'keelson';
import { assign, createMachine, setup } from 'xstate';
import { z } from 'zod';

export const never = () => {
  throw new Error("A user's function ran.");
};

/** A code step that takes anything and must never run. */
export const step = (output = z.object({}), options = {}) =>
  code({ input: z.unknown(), output, run: never, ...options });

export const ask = (output = z.object({}), options = {}) =>
  llm({ input: z.unknown(), output, model: 'claude-haiku-5-5', prompt: never, ...options });

export const final = { type: 'final' };

/** A workflow of untyped parts. */
export const flow = (config, actors = {}, options = {}) =>
  workflow({
    name: 'flow',
    machine: createMachine({ initial: Object.keys(config.states)[0], ...config }, { actors }),
    ...options,
  });

export const keep = (field) => assign({ [field]: ({ event }) => event.output });

const Ticket = z.object({ id: z.string(), text: z.string().min(1) });
const Triage = z.object({ kind: z.enum(['refund', 'question']), amount: z.number().min(0) });
const Refund = z.object({ id: z.string(), amount: z.number().positive() });

export function refund({ assigns = true, review = {}, pay = {} } = {}) {
  return workflow({
    name: 'refund',
    input: Ticket,
    budget: { usd: 0.1 },
    machine: setup({
      actors: {
        triage: llm({
          why: 'Tickets are free text',
          input: Ticket,
          output: Triage,
          model: 'claude-haiku-5-5',
          prompt: ({ text }) => `Triage this ticket:\n${text}`,
        }),
        review: approval({
          input: Refund,
          covers: ['pay'],
          auto: (r) => r.amount < 20,
          expires: '3d',
          ...review,
        }),
        pay: effect({
          input: Refund,
          output: z.object({ receipt: z.string() }),
          irreversible: true,
          idempotent: true,
          run: (value, { deps, idempotencyKey }) => deps.payments.refund(value, idempotencyKey),
          ...pay,
        }),
      },
    }).createMachine({
      context: ({ input }) => ({ ...input, amount: 0 }),
      initial: 'triaging',
      states: {
        triaging: {
          invoke: {
            src: 'triage',
            input: ({ context }) => context,
            onDone: [
              {
                guard: ({ event }) => event.output.kind === 'refund' && event.output.amount > 0,
                target: 'reviewing',
                actions: assigns ? assign({ amount: ({ event }) => event.output.amount }) : [],
              },
              { target: 'noRefund' },
            ],
          },
        },
        reviewing: {
          invoke: {
            src: 'review',
            input: ({ context }) => context,
            onDone: 'paying',
            onError: [{ guard: failedWith('approval_expired'), target: 'lapsed' }, { target: 'declined' }],
          },
        },
        paying: { invoke: { src: 'pay', input: ({ context }) => context, onDone: 'paid' } },
        paid: { type: 'final' },
        noRefund: { type: 'final' },
        declined: { type: 'final', tags: 'failed' },
        lapsed: { type: 'final', tags: 'incomplete' },
      },
    }),
  });
}

const Graded = z.object({ grade: z.enum(['a', 'b', 'c', 'd']), note: z.string() });

/** Steps in a row that each keep their output, branch on it and catch their errors. */
export function chain(length, last = final) {
  const states = {};
  for (let n = 0; n < length; n++) {
    states[`s${n}`] = {
      invoke: {
        src: 'grade',
        onDone: [
          { guard: ({ event }) => event.output.grade === 'd', target: 'refused' },
          { target: `s${n + 1}`, actions: keep(`out${n}`) },
        ],
        onError: 'broken',
      },
    };
  }
  const ends = { [`s${length}`]: last, refused: final, won: final, broken: { ...final, tags: 'failed' } };
  return flow({ context: {}, states: { ...states, ...ends } }, { grade: step(Graded) });
}

/** Parallel regions of two steps each. */
export function regions(count) {
  const region = (n) => ({
    initial: 'one',
    states: {
      one: { invoke: { src: 'grade', onDone: { target: 'two', actions: keep(`one${n}`) }, onError: 'lost' } },
      two: { invoke: { src: 'grade', onDone: { target: 'end', actions: keep(`two${n}`) }, onError: 'lost' } },
      end: final,
      lost: final,
    },
  });
  const states = Object.fromEntries(Array.from({ length: count }, (_, n) => [`r${n}`, region(n)]));
  return flow(
    { context: {}, states: { all: { type: 'parallel', states, onDone: 'done' }, done: final } },
    { grade: step(Graded) },
  );
}
