import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { layout } from '../../src/diagram/layout.ts';
import { marksOf } from '../../src/diagram/marks.ts';
import { takenFrom } from '../../src/diagram/taken.ts';
import { check, fanOut, workflow } from '../../src/index.ts';
import { drive } from '../support/kernel.ts';

const moved = (taken, states, scope = '', item?) => ({ type: 'transition', scope, item, taken, states });
const step = (what, state, item?) => ({ type: `step.${what}`, state, item, step: 'step' });
const read = (...entries) => takenFrom(entries, { hash: 'only' }, new Map());

test('an empty log has no path', () => {
  expect(read()).toEqual({ transitions: [], visited: [], active: [], failed: [] });
});

test('the path of a fork has nothing that only its source did', () => {
  const source = [moved([], ['pay']), step('failed', 'pay'), moved(['pay:error:0'], ['tell'])];
  expect(read(...source, { type: 'run.forked' }, moved(['tell:done:0'], ['end']))).toEqual({
    transitions: ['tell:done:0'],
    visited: ['tell', 'end'],
    active: ['end'],
    failed: [],
  });
});

test('a failure is marked until the step succeeds', () => {
  const log = [moved([], ['a']), step('failed', 'a'), moved(['a:error:0'], ['b'])];
  expect(read(...log)).toEqual({
    transitions: ['a:error:0'],
    visited: ['a', 'b'],
    active: ['b'],
    failed: ['a'],
  });
  expect(read(...log, moved(['b:always:0'], ['a']), step('finished', 'a')).failed).toEqual([]);
});

test('the items of a fan-out are each somewhere, until they end', () => {
  const log = [
    moved([], ['all', 'allow']),
    moved([], ['x'], 'all/', [1]),
    moved([], ['x'], 'all/', [10]),
    moved(['x:done:0'], ['y'], 'all/', [10]),
    moved([], ['z'], 'allow[1]/'),
  ];
  expect(read(...log)).toMatchObject({
    transitions: ['all/x:done:0'],
    active: ['all', 'allow', 'all/x', 'all/y', 'allow[1]/z'],
  });
  expect(read(...log, step('finished', 'all', [1])).active).toEqual(['all', 'allow', 'all/y', 'allow[1]/z']);
  expect(read(...log, step('stopped', 'all'), step('stopped', 'allow')).active).toEqual(['all', 'allow']);
  expect(read(...log, step('failed', 'all', [1]), step('finished', 'all', [10])).failed).toEqual(['all']);
});

test('the error that ended a run marks its state, until the run is retried', () => {
  const log = [moved([], ['a']), { type: 'run.ended', error: { code: 'budget_exceeded', state: 'a' } }];
  expect(read(...log)).toMatchObject({ active: ['a'], failed: ['a'] });
  expect(read(...log, { type: 'run.retried' }).failed).toEqual([]);
});

test('the log of a real run marks the diagram, in opened children too', async () => {
  const positive = check({ input: z.number(), run: (number) => ({ pass: number > 0 }) });
  const each = createMachine({
    context: ({ input }) => ({ number: input }),
    initial: 'checking',
    states: {
      checking: {
        invoke: { src: positive, input: ({ context }) => context.number, onDone: 'good', onError: 'bad' },
      },
      good: { type: 'final' },
      bad: { type: 'final' },
    },
  });
  const machine = createMachine({
    initial: 'routing',
    states: {
      routing: { always: 'all' },
      all: { invoke: { src: fanOut({ each, max: 2 }), input: [-1, -2], onDone: 'end' } },
      end: { type: 'final' },
    },
  });
  const definition = workflow({ name: 'test', machine });
  const placed = await layout(definition.chart, { open: 'all' });
  const run = drive(definition);
  const having = (mark) => {
    const marks = marksOf(placed, { taken: takenFrom(run.log, definition.chart, new Map()) });
    return [...placed.boxes, ...placed.arrows]
      .filter(({ id }) => marks.get(id).has(mark))
      .flatMap((part) => part.state ?? part.transition ?? []);
  };

  await run.finish();
  expect(having('active')).toEqual(['all', 'all/checking']);
  await run.work();
  expect(having('active')).toEqual(['end']);
  expect(having('visited')).toEqual(['routing', 'all', 'all/checking', 'all/bad', 'end']);
  expect(having('failed')).toEqual(['all/checking']);
  expect(having('taken')).toEqual(['all/checking:error:0', 'routing:always:0', 'all:done:0']);
});
