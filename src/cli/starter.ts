/* The files that `keelson init` writes. */

export const STARTER_FILE = 'machines/refund.ts';

export const STARTER_WORKFLOW = `import { approval, chart, effect, failedWith, llm, workflow } from 'keelson';
import { z } from 'zod';

const Ticket = z.object({ id: z.string().min(1), text: z.string().min(1) });
const Refund = z.object({ id: z.string(), amount: z.number().positive() });

// The model fills in this one step. It sees only this input, and its answer must pass this output.
const triage = llm({
  why: 'Tickets are free text',
  input: Ticket,
  output: z.object({ wantsRefund: z.boolean(), amount: z.number().min(0) }),
  model: 'claude-haiku-5-5',
  maxTokens: 1024,
  // In an outage the run waits for the provider, instead of failing.
  patience: '30m',
  prompt: ({ text }) => \`Does this ticket ask for a refund, and of how many dollars?\\n\\n\${text}\`,
  // Answers in the model's place under --offline.
  offline: ({ text }) => ({
    wantsRefund: /refund/i.test(text),
    amount: Number(/\\d[\\d,]*(\\.\\d+)?/.exec(text)?.[0].replaceAll(',', '') ?? 0),
  }),
});

// The run waits here, in the database, for as long as three days.
const review = approval({
  why: 'Refunds of 20 dollars or more need a person',
  input: Refund,
  covers: ['pay'],
  auto: ({ amount }) => amount < 20,
  editable: ['amount'],
  expires: '3d',
});

// An irreversible effect runs only on the value that was approved.
const pay = effect({
  input: Refund,
  output: z.object({ receipt: z.string() }),
  irreversible: true,
  idempotent: true,
  run: ({ id, amount }, { idempotencyKey }) => {
    // Call your payment provider here, and pass the key on so that a retry cannot pay twice.
    console.log(\`Pretending to refund \${amount} dollars for \${id}\`);
    return { receipt: idempotencyKey };
  },
});

export default workflow({
  name: 'refund',
  budget: { usd: 0.1 },
  samples: [{ id: 'T-1', text: 'Please refund 45 dollars' }],
  // Each step takes its input from the context by name, and its output goes back there.
  machine: chart({ input: Ticket, actors: { triage, review, pay } }).createMachine({
    initial: 'triaging',
    states: {
      triaging: {
        invoke: {
          src: 'triage',
          onDone: [
            {
              guard: ({ event }) => event.output.wantsRefund && event.output.amount > 0,
              target: 'reviewing',
            },
            { target: 'noRefund' },
          ],
        },
      },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'paying',
          onError: [{ guard: failedWith('approval_expired'), target: 'lapsed' }, { target: 'declined' }],
        },
      },
      paying: {
        invoke: { src: 'pay', onDone: 'paid' },
        // Without a reason, keelson check warns that the auto rule lets the model's amount through unseen.
        meta: { allow: { 'unseen-value': 'A refund under 20 dollars is not worth a review' } },
      },
      paid: { type: 'final' },
      noRefund: { type: 'final' },
      declined: { type: 'final', tags: 'failed' },
      lapsed: { type: 'final', tags: 'incomplete' },
    },
  }),
});
`;

export const STARTER_TEST = `import { testPaths } from 'keelson/testing';
import { expect } from 'vitest';
import refund from './refund.js';

// One test for each path through the chart. No model is called, and none of your steps runs.
testPaths(refund, {
  expect: (run) => {
    expect(run.status).toBe('done');
  },
});
`;
