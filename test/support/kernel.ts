import { z } from 'zod';
import { toFailed } from '../../src/core/step-error.ts';
import { diff, patch } from '../../src/patch/index.ts';
import { failed, toActor } from '../../src/core/step.ts';
import { milliseconds } from '../../src/core/duration.ts';
import { toWorkflow } from '../../src/workflow/define.ts';
import { advance } from '../../src/kernel/advance.ts';
import { stepOf } from '../../src/kernel/lookup.ts';
import { wakeAt } from '../../src/kernel/time.ts';
import { idempotencyKey, isWork, view } from '../../src/kernel/view.ts';
import { code } from '../../src/steps/code.ts';

export const START = Date.UTC(2030, 0, 1);
export const PRICES = { big: { input: 1, output: 100 }, other: { input: 1, output: 100 } };

/** Drives one run by hand. The state goes through the storage format after every input, as after a restart. */
export function drive(definition, input?, options = {}) {
  let workflow = toWorkflow(definition);
  let state;
  let now = START;
  const log = [];
  const stopped = [];
  const actions = [];

  function apply(next, env = {}) {
    const before = state && diff(undefined, state);
    const change = advance(workflow, state, next, { now, prices: PRICES, ...env });
    if (state && diff(undefined, state) !== before) throw new Error('advance changed its argument');
    if ('refused' in change) throw change.refused;
    state = patch(undefined, diff(undefined, change.run));
    log.push(...change.log);
    stopped.push(...change.stop);
    actions.push(...change.actions);
    return change;
  }

  const tasks = (step?) =>
    Object.values(state.tasks).filter(
      (task) => isWork(task) && (!step || state.invocations[task.owner].step === step),
    );

  async function resultOf(task) {
    if (task.command.type === 'model') {
      const tokens = { input: 100, output: 100, cacheRead: 0, cacheWrite: 0 };
      return { type: 'answer', model: task.command.request.model, content: [], stop: 'end', tokens };
    }
    const invocation = state.invocations[task.owner];
    const { signal } = new AbortController();
    const ctx = {
      deps: {},
      signal,
      now: new Date(now),
      runId: state.id,
      idempotencyKey: idempotencyKey(state, invocation),
    };
    try {
      return await stepOf(workflow, invocation).functions[task.command.name](
        invocation.input,
        task.command.args,
        ctx,
      );
    } catch (error) {
      return toFailed(error);
    }
  }

  const handle = {
    log,
    stopped,
    actions,
    apply,
    tasks,
    get state() {
      return state;
    },
    get run() {
      return view(state);
    },
    entries: (type) => log.filter((entry) => entry.type === type),
    /** Carries out one task: the given one, or the oldest of the named step. */
    async finish(which?) {
      const task = typeof which === 'object' ? which : tasks(which)[0];
      return apply({ type: 'result', task: task.id, result: await resultOf(task) });
    },
    /** Carries out tasks, oldest first, until there are none. */
    async work() {
      while (tasks().length > 0) await handle.finish();
      return handle.run;
    },
    /** Lets time pass with a worker up: each alarm fires when it is due. */
    pass(duration) {
      const end = now + milliseconds(duration, 'duration');
      for (let at = wakeAt(state); at !== null && at <= end; at = wakeAt(state)) {
        now = Math.max(now, at);
        apply({ type: 'tick' });
      }
      now = end;
    },
    /** Lets time pass with no worker up. */
    sleep(duration) {
      now += milliseconds(duration, 'duration');
    },
    send: (event, key?) =>
      apply({ type: 'event', event: typeof event === 'string' ? { type: event } : event, key }),
    ask: () =>
      Object.values(state.tasks).find((task) => task.command.type === 'ask' && task.status === 'active'),
    approve: (extra = {}) =>
      apply({ type: 'decision', task: handle.ask().id, decision: 'approve', by: 'finance', ...extra }),
    reject: () => apply({ type: 'decision', task: handle.ask().id, decision: 'reject', by: 'finance' }),
    crash: () => apply({ type: 'interrupted', tasks: tasks().map(({ id }) => id), crashed: true }),
    /** Changes the stored state, as another version of Keelson would have. */
    replace(change) {
      state = change(state);
    },
    deploy(next) {
      workflow = toWorkflow(next);
    },
  };
  apply({ type: 'start', id: 'run', input, ...options });
  return handle;
}

/** A code step that takes and gives anything. */
export const anyStep = (run = (input) => input, options = {}) =>
  code({ input: z.any(), output: z.any(), run, ...options });

export const throwing = (options = {}) =>
  anyStep(() => {
    throw new Error('boom');
  }, options);

/** The least that the kernel takes for a model step: one call, whose worst case is about $0.10. */
export function modelStep(name = 'big', { gate, ...model } = {}) {
  const request = {
    model: name,
    maxTokens: 1000,
    messages: [{ role: 'user', content: [{ type: 'text', text: 'Hi' }] }],
  };
  const about = {
    name,
    maxCalls: 1,
    maxTokens: 1000,
    loops: false,
    plans: false,
    until: false,
    offline: false,
  };
  return toActor({
    traits: {
      kind: 'llm',
      retries: 0,
      errors: [],
      gate,
      model: { ...about, prompt: '', tools: [], ...model },
    },
    functions: {},
    begin: () => ({ type: 'continue', state: undefined, start: { call: { type: 'model', request } } }),
    resume: (_state, _slot, result) =>
      result.type === 'answer'
        ? { type: 'value', value: 'answer' }
        : failed('model_unavailable', result.message),
  });
}

/** States that run the named actors one after another, on the context, and then end in `done`. */
export function chain(names, extra = {}) {
  const states = names.map((name, index) => [
    name,
    {
      invoke: {
        src: name,
        input: ({ context }) => context,
        onDone: names[index + 1] ?? 'done',
        ...extra[name],
      },
    },
  ]);
  return { initial: names[0], states: { ...Object.fromEntries(states), done: { type: 'final' } } };
}
