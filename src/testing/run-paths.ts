import type { AnyStateMachine } from 'xstate';
import type { Workflow } from '../core/workflow.ts';
import { explore } from '../explore/explore.ts';
import { disallowedMisses } from '../explore/findings/coverage.ts';
import type { Coverage, ExploreOptions, Path } from '../explore/types.ts';
import { toWorkflow } from '../workflow/define.ts';
import { type PathFailure, type PathOptions, runPath } from './run-path.ts';

/** Which paths `testPaths` takes, and what must hold on each. */
export type PathsOptions = ExploreOptions &
  PathOptions & {
    /** The ids of transitions that may stay uncovered. */
    readonly allow?: readonly string[];
  };

type PathResult = { readonly path: Path; readonly failure: PathFailure | null };

export type PathsReport = {
  readonly name: string;
  readonly results: readonly PathResult[];
  /** How many paths there are, and how many of them failed. */
  readonly paths: number;
  readonly failed: number;
  readonly transitions: Coverage;
  /** The missed transitions that neither `allow` nor a state's `meta.allow` excuses. */
  readonly uncovered: Coverage['missed'];
  readonly cut: string | null;
};

/** Takes every generated path on the real engine, one after another. */
export async function runPaths(
  given: Workflow | AnyStateMachine,
  options: PathsOptions = {},
): Promise<PathsReport> {
  const workflow = toWorkflow(given);
  const { paths, transitions, cut } = explore(workflow, options);
  const uncovered = disallowedMisses(workflow, transitions, options.allow);
  const results: PathResult[] = [];
  for (const path of paths) results.push({ path, failure: (await runPath(workflow, path, options)) ?? null });
  const failed = results.filter(({ failure }) => failure).length;
  return { name: workflow.name, results, paths: paths.length, failed, transitions, uncovered, cut };
}
