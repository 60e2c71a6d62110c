import { describe, expect, test } from 'vitest';
import { assign, fromPromise, setup } from 'xstate';
import { explore } from '../../src/explore/explore.ts';
import { runPaths } from '../../src/testing/run-paths.ts';

/* Plain XState machines, whose input, outputs and events the explorer can only guess. */

const done = { type: 'final' };
const either = (guard) => [{ guard, target: 'yes' }, 'no'];
const machine = (first, root = {}, states = {}) =>
  setup({ actors: { work: fromPromise(async () => ({})) } }).createMachine({
    id: 'plain',
    initial: 'first',
    states: { first, ...states, yes: done, no: done },
    ...root,
  });
const onInput = (guard, context?) => machine({ always: either(guard) }, { context });
const onOutput = (guard, context?) =>
  machine({ invoke: { src: 'work', onDone: either(guard) } }, { context });
const onError = (guard) => machine({ invoke: { src: 'work', onDone: 'yes', onError: either(guard) } });
const onEvent = (guard) => machine({ on: { go: either(guard) } });
const onKept = (assignment, guard) =>
  machine(
    { invoke: { src: 'work', onDone: { target: 'routing', actions: assign(assignment) } } },
    {},
    { routing: { always: either(guard) } },
  );
const isAdult = ({ context }) => context.guest.age >= 18;

describe('has no finding', () => {
  const inEntry = machine({ entry: assign({ name: ({ event }) => event.input.name.trim() }), always: 'yes' });

  test.each(
    Object.entries({
      "the init event's input in an entry action": inEntry,
      'in an invoke': machine({
        invoke: { src: 'work', input: ({ event }) => event.input.guest.name, onDone: 'yes' },
      }),
      'in a guard': onInput(({ event }) => event.input.age >= 18),
      'in a parameter': onInput(({ event: { input } }) => input.age >= 18),
      'an input that is the context': onInput(isAdult, ({ input }) => input),
      'that is spread': onInput(isAdult, ({ input }) => ({ ...input })),
      'that is destructured': onInput(isAdult, ({ input: { guest } }) => ({ guest })),
      'that is renamed': onInput(isAdult, ({ input }) => ({ guest: input.person })),
      'an output that is kept whole': onKept({ guest: ({ event }) => event.output }, isAdult),
      'that is merged': onKept(({ event }) => event.output, isAdult),
      'that may be null': onOutput(({ event }) => event.output === null),
      'that may lack a field': onOutput(({ event }) => event.output.seat !== undefined),
      'that is compared with the context': onOutput(
        ({ context, event }) => event.output.seats > context.most,
        { most: 40 },
      ),
      "a list's items": onOutput(({ event }) => event.output.seats.some((seat) => seat.price > 100)),
      'its first item': onOutput(({ event }) => event.output[0].row === 'A'),
      'a destructured payload': onEvent(({ event: { seats } }) => seats > 10),
      "a failure's message": onError(({ event }) => event.error.message === 'Sold out'),
    }),
  )('%s', (_, given) => {
    expect(explore(given)).toMatchObject({ findings: [], transitions: { missed: [] } });
  });

  test('a counter beside a merged output', () => {
    const again = { guard: ({ context }) => context.tries < 3, target: 'first' };
    const actions = [
      assign(({ event }) => event.output),
      assign({ tries: ({ context }) => context.tries + 1 }),
    ];
    const first = { invoke: { src: 'work', onDone: { target: 'routing', actions } } };
    const { findings, paths } = explore(
      machine(first, { context: { tries: 0 } }, { routing: { always: [again, 'no'] } }),
    );
    expect(findings).toEqual([]);
    expect(paths.find(({ end }) => end.state === 'no').moves).toHaveLength(3);
  });

  test('and the engine takes the same paths', async () => {
    for (const given of [inEntry, onError(({ event }) => event.error.message === 'Sold out')]) {
      const { results } = await runPaths(given);
      expect(results).not.toEqual([]);
      expect(results.filter(({ failure }) => failure)).toEqual([]);
    }
  });
});

test("a fault stays an error where `input` is only another event's field", () => {
  const given = machine({
    entry: assign({ name: ({ context }) => context.guest.name }),
    on: { go: either(({ event }) => event.input === 'a') },
  });
  expect(explore(given).findings).toMatchObject([{ rule: 'chart-throws', severity: 'error' }]);
});

const isGold = (guest) => guest.level === 'gold';

test.each([
  ['output', onOutput(({ event }) => isGold(event.output)), /output of "work" has no schema.*code\(\) step/],
  ['event', onEvent(({ event }) => isGold(event)), /event "go" has no schema/],
  [
    'input',
    onInput(
      ({ context }) => isGold(context),
      ({ input }) => input,
    ),
    /has no schema and was guessed/,
  ],
  ['failure', onError(({ event }) => isGold(event.error.details ?? {})), /a real failure may/],
  [
    'thrown error',
    onError(({ event }) => event.error.status === 503),
    /onError gets \{ code, message, details \}/,
  ],
])('a branch that no guessed %s takes is not called dead', (_, given, reason) => {
  const { findings } = explore(given);
  expect(findings).toMatchObject([{ rule: 'uncovered-transition', message: expect.stringMatching(reason) }]);
  expect(findings[0].message).not.toContain('dead');
});
