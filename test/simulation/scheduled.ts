import { effect, fanOut, llm, workflow } from 'keelson';
import { setup } from 'xstate';
import { z } from 'zod';
import { loadTicks } from '../../src/engine/ticks.ts';
import { random } from '../support/generated-charts.ts';
import { MAX_TOKENS, MODEL } from './charts.ts';
import { EPOCH } from './timeline.ts';

/** Five ticks during the storm, and then none for a year. */
const CRON = '4-20/4 0 0 1 1 *';
const TICKS = [4, 8, 12, 16, 20].map((seconds) => new Date(EPOCH + seconds * 1000).toISOString());
const ITEM = 'schedule:scheduled';

// The first import of the parser takes real time, and a seed must go the same way whether or not it comes first.
await loadTicks('scheduled', { cron: CRON, timezone: 'UTC' });

const Receipt = z.object({ receipt: z.string() });
const ask = llm({
  input: z.number(),
  output: Receipt,
  model: MODEL,
  maxTokens: MAX_TOKENS,
  timeout: 2000,
  prompt: (_, { runId, idempotencyKey }) => `${runId} ${idempotencyKey}`,
});
const save = effect({
  input: z.object({}),
  output: Receipt,
  run: (input, ctx) =>
    ctx.deps.world.work({ kind: 'once', visit: ctx.idempotencyKey, gives: () => ({}) }, input, ctx),
});
const machine = setup({
  actors: { askAll: fanOut({ each: ask, max: 4, tolerate: 4 }), save },
}).createMachine({
  initial: 'asking',
  states: {
    asking: { invoke: { src: 'askAll', input: [1, 2, 3, 4], onDone: 'saving' } },
    saving: { invoke: { src: 'save', input: {}, onDone: 'end' } },
    end: { type: 'final' },
  },
});

/** A workflow on a schedule whose `input` can throw or hang. Its model calls have to wait in line. */
export function scheduledSubject(seed) {
  const { pick, chance } = random(seed);
  const policy = { missed: pick(['once', 'all', 'all', 'skip']), overlap: pick(['skip', 'allow']) };
  /** The ticks for which `input` failed, in any process. */
  const failed = new Set();
  function input({ scheduledAt }) {
    if (chance(0.85)) return scheduledAt.toISOString();
    failed.add(scheduledAt.toISOString());
    return chance(0.5) ? new Promise(() => {}) : Promise.reject(new Error('No folder.'));
  }
  const schedule = { cron: CRON, timezone: 'UTC', input, ...policy };
  const scheduled = workflow({ name: 'scheduled', machine, schedule });
  return {
    workflow: () => scheduled,
    input: (key) => key,
    gentle: true,
    modelConcurrency: pick([1, 2]),
    schedule: { ...policy, failed },
  };
}

/** As if a worker had been up just before the storm, so that every tick is owed. */
export function beginSchedule(store) {
  const state = { pattern: `${CRON} UTC`, paused: false, handled: EPOCH, recent: [], open: [] };
  return store.putItem(ITEM, { revision: 1, body: JSON.stringify(state) });
}

const stateOf = async (store) => JSON.parse((await store.item(ITEM)).body);

export async function isCaughtUp(store) {
  return (await stateOf(store)).handled >= Date.parse(TICKS.at(-1));
}

/** Each tick has one run, with its own input, or was skipped for a reason that its schedule allows. */
export async function auditSchedule({ ledger, store, schedule: { missed, overlap, failed } }) {
  const { recent } = await stateOf(store);
  for (const tick of TICKS) {
    const runs = ledger.stored.filter(({ run }) => run.scheduledAt === tick);
    if (runs.length > 1) ledger.broken('schedule', `${tick} has ${runs.length} runs`);
    if (runs.some(({ run }) => run.input !== tick)) ledger.broken('schedule', `${tick} has another's input`);
    // One entry stands for a whole gap of missed ticks.
    const { at, skipped = '' } = recent.findLast((each) => each.at >= tick);
    const excused =
      (skipped.startsWith('missed') && missed !== 'all') ||
      (skipped.startsWith('overlap') && at === tick && overlap === 'skip') ||
      (skipped.startsWith('failed to start') && at === tick && failed.has(tick));
    if (runs.length === 0 && !excused) ledger.broken('schedule', `${tick} has no run: "${skipped}"`);
    ledger.count(runs.length > 0 ? 'tick started' : 'tick skipped');
  }
}
