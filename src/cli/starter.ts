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

export const STARTER_EVALUATION = `import { evaluation } from 'keelson/testing';
import refund from './refund.js';

// Only triage runs, on each row of the file. \`keelson cases refund triage\` writes more rows from your approvals.
export default evaluation({
  workflow: refund,
  step: 'triage',
  cases: 'refund.cases.csv',
  require: { passRate: 0.6 },
});
`;

export const STARTER_CASES = `id,input.id,input.text,expected.wantsRefund,expected.amount,labelledBy
plain,T-1,Please refund 45 dollars,true,45,model
cents,T-2,I would like a refund of $12.50 for the cracked mug.,true,12.5,model
thousands,T-3,"The sofa never came. Refund the $1,299 today, please.",true,1299,model
shouting,T-4,REFUND MY 80 DOLLARS NOW,true,80,model
polite,T-5,Could you kindly refund the 30 dollar fee? Thank you.,true,30,model
twice,T-6,I was charged twice. Please refund one charge of $19.99.,true,19.99,model
postage,T-7,"The parcel was late, so I want the $7 postage refunded.",true,7,model
cancelled,T-8,"I cancelled in time, and expect a refund of 240 dollars.",true,240,model
where,T-9,Where is my parcel?,false,,model
address,T-10,Please send it to 14 Mill Lane instead.,false,,model
thanks,T-11,"It came today and I love it, thanks!",false,,model
exchange,T-12,Can I swap the $60 boots for a larger size?,false,,model
password,T-13,I cannot sign in since I changed my password.,false,,model
money-back,T-14,I want my money back. The lamp cost $35.,true,35,model
money-back-2,T-15,"It broke in a day. Money back, please: 22 dollars.",true,22,model
reimburse,T-16,Please reimburse the 18 dollars that I paid to return it.,true,18,model
reimburse-2,T-17,You owe me $64 for the missing chair. Reimburse me.,true,64,model
pay-back,T-18,Pay back the $150 deposit that you took.,true,150,model
pay-back-2,T-19,"The course was called off, so pay back my 95 dollars.",true,95,model
order-number,T-20,Order 5521 arrived broken. Please refund $27.,true,27,model
`;

export const STARTER_AGENTS = `# Keelson workflows

Each file in \`machines/\` is a workflow: an XState machine whose steps have Zod schemas. The manual for the installed
version is in \`node_modules/keelson/docs/\`. Read it instead of guessing the API: start with \`workflows.md\` and
\`steps.md\`. \`rules.md\` explains each finding, and \`errors.md\` each error code.

After every change, run these until they pass. They take \`--json\`, and need no API key.

1. \`npx keelson check\` proves the chart, and says how to fix what it finds.
2. \`npx keelson paths\` runs every path, with stand-ins for models, people and effects.
3. \`npx keelson eval machines/<name>.eval.ts --offline\` scores a model step on its cases. To judge a change of prompt
   or model, leave out \`--offline\`. That needs a key and costs money, so ask first.

Whatever changes the outside world is an \`effect\`. Do not remove an approval or a check, or raise a budget, to make a
finding go away. Approvals of real runs are for people to decide.
`;
