import { approval, chart, code, workflow } from 'keelson';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { explore } from '../../src/explore/explore.ts';
import { readClues } from '../../src/explore/samples/clues.ts';

const Kind = z.enum(['x', 'y', 'z']);
const giving = (name) => code({ input: z.object({}), output: z.object({ [name]: Kind }), run: () => {} });
const at = (src, onDone) => ({ invoke: { src, onDone } });

/** Two steps give `a` and `b`, and `last` follows them. */
const after = (last) =>
  workflow({
    name: 'm',
    machine: chart({
      input: z.void(),
      actors: { a: giving('a'), b: giving('b'), ask: approval({ input: z.object({ a: Kind, b: Kind }) }) },
    }).createMachine({
      initial: 'a',
      states: {
        a: at('a', [{ guard: ({ event }) => event.output.a === 'x', target: 'done' }, 'b']),
        b: at('b', 'last'),
        last,
        done: { type: 'final' },
      },
    }),
  });

test("a field that guards read only in a step's result is not combined with later ones", () => {
  const clues = readClues(after({ always: 'done' }));
  expect([clues.about('a')?.strings, clues.aboutContext('a')]).toEqual([['x'], undefined]);
});

test.each([
  [
    'the context',
    { always: { guard: ({ context }) => context.a !== 'z' || context.b !== 'y', target: 'done' } },
  ],
  [
    "an approval's value",
    at('ask', {
      guard: ({ event }) => event.output.value.a !== 'z' || event.output.value.b !== 'y',
      target: 'done',
    }),
  ],
])('one that a guard reads in %s is, so the one pair that gets stuck is found', (_, last) => {
  expect(explore(after(last)).findings).toMatchObject([{ rule: 'dead-end', state: 'last' }]);
});
