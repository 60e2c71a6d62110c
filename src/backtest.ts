import type { Config } from './config.ts';
import type { Backtest } from './core/backtest.ts';
import { obstacleTo } from './core/chart-states.ts';
import { chartStep, itemStep } from './core/chart.ts';
import { roundUsd } from './core/cost.ts';
import type { Engine, RunFilter } from './core/engine.ts';
import { KeelsonError } from './core/errors.ts';
import { OUTAGES } from './core/failure.ts';
import { invokesIn } from './core/invokes.ts';
import { checkOptions, type OptionNames } from './core/options.ts';
import type { Deps, Ended, Next, Step, Succeeded } from './core/step.ts';
import type { Store } from './core/store.ts';
import { suggest } from './core/suggest.ts';
import type { Workflow } from './core/workflow.ts';
import { createLocalEngine } from './create-engine.ts';
import { type Backtesting, backtestRuns } from './history/backtest.ts';
import type { Whose } from './history/examiner.ts';
import { invocationsIn } from './history/invocations.ts';
import { stepWorkflow } from './history/one-step.ts';
import { intercepting } from './history/replay/ambient.ts';
import { PRICES } from './model/prices.ts';
import { runOnce, type StepConfig } from './run-once.ts';
import { existingOnly } from './store/lifetime.ts';
import { toWorkflow } from './workflow/define.ts';

/** What `backtest` takes. */
export type BacktestOptions = StepConfig &
  Pick<Config, 'encryption'> & {
    /** Today's code. */
    readonly workflows: readonly Workflow[];
    /** Where the runs are: a store, which is opened for reading alone and then closed, or an open engine. */
    readonly from: Store | Engine;
    /** Which runs. Here `limit` is the most for each workflow, newest first, and there is none by default. */
    readonly filter?: RunFilter;
    /** The steps that run again, by name. Never an effect, an approval or an agent that writes. */
    readonly live?: readonly string[];
    /** The most that all live steps together may cost. Default $5. */
    readonly budget?: { readonly usd: number };
    /** Called with how many runs are done. */
    readonly onRun?: (runs: number) => void;
    readonly signal?: AbortSignal;
  };

const OPTIONS = {
  workflows: true,
  from: true,
  filter: true,
  live: true,
  budget: true,
  onRun: true,
  signal: true,
  deps: true,
  model: true,
  providers: true,
  prices: true,
  encryption: true,
} satisfies OptionNames<BacktestOptions>;

/**
 * Takes stored runs through today's code, with their recorded results, and says where each first differs.
 * It writes nothing, and runs no effect.
 *
 * @example
 * ```ts
 * import { sqlite, type Workflow } from 'keelson';
 * import { backtest } from 'keelson/testing';
 *
 * declare const refund: Workflow;
 *
 * const { changed } = await backtest({ workflows: [refund], from: sqlite('runs.db'), filter: { limit: 500 } });
 * for (const { id, state, before, after } of changed) console.log(id, state, before, after);
 * ```
 */
export async function backtest(options: BacktestOptions): Promise<Backtest> {
  checkOptions('backtest()', options, OPTIONS, 'invalid_request');
  const { from, filter = {}, live = [], budget = { usd: 5 }, encryption, onRun, signal } = options;
  const all = options.workflows.map((each) => toWorkflow(each));
  const workflows = all.filter(({ name }) => name === (filter.workflow ?? name));
  if (filter.workflow !== undefined && workflows.length === 0) {
    const hint = suggest(
      filter.workflow,
      all.map(({ name }) => name),
    );
    throw new KeelsonError('workflow_not_found', `There is no workflow "${filter.workflow}". ${hint}`);
  }
  if (!(budget.usd >= 0))
    throw new KeelsonError('invalid_request', 'backtest(): budget is dollars, such as { usd: 5 }.');
  for (const name of live) checkLive(workflows, name);

  let usd = 0;
  const runLive: Backtesting['runLive'] = async (workflow, step, input, whose, offline) => {
    const left = Math.min(roundUsd(budget.usd - usd), workflow.limits.usd ?? Infinity);
    const watched = watching(step, whose);
    const alone = stepWorkflow({ ...workflow, limits: { ...workflow.limits, usd: left } }, watched.step, {
      parsed: true,
    });
    const { run, log } = await runOnce(alone, input, {
      ...options,
      offline,
      tenant: whose.tenant,
      by: whose.startedBy,
    });
    const [invocation] = invocationsIn(log);
    usd = roundUsd(usd + run.usage.usd);
    const each = (invocation?.entries ?? []).flatMap((entry): Ended[] => {
      if (entry.type === 'step.finished')
        return [{ type: 'value', value: entry.output, read: watched.read() }];
      const ends = entry.type === 'step.failed' || entry.type === 'step.fallback';
      return ends ? [{ type: 'failure', failure: entry.error, advice: { retry: false } }] : [];
    });
    if (run.error?.code === 'budget_exceeded')
      return 'Its live step did not fit in the budget. Raise --budget.';
    // An outage today says nothing about the code.
    const outage = each.find((ended) => ended.type === 'failure' && OUTAGES.includes(ended.failure.code));
    if (outage?.type === 'failure')
      return `Its live step failed with ${outage.failure.code}: ${outage.failure.message}`;
    return { each, models: invocation?.models ?? [] };
  };

  const engine =
    'commit' in from
      ? await createLocalEngine({ workflows: [], worker: 'none', store: existingOnly(from), encryption })
      : from;
  try {
    const prices = { ...PRICES, ...options.prices };
    // The types let `deps` be omitted only when no step needs any.
    const deps = options.deps ?? ({} as Deps);
    const how = {
      workflows,
      filter,
      deps,
      prices,
      live: new Set(live),
      runLive,
      onRun,
      signal,
    };
    const report = await intercepting(() => backtestRuns(engine, how));
    return { ...report, usd };
  } finally {
    if (engine !== from) await engine.close();
  }
}

function checkLive(workflows: readonly Workflow[], name: string): void {
  const invokes = workflows.flatMap((workflow) => invokesIn(workflow));
  const named = invokes.filter((invoke) => invoke.name === name).map(({ step }) => itemStep(step));
  const refuse = (why: string): KeelsonError =>
    new KeelsonError('invalid_request', `"${name}" cannot be live: ${why}`);
  if (named.length === 0)
    throw refuse(
      `there is no such step. ${suggest(name, [...new Set(invokes.map((invoke) => invoke.name))])}`,
    );
  const leaves = named.filter(({ traits }) => !traits.child);
  if (leaves.length === 0) throw refuse('it is a workflow. Name a step inside it.');
  const obstacle = leaves.map((step) => obstacleTo(chartStep(step, name))).find(Boolean);
  if (obstacle) throw refuse(`${obstacle}.`);
}

/** The step as part of the recorded run, with no patience for an outage. A gate reports what it reads, as it would where a model wrote its input. */
function watching(step: Step, whose: Whose): { readonly step: Step; read(): Succeeded['read'] } {
  let read: Succeeded['read'];
  const noting = <State>(next: Next<State>): Next<State> => {
    if (next.type === 'value') read = next.read;
    return next;
  };
  const wrap = (inner: Step): Step => ({
    traits: {
      ...inner.traits,
      model: inner.traits.model && { ...inner.traits.model, patience: 0 },
      fallback: inner.traits.fallback && wrap(inner.traits.fallback),
    },
    functions: Object.fromEntries(
      Object.entries(inner.functions).map(([name, run]) => [
        name,
        (...[input, args, ctx]: Parameters<typeof run>) => run(input, args, { ...ctx, ...whose }),
      ]),
    ),
    begin: (env) => inner.begin({ ...env, tainted: true }),
    resume: (state, slot, result, env) => noting(inner.resume(state, slot, result, env)),
  });
  return { step: wrap(step), read: () => read };
}
