import type { Backtest, Changed, Undecided } from '../core/backtest.ts';
import type { Engine, RunFilter } from '../core/engine.ts';
import { isKeelsonError } from '../core/errors.ts';
import { omitLarge } from '../core/omit.ts';
import type { Workflow } from '../core/workflow.ts';
import { type Examining, RunExaminer } from './examiner.ts';
import { CLOCK_ERROR, Past } from './replay/past.ts';
import { type Recording, Recordings } from './replay/recording.ts';
import { replay, type Results } from './replay/replay.ts';
import { storedRuns } from './runs.ts';

export type Backtesting = Pick<Examining, 'deps' | 'prices' | 'live'> & {
  readonly workflows: readonly Workflow[];
  /** `limit` is for each workflow. */
  readonly filter: RunFilter;
  runLive(workflow: Workflow, ...given: Parameters<Examining['runLive']>): ReturnType<Examining['runLive']>;
  readonly onRun?: (runs: number) => void;
  readonly signal?: AbortSignal;
};

/** Takes stored runs through today's code, one at a time, and keeps only what it finds. */
export async function backtestRuns(
  source: Pick<Engine, 'runs' | 'get' | 'log' | 'chart'>,
  options: Backtesting,
): Promise<Omit<Backtest, 'usd'>> {
  const { workflows, filter, deps, prices, live, onRun, signal } = options;
  const recordings = new Recordings(source, workflows);
  const changed: Backtest['changed'][number][] = [];
  const undecided: Backtest['undecided'][number][] = [];
  const notRun: Backtest['notRun'][number][] = [];
  let runs = 0;
  for (const workflow of workflows) {
    const { name } = workflow;
    const skipped = new Map<string, string>();
    const examining: Examining = {
      deps,
      prices,
      live,
      runLive: (...given) => options.runLive(workflow, ...given),
      skipped: ({ step }, kind) => skipped.set(step, kind),
    };
    for await (const run of storedRuns(source, { ...filter, workflow: name })) {
      signal?.throwIfAborted();
      const found = await recordings
        .read(run)
        .then((recording) => examine(workflow, recording, examining), unreadable);
      if (found === 'gone') continue;
      if (found && 'reason' in found) undecided.push({ id: run.id, workflow: name, ...found });
      else if (found)
        changed.push({
          id: run.id,
          workflow: name,
          ...found,
          before: omitLarge(found.before),
          after: omitLarge(found.after),
        });
      runs++;
      onRun?.(runs);
    }
    for (const [step, kind] of skipped) notRun.push({ workflow: name, step, kind });
  }
  return { runs, same: runs - changed.length - undecided.length, changed, undecided, notRun };
}

/** A run may be pruned between its listing and its reading. */
function unreadable(error: unknown): 'gone' | Undecided {
  if (isKeelsonError(error) && error.code === 'run_not_found') return 'gone';
  if (isKeelsonError(error) && error.code === 'run_corrupt')
    return { state: '', reason: 'It is damaged, and cannot be read.' };
  throw error;
}

/** Undefined if the run goes as it did. */
async function examine(
  workflow: Workflow,
  recording: Recording,
  options: Examining,
): Promise<Changed | Undecided | undefined> {
  const liveResults = new Map<number, Results>();
  const once = async (past: Past): Promise<Changed | Undecided | undefined> => {
    const found = await replay(workflow, recording, {
      examiner: new RunExaminer(options, liveResults),
      past,
    });
    const state = 'run' in found ? '' : found.state;
    if (past.drewRandom) return { state, reason: 'Its code draws a random number.' };
    return 'run' in found ? undefined : found;
  };
  const first = await once(new Past());
  if (!first || 'reason' in first) return first;
  // A difference that comes from the code shows again, and one from chance or the exact time does not.
  const later = new Past(CLOCK_ERROR);
  if (later.isSame(first, await once(later))) return first;
  return { state: first.state, reason: 'Its code draws a random value, or depends on the exact time.' };
}
