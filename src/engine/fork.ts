import { stepsIn } from '../core/chart.ts';
import type { ForkOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { planFork, refuseAppliedEffects } from '../history/fork.ts';
import { Recordings, type RunSource } from '../history/replay/recording.ts';
import { familyQuota } from '../kernel/family.ts';
import type { Input } from '../kernel/input.ts';
import type { RunState } from '../kernel/state.ts';

export type ForkHost = RunSource & {
  /** The run that has used a quota, if any. Without it the engine has no quotas. */
  readonly usedBy: ((quota: string) => Promise<string | undefined>) | undefined;
  /** Gives the source the input `forked`. */
  mark(runId: string): Promise<RunState>;
};

/** The first input of a fork with this `id`. If it may come to an irreversible effect, it joins its source's family. */
export async function forkInput(
  host: ForkHost,
  workflow: Workflow,
  source: RunState,
  options: ForkOptions,
  id: string,
): Promise<Extract<Input, { type: 'fork' }>> {
  const recordings = new Recordings(host, [workflow]);
  const run = { id: source.id, tenant: source.tenant ?? null };
  const recording = await recordings.read(run);
  const isTracked = recording.isTracked && source.trackedTo === source.seq;
  const { point, input } = await planFork(workflow, { ...recording, isTracked }, options, {
    id,
    labels: source.labels,
  });
  const steps = [...workflow.invokes.values()].flatMap(({ step }) => stepsIn(step));
  if (options.repeatEffects || !steps.some(({ traits }) => traits.effect?.irreversible)) return input;

  const { usedBy } = host;
  if (!usedBy) {
    const message = `"${workflow.name}" has an irreversible effect, and only an engine on SQLite or Postgres can keep a run and its forks from both applying it. If that cannot happen, give repeatEffects (--repeat-effects).`;
    throw new KeelsonError('invalid_request', message, { details: { feature: 'fork' } });
  }
  const refuseIfWon = async (quota: string): Promise<void> => {
    const winner = await usedBy(quota);
    if (winner === undefined) return;
    const message = `Run ${winner}, which shares its history with run ${source.id}, has started an irreversible effect. Fork that run or, if it is safe to apply the effect again, give repeatEffects (--repeat-effects).`;
    throw new KeelsonError('effect_applied', message, { details: { runId: winner } });
  };
  await refuseIfWon(familyQuota(source));
  if (source.ended && !source.stopped?.pending) return { ...input, family: familyQuota(source) };

  // From here on the source must claim its effects. What it did before that is in its log.
  const marked = await host.mark(source.id);
  if (marked.seq !== recording.log.length) refuseAppliedEffects(workflow, await recordings.read(run), point);
  return { ...input, family: familyQuota(marked) };
}
