import { stepsIn } from '../core/chart.ts';
import type { ForkOptions } from '../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import { REPEAT_OPTIONS } from '../core/run.ts';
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

/** The first input of a fork with this `id`. */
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
  const { point, input: planned } = await planFork(workflow, recording, options, {
    id,
    labels: source.labels,
  });
  // A fork of a fork that repeats effects contends only with that one, so it may repeat the same effects.
  const past = { ...planned.past, run: { ...planned.past.run, repeatEffects: true } } as const;
  const input = source.repeatEffects ? { ...planned, past } : planned;
  const { usedBy } = host;
  if (!usedBy) {
    const steps = [...workflow.invokes.values()].flatMap(({ step }) => stepsIn(step));
    if (options.repeatEffects || !steps.some(({ traits }) => traits.effect?.irreversible)) return input;
    const message = `"${workflow.name}" has an irreversible effect, and only an engine on SQLite or Postgres can keep a run and its forks from both applying it. If that cannot happen, ${REPEAT}`;
    throw new KeelsonError('invalid_request', message, { details: { feature: 'fork' } });
  }

  // It joins even if no effect is irreversible today, because a deploy may change that while both wait.
  const joinFamily = async (): Promise<string> => {
    if (options.repeatEffects) refuseAppliedEffects(workflow, recording, point);
    const winner = await usedBy(familyQuota(source));
    if (winner !== undefined) {
      const message = `Run ${winner}, which shares its history with run ${source.id}, has started an irreversible effect. Fork that run or, if it is safe to apply the effect again, ${REPEAT}`;
      throw new KeelsonError('effect_applied', message, { details: { runId: winner } });
    }
    if (source.ended && !source.stopped?.pending) return familyQuota(source);
    // From here on the source must claim its effects. What it did before that is in its log.
    const marked = await host.mark(source.id);
    if (marked.seq !== recording.log.length)
      refuseAppliedEffects(workflow, await recordings.read(run), point);
    return familyQuota(marked);
  };
  try {
    return { ...input, family: await joinFamily() };
  } catch (error) {
    if (options.repeatEffects && isKeelsonError(error) && error.code === 'effect_applied') return input;
    throw error;
  }
}

const REPEAT = `let the fork repeat effects${REPEAT_OPTIONS}.`;
