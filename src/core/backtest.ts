import { type Data, isRecord } from './data.ts';
import { memoize } from './memoize.ts';

/** Where today's code first does something else with a run. */
export type Changed = {
  readonly state: string;
  /**
   * - `path`: it goes another way.
   * - `input`: an effect gets another input, or a person another request. `before` and `after` hold the fields that differ.
   * - `person`: it needs a person where it did not, or the reverse, or another person.
   * - `outcome`, `output`: it ends otherwise.
   */
  readonly kind: 'path' | 'input' | 'person' | 'outcome' | 'output';
  readonly before: Data;
  readonly after: Data;
};

/** Where a run can be followed no further, and why. */
export type Undecided = { readonly state: string; readonly reason: string };

type OfRun = { readonly id: string; readonly workflow: string };

/** What today's code would have done with stored runs. */
export type Backtest = {
  /** How many runs were tried, and how many of them go as they did. */
  readonly runs: number;
  readonly same: number;
  readonly changed: readonly (OfRun & Changed)[];
  readonly undecided: readonly (OfRun & Undecided)[];
  /** The steps with code that was not run, because their recorded results were used. A change in it is not seen. */
  readonly notRun: readonly { readonly workflow: string; readonly step: string; readonly kind: string }[];
  /** What the live steps cost. */
  readonly usd: number;
};

/** Runs that first differ at the same place, in the same way. */
export type BacktestGroup = {
  readonly verdict: 'changed' | 'undecided';
  readonly workflow: string;
  readonly state: string;
  readonly text: string;
  readonly runs: readonly (Backtest['changed'] | Backtest['undecided'])[number][];
};

/** The changed runs and then the undecided ones, the largest groups first. */
export function groupsOf({ changed, undecided }: Pick<Backtest, 'changed' | 'undecided'>): BacktestGroup[] {
  return [changed, undecided].flatMap((runs) => {
    const groups = new Map<string, BacktestGroup & { runs: BacktestGroup['runs'][number][] }>();
    for (const run of runs) {
      const { workflow, state } = run;
      const [verdict, text] =
        'reason' in run ? (['undecided', run.reason] as const) : (['changed', inWords(run)] as const);
      memoize(groups, JSON.stringify([workflow, state, text]), () => ({
        verdict,
        workflow,
        state,
        text,
        runs: [],
      })).runs.push(run);
    }
    return [...groups.values()].sort((a, b) => b.runs.length - a.runs.length);
  });
}

function inWords({ kind, before, after }: Changed): string {
  if (kind !== 'input' && kind !== 'output' && typeof before === 'string' && typeof after === 'string')
    return `Then: ${before}. Now: ${after}.`;
  const what = kind === 'output' ? "The run's output" : "The step's input";
  return isRecord(after) ? `${what} has another ${Object.keys(after).join(', ')}.` : `${what} is another.`;
}
