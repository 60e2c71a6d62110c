import { expect, onTestFinished } from 'vitest';
import { assign, createMachine } from 'xstate';
import { anthropic, createEngine, sqlite, workflow } from '../../src/index.ts';
import { type Handler, mockAnthropic, type Reply } from './mock-anthropic.ts';

export const HAIKU = 'claude-haiku-5-5';
export const SONNET = 'claude-sonnet-5-6';

/** An outage that asks for no pause, so that a test need not wait. */
export const outage = (status = 529): Reply => ({ status, headers: { 'retry-after': '0' } });

/** A workflow that runs the steps in order, each on the output of the one before. */
export function pipeline(actors, options = {}) {
  const names = Object.keys(actors);
  const keep = assign({ value: ({ event }) => event.output });
  const states = names.map((src, index) => {
    // A gate passes its input on.
    const actions = /^(check|review)/.test(src) ? [] : keep;
    const onDone = { target: names[index + 1] ?? 'done', actions };
    return [src, { invoke: { src, input: ({ context }) => context.value, onDone } }];
  });
  const machine = createMachine(
    {
      context: ({ input }) => ({ value: input }),
      initial: names[0],
      states: { ...Object.fromEntries(states), done: { type: 'final' } },
      output: ({ context }) => context.value,
    },
    { actors },
  );
  return workflow({ name: 'pipeline', machine, ...options });
}

/** An engine that is closed when the test ends. */
export async function openEngine(flow, model, options = {}) {
  const engine = await createEngine({ workflows: [flow], store: sqlite(':memory:'), model, ...options });
  onTestFinished(() => engine.close({ grace: 0 }));
  return engine;
}

/** The strict mock, for one test. The test fails if the mock rejected any request. */
export async function openMock(script: readonly Reply[] | Handler) {
  const mock = await mockAnthropic(script);
  onTestFinished(async () => {
    await mock.close();
    expect(mock.rejected).toEqual([]);
  });
  return mock;
}

/** Runs a workflow until it is at rest, through the engine, the SDK and the strict mock. */
export async function runFlow(
  flow,
  input,
  script: readonly Reply[] | Handler,
  { offline = false, ...options } = {},
) {
  const mock = await openMock(script);
  const engine = await openEngine(flow, anthropic(mock.options), options);
  const run = await engine.wait((await engine.start(flow, input, { offline })).id);
  const log = await engine.log(run.id);
  const notes = (name: string) =>
    log.flatMap((entry) => (entry.type === 'step.note' && entry.note === name ? [entry.data] : []));
  return { run, log, notes, engine, mock, requests: mock.requests };
}

export function runStep(step, input, script: readonly Reply[] | Handler, options = {}) {
  return runFlow(pipeline({ step }), input, script, options);
}
