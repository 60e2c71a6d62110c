import type { AnyActorLogic, InputFrom, OutputFrom } from 'xstate';
import { type Data, isList } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import { asEnded } from '../core/function-step.ts';
import { checkOptions } from '../core/options.ts';
import {
  type Command,
  type Ended,
  failed,
  type Next,
  type Step,
  type UnmergedActor,
  succeeded,
  toActor,
} from '../core/step.ts';
import { asWorkflow } from '../workflow/define.ts';
import { readActor } from '../workflow/read-actor.ts';
import { badOption, countOption, limitTraits, type StepOptions } from './options.ts';

/** What `fanOut` takes. */
export type FanOutOptions<Each extends AnyActorLogic> = Pick<
  StepOptions<never>,
  'why' | 'timeout' | 'maxVisits'
> & {
  /** The step or workflow to run on each item. */
  readonly each: Each;
  /** A longer list fails with `too_many_items`, before any item runs. */
  readonly max: number;
  /** How many items run at once. Default 8. */
  readonly concurrency?: number;
  /** How many items may fail before the whole does, with `items_failed`. Default 0. */
  readonly tolerate?: number;
};

/** Both lists are in the order of the items. */
export type FanOutResult<Item, Output> = {
  readonly results: { readonly index: number; readonly item: Item; readonly output: Output }[];
  readonly failures: { readonly index: number; readonly item: Item; readonly error: Failure }[];
};

/** `rows` holds the ended items in pages, so that recording one copies a page and not the whole list. */
type State = {
  readonly started: number;
  readonly ended: number;
  readonly failed: number;
  readonly rows: readonly (readonly (readonly [index: number, ended: Ended])[])[];
};

const PAGE = 64;

/**
 * Runs a step or a workflow on each item of an array. Each item is committed by itself.
 *
 * @example
 * ```ts
 * import { fanOut, llm } from 'keelson';
 * import { z } from 'zod';
 *
 * const summarize = llm({
 *   model: 'claude-haiku-5-5',
 *   input: z.object({ text: z.string() }),
 *   output: z.object({ summary: z.string() }),
 *   prompt: ({ text }) => `Summarize this ticket in one sentence:\n${text}`,
 * });
 *
 * const summarizeAll = fanOut({ each: summarize, max: 100, concurrency: 5, tolerate: 3 });
 * ```
 */
export function fanOut<Each extends AnyActorLogic>(
  options: FanOutOptions<Each>,
): UnmergedActor<readonly InputFrom<Each>[], FanOutResult<InputFrom<Each>, OutputFrom<Each>>> {
  if ('retries' in options)
    throw badOption('fanOut', 'put retries on the step in `each`, so that items that succeeded stay done.');
  checkOptions('fanOut()', options, {
    each: true,
    max: true,
    concurrency: true,
    tolerate: true,
    why: true,
    timeout: true,
    maxVisits: true,
  });
  const each = readActor(options.each, 'fanOut(): each', asWorkflow);
  const max = countOption('fanOut', 'max', options.max, 1);
  const concurrency = countOption('fanOut', 'concurrency', options.concurrency ?? 8, 1);
  const tolerate = countOption('fanOut', 'tolerate', options.tolerate ?? 0, 0);

  const proceed = (state: State, items: readonly Data[]): Next<State> => {
    if (state.ended === items.length) return succeeded(gather(state, items));
    const started = Math.min(items.length, state.ended + concurrency);
    const start: Record<string, Command> = {};
    for (let index = state.started; index < started; index++) start[index] = { type: 'item', index };
    return { type: 'continue', state: { ...state, started }, start };
  };

  const step: Step<State> = {
    traits: {
      ...limitTraits('fanOut', options),
      errors: ['too_many_items', 'items_failed'],
      fanOut: { each, max, concurrency, tolerate },
    },
    functions: {},
    begin({ input, stepsLeft }) {
      if (!isList(input)) return failed('invalid_input', 'The input of a fan-out must be an array.');
      const count = input.length;
      if (count > max)
        return failed('too_many_items', `${count} items are more than the max of ${max}.`, { count, max });
      if (count > stepsLeft) {
        return failed(
          'budget_exceeded',
          `${count} items cannot fit in the ${stepsLeft} steps left of budget.steps.`,
        );
      }
      return proceed({ started: 0, ended: 0, failed: 0, rows: [] }, input);
    },
    resume(state, slot, result, { input }) {
      const ended = asEnded(result);
      const index = Number(slot);
      const failures = state.failed + (ended.type === 'failure' ? 1 : 0);
      if (ended.type === 'failure' && failures > tolerate) {
        const others = tolerate ? `, one more than the ${tolerate} tolerated` : '';
        return failed('items_failed', `Item ${index} failed${others}: ${ended.failure.message}`, {
          index,
          error: ended.failure,
        });
      }
      const page = Math.floor(state.ended / PAGE);
      const rows = state.rows.toSpliced(page, 1, [...(state.rows[page] ?? []), [index, ended]]);
      return proceed(
        { ...state, ended: state.ended + 1, failed: failures, rows },
        isList(input) ? input : [],
      );
    },
  };
  return toActor(step);
}

function gather(state: State, items: readonly Data[]): FanOutResult<Data, Data> {
  const gathered: FanOutResult<Data, Data> = { results: [], failures: [] };
  const inOrder = items.map((): Ended | undefined => undefined);
  for (const page of state.rows) for (const row of page) inOrder[row[0]] = row[1];
  inOrder.forEach((ended, index) => {
    if (ended?.type === 'value') gathered.results.push({ index, item: items[index], output: ended.value });
    else if (ended) gathered.failures.push({ index, item: items[index], error: ended.failure });
  });
  return gathered;
}
