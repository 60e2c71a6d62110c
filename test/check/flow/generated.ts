import { assign } from 'xstate';
import { z } from 'zod';
import { approval, chart, check, code, effect, fanOut, judge, llm, workflow } from '../../../src/index.ts';
import { random } from '../../support/generated-charts.ts';
import { HAIKU, OPUS } from '../charts.ts';

const FIELDS = ['a', 'b', 'c', 'o'];
const text = z.string();
const Nested = z.object({ x: text, y: text });

/** What each guard says, by its number. A guard with no answer yet says no, and is noted in `asked`. */
export const guards = { answers: new Map(), asked: new Set() };

/**
 * A `chart()` of every kind of step, in nested, parallel and history states, with loops, events, children and
 * fan-outs. Each guard is independent of the data and of the others, as the graph takes guards to be.
 */
export function generatedWorkflow(seed) {
  const { below, chance, pick } = random(seed);
  const some = (list, odds = 0.5) => list.filter(() => chance(odds));
  const isStrict = chance(0.25);
  let count = 0;
  const guard = () => {
    const id = count++;
    return Object.assign(() => (guards.asked.add(id), guards.answers.get(id) ?? false), {
      toString: () => `() => g${id}`,
    });
  };
  const giving = (names) =>
    z.object(Object.fromEntries(names.map((name) => [name, name === 'o' ? Nested : text])));
  const taking = (names, strict = isStrict) => {
    const schemaOf = (name) => (name === 'o' ? pick([Nested, Nested, Nested.pick({ x: true })]) : text);
    return z.object(
      Object.fromEntries(
        names.map((name) => [name, strict && chance(0.3) ? schemaOf(name) : schemaOf(name).optional()]),
      ),
    );
  };
  // A field that a step has cut down must still pass those after it.
  const passing = (names) =>
    z.object(Object.fromEntries(names.map((name) => [name, (name === 'o' ? Nested : text).optional()])));
  const run = () => {};

  function machine(depth, input, output, writable) {
    const actors = {};
    const events = {};
    const given = Object.keys(input.shape);
    const fresh = (fields) => fields.filter((name) => !given.includes(name));

    function actor(fields) {
      const reads = () => taking(some(['i', ...FIELDS], 0.65));
      const model = { why: 'Prose', model: pick([HAIKU, OPUS]) };
      const child = () => {
        const writes = some(fields);
        return machine(depth + 1, passing(some(['i', ...FIELDS])), passing(writes), FIELDS);
      };
      const kinds = [
        ...Array(3).fill(() =>
          llm({ ...model, input: z.object({}), output: giving(some(fresh(fields), 0.7)), prompt: () => '' }),
        ),
        () => code({ input: reads(), output: giving(some(fields.filter((name) => name !== 'o'))), run }),
        () => check({ input: reads(), run }),
        () => check({ input: reads(), run }),
        () => judge({ ...model, input: reads(), criteria: ['Good'] }),
        () => {
          const shown = reads();
          const editable = some(
            Object.keys(shown.shape).filter((name) => fields.includes(name) && name !== 'o'),
            0.4,
          );
          return approval({ input: shown, editable, auto: chance(0.25) ? run : undefined });
        },
        ...Array(3).fill(() => effect({ input: reads(), output: z.void(), idempotent: true, run })),
        ...(depth < 2 ? [child] : []),
        ...(depth === 0 && chance(0.3) ? [() => fanOut({ each: child(), max: 1 })] : []),
      ];
      const made = pick(kinds)();
      const src = `step${count++}`;
      actors[src] = made;
      return made[Symbol.for('keelson.step')]?.traits.fanOut ? { src, input: [{}] } : { src };
    }

    function row(level, fields, exits) {
      const names = Array.from(
        { length: level === 0 && depth === 0 ? 3 + below(3) : 1 + below(2) },
        (_, index) => `s${index}`,
      );
      const states = { end: { type: 'final' } };
      const histories = [];
      for (const [index, name] of names.entries()) {
        const next = names[index + 1] ?? 'end';
        const ahead = () => pick([...names.slice(index + 1), 'end', ...exits]);
        const anywhere = () => pick([...names, 'end', ...exits, ...histories]);
        const onward = () =>
          chance(0.3)
            ? [{ guard: guard(), target: anywhere(), reenter: true }, { target: next }]
            : [{ target: next }];
        const id = `n${count++}`;
        const kind = level < 2 && depth < 2 ? below(9) : 2 + below(7);
        const out = [`#${id}_out`];
        if (kind < 2)
          states[`${name}out`] = {
            id: `${id}_out`,
            ...(chance(0.5)
              ? { always: next }
              : {
                  invoke: {
                    ...actor(fields),
                    onDone: chance(0.6) ? `${name}${kind ? '' : '.back'}` : next,
                    onError: next,
                  },
                }),
          };
        if (kind === 0) {
          const inner = row(level + 1, fields, out);
          inner.states.back = { type: 'history', history: pick(['shallow', 'deep']) };
          states[name] = { ...inner, onDone: onward() };
          if (chance(0.3)) histories.push(`${name}.back`);
        } else if (kind === 1) {
          const left = some(fields);
          const shares = [left, fields.filter((each) => !left.includes(each))];
          const regions = shares.map((share, each) => [
            `r${each}`,
            row(level + 1, share, chance(0.3) ? out : []),
          ]);
          states[name] = { type: 'parallel', states: Object.fromEntries(regions), onDone: onward() };
        } else if (kind === 2 && chance(0.5)) {
          const [constant] = some(
            fields.filter((each) => each !== 'o'),
            0.3,
          );
          states[name] = {
            always: [{ guard: guard(), target: ahead() }, { target: next }],
            entry: constant && assign({ [constant]: 'code' }),
          };
        } else if (kind === 2 && depth === 0) {
          const type = `event${count++}`;
          events[type] = giving(some(fresh(fields).filter((each) => each !== 'o')));
          states[name] = { on: { [type]: next }, after: chance(0.5) ? { 1000: ahead() } : undefined };
        } else {
          states[name] = {
            invoke: {
              ...actor(fields),
              onDone: onward(),
              onError: chance(0.3) ? { target: anywhere(), reenter: true } : undefined,
            },
          };
        }
      }
      return { initial: 's0', states };
    }

    const config = row(0, writable, []);
    // The graph takes every child to be able to fail, so each has a step that nothing catches.
    if (depth > 0) {
      actors.first = code({ input: z.void(), output: z.void(), run });
      Object.assign(config, { initial: 'first' }).states.first = { invoke: { src: 'first', onDone: 's0' } };
    }
    return chart({ input, output, events, actors }).createMachine(config);
  }

  return workflow({
    name: 'generated',
    budget: { steps: 100 },
    machine: machine(0, z.object({ i: text }), taking(some(FIELDS), false), FIELDS),
  });
}
