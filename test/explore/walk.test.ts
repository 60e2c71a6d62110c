import { expect, test } from 'vitest';
import { z } from 'zod';
import { explore } from '../../src/explore/explore.ts';
import { walk } from '../../src/explore/walk.ts';
import { final, flow, keep, refund, step } from './fixtures.ts';

const overHttp = (value) => JSON.parse(JSON.stringify(value));

test('a walk offers the choices, and takes the ones it is given', () => {
  const moves = [];
  const take = (label) =>
    moves.push(overHttp(walk(refund(), { moves }).choices.find((each) => each.label === label)));
  take('triaging succeeds (kind: "refund", amount: 1)');
  take('reviewing asks a person');
  const { states, context, taken, choices } = walk(refund(), { moves });
  expect({ states, taken, amount: context.amount }).toEqual({
    states: ['reviewing'],
    taken: ['triaging:done:0'],
    amount: 1,
  });
  expect(choices.map(({ label }) => label)).toEqual([
    'reviewing is approved',
    'reviewing is rejected',
    '3d pass',
  ]);
});

test('every generated path can be walked to its end', () => {
  const paths = overHttp(explore(refund()).paths);
  expect(paths).toHaveLength(7);
  for (const path of paths) {
    expect(walk(refund(), path)).toMatchObject({ end: path.end, moves: path.moves, choices: [] });
  }
});

test('a Date survives the trip through JSON', () => {
  const subject = flow(
    {
      context: {},
      states: { a: { invoke: { src: 's', onDone: { target: 'b', actions: keep('got') } } }, b: final },
    },
    { s: step(z.object({ at: z.date() })) },
  );
  const moves = overHttp(walk(subject).choices.slice(0, 1));
  expect(walk(subject, { moves }).context.got.at).toBeInstanceOf(Date);
});

const triage = { state: 'triaging', step: 'triage' };

test.each([
  [null, /a move is one of the choices/],
  [{ type: 'leap' }, /no move of type "leap"/],
  [{ type: 'time', ms: -1 }, /ms must be/],
  [{ type: 'event' }, /event must be/],
  [{ type: 'error', ...triage }, /code and a message/],
  [{ type: 'auto', ...triage, approves: true }, /takes no move/],
  [{ type: 'approve', ...triage }, /not waiting for a decision/],
  [{ type: 'output', state: 'paying', step: 'pay' }, /no step "pay" is running/],
])('the move %j is refused', (move, message) => {
  expect(() => walk(refund(), { moves: [move] })).toThrow(
    expect.objectContaining({ code: 'invalid_request', message: expect.stringMatching(message) }),
  );
});

test('an input that breaks the schema is refused', () => {
  expect(() => walk(refund(), { input: { id: 1 } })).toThrow(
    expect.objectContaining({ code: 'invalid_input' }),
  );
});

test('an event named like a method of every object is refused like any other', () => {
  const subject = flow(
    { states: { a: { on: { go: 'b' } }, b: final } },
    {},
    { events: { go: z.object({}) } },
  );
  expect(() => walk(subject, { moves: [{ type: 'event', event: { type: 'constructor' } }] })).toThrow(
    expect.objectContaining({ name: 'KeelsonError' }),
  );
});
