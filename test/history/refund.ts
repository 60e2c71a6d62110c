import { approval, check, code, effect, llm, workflow } from 'keelson';
import { scriptedModel } from 'keelson/testing';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';

const Claim = z.object({ amount: z.number(), to: z.string() });

/** A refund desk, with each part that a test may change. */
export function refund({
  read = {},
  look = {},
  verify = {},
  review = {},
  pay = {},
  isWorthIt = ({ context }) => context.amount > 0,
  keep = ({ event }) => event.output,
  reviewing = {},
  options = {},
} = {}) {
  const actors = {
    read: llm({
      input: z.object({ text: z.string() }),
      output: Claim,
      model: 'claude-haiku-5-5',
      prompt: ({ text }) => text,
      ...read,
    }),
    look: code({
      input: z.object({ to: z.string() }),
      output: z.object({ known: z.boolean() }),
      run: () => ({ known: true }),
      ...look,
    }),
    verify: check({
      input: Claim,
      run: ({ amount, to }) => ({ pass: amount < 5000 && to !== '' }),
      ...verify,
    }),
    review: approval({
      input: Claim,
      covers: ['pay'],
      editable: ['amount'],
      auto: ({ amount }) => amount <= 50,
      ...review,
    }),
    pay: effect({
      input: Claim.loose(),
      output: z.string(),
      irreversible: true,
      run: (claim, { deps, idempotencyKey }) => deps.pay(claim, idempotencyKey),
      ...pay,
    }),
    tell: code({ input: z.any(), output: z.any(), run: (_, { deps }) => deps.tell?.() }),
  };
  const claim = ({ context: { amount, to } }) => ({ amount, to });
  const step = (src, onDone, input = claim) => ({ invoke: { src, input, onDone, onError: 'failed' } });
  const machine = setup({ actors }).createMachine({
    context: ({ input }) => input,
    initial: 'reading',
    states: {
      reading: step('read', { target: 'looking', actions: assign(keep) }, ({ context }) => context),
      looking: step('look', [{ guard: isWorthIt, target: 'verifying' }, { target: 'declined' }]),
      verifying: step('verify', 'reviewing'),
      reviewing: {
        ...step('review', { target: 'paying', actions: assign(({ event }) => event.output.value) }),
        ...reviewing,
      },
      paying: step('pay', 'telling', (args) => ({ ...claim(args), ...options.paying?.() })),
      telling: step('tell', 'paid', () => null),
      paid: { type: 'final' },
      declined: { type: 'final' },
      failed: { type: 'final', tags: ['failed'] },
    },
  });
  const { paying: _paying, ...rest } = options;
  return workflow({ name: 'refund', machine, input: z.object({ text: z.string() }), ...rest });
}

/** It reads "40 to ann". */
export const reader = () =>
  scriptedModel(({ messages }) => {
    const [amount, , to] = messages[0].content[0].text.split(' ').slice(-3);
    return { answer: { amount: Number(amount), to } };
  });

/** An engine with these changes to the desk. `deploy` opens another on the same runs, and closes the one before. */
export async function desk(changes = {}, deps = {}) {
  const { open, clock } = cluster();
  const [paid, model] = [[], reader()];
  const options = { model, lease: '100d', deps: { pay: (claim) => `r${paid.push(claim)}`, ...deps } };
  const it = {
    paid,
    model,
    clock,
    engine: await open([refund(changes)], options),
    async deploy(next) {
      it.engine.kill();
      it.engine = await open([refund(next)], options);
    },
    submit: async (text, more) => it.engine.wait((await it.engine.start('refund', { text }, more)).id),
    fork: async ({ id }, how) => it.engine.wait((await it.engine.fork(id, how)).id),
    async decide({ id }, decision = {}) {
      const wait = (await it.engine.get(id)).waitingFor.find(({ type }) => type === 'approval');
      await it.engine.decide(wait.id, { decision: 'approve', by: 'kim', ...decision });
      return it.engine.wait(id);
    },
  };
  return it;
}
