import type { Backtest, Changed, Undecided } from '../core/backtest.ts';
import type { Engine, RunFilter } from '../core/engine.ts';
import { isKeelsonError } from '../core/errors.ts';
import { omitLarge } from '../core/omit.ts';
import { alters } from '../core/transforms.ts';
import type { Workflow } from '../core/workflow.ts';
import { type Examining, RunExaminer } from './examiner.ts';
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
    // The log holds the input and the events as their schemas made them.
    const schemas = Object.entries({ input: workflow.input, ...workflow.events });
    const skipped = new Map(
      schemas.flatMap(([what, schema]) => (schema && alters(schema) ? [[what, 'schema']] : [])),
    );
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
  const found = await replay(workflow, recording, { examiner: () => new RunExaminer(options, liveResults) });
  return 'run' in found ? undefined : found;
}
