import { compileFunction } from 'node:vm';
import * as keelson from 'keelson';
import * as xstate from 'xstate';
import { z } from 'zod';
import { failed } from '../../../src/core/step.ts';
import { advance } from '../../../src/kernel/advance.ts';
import { stepOf } from '../../../src/kernel/lookup.ts';
import { wakeAt } from '../../../src/kernel/time.ts';
import { isOpenAsk, isWork, view } from '../../../src/kernel/view.ts';
import { diff, patch } from '../../../src/patch/index.ts';
import { random } from '../../support/generated-charts.ts';
import { PRICES, START } from '../../support/kernel.ts';
import { ITEM, NAMES, NARROW_SCHEMAS, SCHEMAS, TYPES } from './expressions.ts';

const TOKENS = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };

const objectOf = (types) => (names) =>
  z.object(Object.fromEntries(names.map((name) => [name, types[TYPES[name]]])));
const schema = objectOf(SCHEMAS);
const narrowSchema = objectOf(NARROW_SCHEMAS);

/** With `few` values to pick from, a model's often equal trusted ones. */
function recordOf(names, dice, few) {
  const { below, chance, pick } = dice;
  const many = (make) => Array.from({ length: pick([0, 1, 2, 2, 2, 3]) }, make);
  const values = {
    number: () => below(few ? 3 : 900),
    string: () => (few ? pick(['aa', 'bb', '']) : `${pick(['aa', 'Bb'])}${below(900)}`),
    boolean: () => chance(0.5),
    item: () => recordOf(ITEM, dice, few),
    items: () => many(values.item),
    numbers: () => many(values.number),
    date: () => new Date(values.number()),
    table: () => Object.fromEntries(many(() => [values.string(), values.item()])),
  };
  return Object.fromEntries(names.map((name) => [name, values[TYPES[name]]()]));
}

/**
 * Builds the workflow, and gives a function that runs it once. `rewrite(answer, call)` may change what a model
 * answers. The result's `events` are what the steps, the judges' models and the people noted themselves, in order.
 * `tamper` may change the `{ state, input }` that the kernel is given.
 */
export function player(source, seed, tamper = (given) => given) {
  const few = seed % 2 === 0;
  const TRUSTED = recordOf(NAMES, random(seed), few);
  let events;
  const names = {
    ...keelson,
    ...xstate,
    z,
    schema,
    narrowSchema,
    TRUSTED,
    passes: (read) => (events.push({ type: 'seen', view: JSON.stringify(read) }), { pass: true }),
    leaves: (state, value) => void events.push({ type: 'left', state, value }),
    opaque: (given, result) => (events.push({ type: 'opaque', given, result }), result),
  };
  const flow = compileFunction(`return ${source}`, Object.keys(names))(...Object.values(names));

  return async (rewrite?) => {
    events = [];
    const answers = [];
    const route = [];
    const logged = new Set();
    const asked = new Map();
    /** The invocations that have had their one crash or error. */
    const troubled = new Set();
    const dice = random(seed + 1);
    let state;
    let now = START;

    function apply(input) {
      const given = state ? tamper({ state, input }) : { input };
      const change = advance(flow, given.state, given.input, { now, prices: PRICES });
      if ('refused' in change) throw change.refused;
      // Only the run that is judged goes through the storage format, which is slow. `drive` does so every time.
      state = rewrite ? change.run : patch(undefined, diff(undefined, change.run));
      for (const { type, state: at, item, taken } of change.log) route.push(type, at, item, taken);
      for (const { type, kind } of change.log) logged.add(kind ? `${type} ${kind}` : type);
      for (const { type, input: had } of change.log)
        if (type === 'evidence') events.push({ type: 'had', had });
      for (const request of change.opened) asked.set(request.id, request);
    }

    function answer({ model, system, messages }) {
      const prompt = messages[0].content[0].text;
      let value = { verdicts: [{ reason: 'Fine.', pass: true }] };
      if (system?.includes('Criteria:')) events.push({ type: 'seen', view: prompt, model });
      else {
        value = recordOf(prompt.split(' '), dice, few);
        value = rewrite?.(value, answers.length) ?? value;
        answers.push({ model, value });
      }
      const content = [{ type: 'text', text: JSON.stringify(value) }];
      return { type: 'answer', model, content, stop: 'end', tokens: TOKENS };
    }

    function decision({ input, editable }) {
      if (dice.chance(0.08)) return { decision: 'reject' };
      events.push({ type: 'seen', view: JSON.stringify(input) });
      return { decision: 'approve', value: recordOf(editable, dice, few) };
    }

    async function inputFor({ id: task, owner, command }) {
      if (command.type === 'ask')
        return { type: 'decision', task, by: 'ann', ...decision(asked.get(`run.${task}`)) };
      if (!troubled.has(owner) && dice.chance(0.1)) {
        troubled.add(owner);
        if (dice.chance(0.5)) return { type: 'interrupted', tasks: [task], crashed: true };
        const busy = { type: 'unavailable', message: 'Busy.', tokens: TOKENS };
        return {
          type: 'result',
          task,
          result: command.type === 'model' ? busy : failed('step_failed', 'Busy.'),
        };
      }
      if (command.type === 'model') return { type: 'result', task, result: answer(command.request) };
      const invocation = state.invocations[owner];
      const run = stepOf(flow, invocation).functions[command.name];
      const result = await run(invocation.input, command.args, {}).catch(({ message }) =>
        failed('step_failed', message),
      );
      return { type: 'result', task, result };
    }

    apply({ type: 'start', id: 'run', input: TRUSTED });
    while (!state.ended) {
      const tasks = Object.values(state.tasks).filter((task) => isWork(task) || isOpenAsk(task));
      // An effect has started once its task exists, so it notes its input before another gate can pass.
      const task = tasks.find((each) => each.effect) ?? dice.pick(tasks);
      if (task) apply(await inputFor(task));
      if (!task || dice.chance(0.5)) {
        now = task ? now + 1 : wakeAt(state);
        apply({ type: 'tick' });
      }
    }
    const run = view(state);
    events.push({ type: 'left', state: null, value: run.output ?? {} });
    return { run, events, answers, logged, route: route.join() };
  };
}
