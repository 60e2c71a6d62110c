import { approval, check, effect, judge, llm } from 'keelson';
import { scriptedModel, testRun } from 'keelson/testing';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';

export const WRITER = 'claude-haiku-5-5';
export const OTHER = 'claude-sonnet-5-6';
export const Payment = z.object({ iban: z.string(), cents: z.number() });
export const PAYMENT = { iban: 'XX99', cents: 5000 };

/** Answers with the JSON in the prompt of `writes`, and passes all that a judge shows it. */
export const model = () =>
  scriptedModel(({ system, messages }) =>
    system?.includes('Criteria:')
      ? { answer: { verdicts: [{ reason: 'Fine.', pass: true }] } }
      : { text: messages[0].content[0].text },
  );

export const writes = (answer: unknown = PAYMENT, output = Payment, options = {}) =>
  llm({ input: z.any(), output, model: WRITER, prompt: () => JSON.stringify(answer), ...options });

/** A check that passes after `read` has looked at its input. By default it reads all of it. */
export const reads = (input = Payment, read: (value) => unknown = JSON.stringify) =>
  check({ input, run: (value) => (read(value), { pass: true }) });

export const judges = (input = Payment, options = {}) =>
  judge({ input, model: OTHER, criteria: ['It is right'], ...options });

export const asks = (input = Payment, options = {}) => approval({ input, ...options });

export const sends = (input = Payment, options = {}) =>
  effect({ input, output: z.void(), run: (value, { deps }) => void deps.sent.push(value), ...options });

export const merge = assign(({ event }) => event.output);

/**
 * A chart that runs its steps in order. Each is an actor, or `[actor, { input, actions, ...more }]`. By default
 * a step gets the context, and the output of one named `write…` or `compute…` is merged into it.
 */
export function sequence(steps, config = {}, implementations = {}) {
  const names = Object.keys(steps);
  const actors = {};
  const states = names.map((name, index) => {
    const [actor, given = {}] = [steps[name]].flat();
    const { input = ({ context }) => context, onError, ...more } = given;
    const { actions = /^(write|compute)/.test(name) ? merge : [], ...state } = more;
    actors[name] = actor;
    const onDone = { target: names[index + 1] ?? 'done', actions };
    return [name, { invoke: { id: name, src: name, input, onDone, onError }, ...state }];
  });
  return createMachine(
    {
      id: 'flow',
      context: ({ input }) => ({ ...input }),
      initial: names[0],
      ...config,
      states: { ...Object.fromEntries(states), done: { type: 'final' }, ...config.states },
    },
    { ...implementations, actors: { ...actors, ...implementations.actors } },
  );
}

export async function start(flow, input: unknown = {}, options = {}) {
  const sent = [];
  return Object.assign(await testRun(flow, { input, model: model(), deps: { sent }, ...options }), { sent });
}

/** Runs to the end. Whenever it waits, the engine is killed and started again, and a person approves. */
export async function finish(flow, input?: unknown, decision = {}) {
  const test = await start(flow, input);
  while (test.run.status !== 'done') {
    await test.restart();
    const wait = test.run.waitingFor.find(({ type }) => type === 'approval');
    if (wait)
      await test.approve({ at: wait.state + (wait.item ?? []).map((n) => `[${n}]`).join(''), ...decision });
    else await test.advance();
  }
  return test;
}
