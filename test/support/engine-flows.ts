import { approval, code, effect, fanOut, llm, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { systemClock } from '../../src/core/clock.ts';

/**
 * A clock whose time moves only by `jump`, so that nothing times out on a slow machine. Unlike `fakeClock`, its
 * alarms are real, which an engine needs to poll and to close. It starts where no real schedule can fire.
 */
export function manualClock() {
  let now = Date.UTC(2090, 0);
  return { ...systemClock, now: () => now, jump: (ms) => (now += ms) };
}

/** A promise that the test settles. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** A function whose calls the test awaits and ends: `(await held.call(0)).end(value)`. */
export function heldCalls() {
  const arrivals = [];
  const calls = [];
  const arrival = (index) => (arrivals[index] ??= gate());
  return {
    calls,
    call: (index) => arrival(index).opened,
    run: (input, ctx) =>
      new Promise((end, fail) => {
        const call = { input, ctx, end, fail };
        arrival(calls.push(call) - 1).open(call);
      }),
  };
}

const anything = { input: z.any(), output: z.any() };

export const work = (run = (input) => input, options = {}) => code({ ...anything, run, ...options });
export const write = (run, options = {}) => effect({ ...anything, run, ...options });
export const ask = (options = {}) => approval({ input: z.any(), ...options });
export const each = (step, concurrency) => fanOut({ each: step, max: 1000, concurrency });
export const think = (options = {}) =>
  llm({
    input: z.any(),
    output: z.object({ ok: z.boolean() }),
    model: 'claude-haiku-5-5',
    prompt: () => 'A secret prompt',
    ...options,
  });

export const ANSWER = {
  type: 'answer',
  model: 'claude-haiku-5-5',
  content: [{ type: 'text', text: '{"ok":true}' }],
  stop: 'end',
  tokens: { input: 10, output: 5, cacheRead: 0, cacheWrite: 0 },
};

/** One state for each entry, in order: a step, which gets the run's input, or a state's own config. */
export function flow(steps, { name = 'flow', ...options } = {}) {
  const names = Object.keys(steps);
  const actors = Object.fromEntries(Object.entries(steps).filter(([, step]) => typeof step !== 'function'));
  const states = names.map((state, index) => {
    const target = names[index + 1] ?? 'end';
    if (!(state in actors)) return [state, steps[state](target)];
    const onDone = { target, actions: assign({ last: ({ event }) => event.output }) };
    return [state, { invoke: { src: state, input: ({ context }) => context.input, onDone } }];
  });
  const machine = setup({ actors }).createMachine({
    context: ({ input }) => ({ input: input ?? null, last: null }),
    output: ({ context }) => context.last,
    initial: names[0],
    states: { ...Object.fromEntries(states), end: { type: 'final' } },
  });
  return workflow({ name, machine, ...options });
}

export const pause = (duration) => (target) => ({ after: { [duration]: target } });
export const until = (event) => (target) => ({ on: { [event]: target } });
