import { fanOut, llm, workflow } from 'keelson';
import { setup } from 'xstate';
import { z } from 'zod';
import { MAX_TOKENS, MODEL, PRICES } from './charts.ts';
import { simulate } from './simulate.ts';

const NONE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const USED = { ...NONE, input: 900, output: 100 };
const USD = (USED.input * PRICES[MODEL].input + USED.output * PRICES[MODEL].output) / 1e6;
const BUSY = { type: 'unavailable', message: 'Busy.', tokens: NONE };
/** Longer than a step's retries last. */
const OUTAGE_MS = 20_000;

const ask = (model) =>
  llm({
    input: z.any(),
    output: z.object({ key: z.string() }),
    model,
    maxTokens: MAX_TOKENS,
    retries: 1,
    patience: '1h',
    prompt: (_, { runId, idempotencyKey }) => `${runId} ${idempotencyKey}`,
  });
const machine = setup({
  actors: { direct: ask(`direct/${MODEL}`), all: fanOut({ each: ask(MODEL), max: 3, concurrency: 3 }) },
}).createMachine({
  type: 'parallel',
  states: Object.fromEntries(
    ['direct', 'all'].map((src) => [
      src,
      {
        initial: 'asking',
        states: { asking: { invoke: { src, input: [1, 2, 3], onDone: 'end' } }, end: { type: 'final' } },
      },
    ]),
  ),
});
const flow = workflow({ name: 'batched', machine });

/** The usual storm, on runs that wait out an outage of one model while their calls to another are in batches. */
export async function simulateBatches(seed) {
  const batches = [];
  /** By prompt, how many answers the provider has billed in batches. */
  const billed = new Map();

  function models(process, { time, dice, ledger }) {
    const answerTo = (prompt) => {
      const content = [{ type: 'text', text: JSON.stringify({ key: prompt.split(' ')[1] }) }];
      return { type: 'answer', model: MODEL, content, stop: 'end', tokens: USED };
    };
    const travel = () => time.sleep(dice.below(2000), process);
    async function submit(calls) {
      const fate = dice.pick(['made', 'made', 'made', 'made, but not told', 'lost', 'refused']);
      ledger.note(`batch ${fate}`, process.name);
      const id = `batch${batches.length}`;
      if (fate.startsWith('made')) {
        const results = calls.map((call) => {
          const prompt = call.request.messages[0].content[0].text;
          if (dice.chance(0.15)) return { id: call.id, result: BUSY };
          billed.set(prompt, (billed.get(prompt) ?? 0) + 1);
          return { id: call.id, result: answerTo(prompt) };
        });
        batches.unshift({ id, createdAt: time.now(), endsAt: time.elapsed + dice.below(40_000), results });
      }
      await travel();
      if (fate === 'made') return { type: 'submitted', id };
      return fate === 'refused' ? BUSY : { type: 'unavailable', message: 'The gateway gave up.' };
    }
    async function results(id) {
      await travel();
      const batch = batches.find((each) => each.id === id);
      return time.elapsed < batch.endsAt ? 'pending' : batch.results;
    }
    async function call({ messages }) {
      await time.sleep(dice.below(300), process);
      return time.elapsed < OUTAGE_MS ? BUSY : answerTo(messages[0].content[0].text);
    }
    return {
      model: { batches: { submit, results, list: () => [...batches] } },
      providers: { direct: { call } },
      prices: { ...PRICES, [`direct/${MODEL}`]: { input: 0, output: 0 } },
    };
  }

  const subject = {
    workflow: () => flow,
    input: (key) => key,
    gentle: true,
    models,
    starting: { batch: true },
  };
  const ledger = await simulate(seed, { subject });
  for (const { run, log } of ledger.stored ?? []) {
    const own = [...billed].filter(([prompt]) => prompt.startsWith(`${run.id} `));
    for (const [prompt, times] of own)
      if (times > 1) ledger.broken('batches', `${prompt} was paid for ${times} times`);
    if (run.usage.usd + 1e-9 < (own.length * USD) / 2)
      ledger.broken('budget', `${run.id} reports too little`);
    for (const { type, invocation, output, note } of log) {
      ledger.count(note);
      if (type === 'step.finished' && output.key && output.key !== `${run.id}-${invocation}`)
        ledger.broken('batches', `${run.id} got the answer for ${output.key}`);
    }
    if (run.error && !/cancelled|fell silent/i.test(JSON.stringify(run.error)) && !ledger.clockWentForwards)
      ledger.broken('patience', `${run.id} failed: ${run.error.message}`);
  }
  return ledger;
}
