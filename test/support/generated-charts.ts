import { assign, cancel, createMachine, fromPromise, raise } from 'xstate';

/** A small seeded generator (mulberry32), so that a failure can be named by one number. */
export function random(seed) {
  let state = seed >>> 0;
  const next = () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { next, below, chance: (odds) => next() < odds, pick: (list) => list[below(list.length)] };
}

export const EVENTS = ['A', 'B', 'C'];

/**
 * A statechart with nested, parallel, history and final states, guards, `always`, `after`, raised events and
 * invokes of the actor `work`. Every action appends to `context.trace`, so any difference in order shows.
 */
export function generatedChart(seed) {
  const { below, chance, pick } = random(seed);
  const ids = [];
  const configs = [];
  let delays = 0;

  function state(id, depth, region) {
    const config = { id };
    ids.push(id);
    const kind = depth >= 3 ? 0 : depth === 0 ? 2 + below(2) : below(region ? 3 : 5);
    if (kind === 2 || (kind === 3 && depth < 2)) {
      const parallel = kind === 3;
      const keys = Array.from({ length: 2 + below(2) }, (_, index) => `s${index}`);
      config.states = Object.fromEntries(
        keys.map((key) => [key, state(`${id}_${key}`, depth + 1, parallel)]),
      );
      if (parallel) config.type = 'parallel';
      else {
        config.initial = 's0';
        if (chance(0.4)) config.states.end = { id: `${id}_end`, type: 'final' };
        if (depth > 0 && chance(0.5)) {
          config.states.back = { id: `${id}_back`, type: 'history', history: pick(['shallow', 'deep']) };
        }
        for (const key of ['end', 'back']) if (config.states[key]) ids.push(`${id}_${key}`);
      }
    }
    configs.push(config);
    return config;
  }

  const root = state('m', 0, false);
  const note = (text) =>
    assign(({ context }) => ({ trace: [...context.trace, text], count: context.count + 1 }));
  function transition(label, guarded = chance(0.4)) {
    const modulus = 2 + below(3);
    return {
      ...(chance(0.9) && { target: `#${pick(ids.slice(1))}`, reenter: chance(0.2) }),
      ...(guarded && { guard: ({ context }) => context.count % modulus === 0 }),
      actions: [note(label)],
    };
  }

  for (const config of configs) {
    const { id } = config;
    config.entry = [note(`+${id}`)];
    config.exit = [note(`-${id}`)];
    config.on = Object.fromEntries(
      EVENTS.filter(() => chance(0.45)).map((event) => [
        event,
        [transition(`${id}:${event}`), transition(`${id}:${event}'`)],
      ]),
    );
    const [first] = Object.values(config.on);
    if (first && chance(0.3)) first[0].actions.push(raise({ type: 'R' }));
    // Delays have distinct fractions of a second, so two timers are seldom due together. An id is cancelled before
    // it is used again, because XState can cancel only the last timer of an id, where Keelson cancels them all.
    if (first && chance(0.2))
      first[1].actions.push(
        cancel(id),
        raise({ type: 'R' }, { delay: 1000 * (1 + below(3)) + ++delays * 7, id }),
      );
    if (chance(0.15)) config.exit.push(cancel(id));
    if (chance(0.3)) config.on.R = transition(`${id}:R`);
    if (config === root) continue;
    if (chance(0.25)) config.after = { [1000 * (1 + below(3)) + ++delays * 7]: transition(`${id}:after`) };
    if (config.states) config.onDone = transition(`${id}:final`);
    if (chance(0.15)) {
      // It can hold only a few times, so it cannot spin.
      const guard = ({ context }) =>
        context.count % 3 === 0 && context.trace.filter((each) => each === `${id}:always`).length < 2;
      config.always = { ...transition(`${id}:always`), guard };
    }
    if (chance(0.35)) {
      const keep = assign(({ context, event }) => ({ trace: [...context.trace, `got ${event.output}`] }));
      config.invoke = {
        src: 'work',
        input: ({ context }) => `${id}@${context.count}`,
        onDone: { ...transition(`${id}:done`), actions: keep },
        onError: transition(`${id}:error`, false),
      };
    }
  }
  // Something can always arrive, so that no run is stuck.
  root.on.C ??= { actions: note('m:C') };
  return createMachine(
    { ...root, context: { trace: [], count: 0 }, options: { maxIterations: 100 } },
    { actors: { work: fromPromise(async ({ input }) => input) } },
  );
}
