import type * as Vitest from 'vitest';
import type { AnyStateMachine } from 'xstate';
import { KeelsonError } from '../core/errors.ts';
import { checkOptions } from '../core/options.ts';
import type { Workflow } from '../core/workflow.ts';
import { toWorkflow } from '../workflow/define.ts';
import { withDefaults } from '../create-engine.ts';
import { Catalog } from '../engine/catalog.ts';
import { explore } from '../explore/explore.ts';
import { disallowedMisses } from '../explore/findings/coverage.ts';
import { runPath } from './run-path.ts';
import type { PathsOptions } from './run-paths.ts';

/** A path's time grows with its length, and the default of five seconds suits only short ones. */
const TIMEOUT = 60_000;

/**
 * Declares a vitest test for each path of the workflow, and one that every transition is covered.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { testPaths } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const refund: Workflow;
 *
 * testPaths(refund, {
 *   crash: true,
 *   expect: (run) => {
 *     if (run.state === 'paid') expect(run.evidence).not.toEqual([]);
 *   },
 * });
 * ```
 */
export function testPaths(given: Workflow | AnyStateMachine, options: PathsOptions = {}): void {
  // Tests are declared without waiting, vitest may not be installed, and a top-level await would keep CommonJS
  // from requiring this file. So it comes from where its workers keep it for `import.meta.vitest`.
  const vitest: typeof Vitest | undefined = Reflect.get(globalThis, '__vitest_index__');
  if (!vitest) {
    throw new KeelsonError(
      'missing_dependency',
      'testPaths declares vitest tests, so call it in a file that vitest runs. Without vitest, use `keelson paths`.',
    );
  }
  checkOptions(
    'testPaths()',
    options,
    { expect: true, crash: true, mode: true, orders: true, allow: true, limit: true },
    'invalid_request',
  );
  const { describe, test } = vitest;
  const workflow = toWorkflow(given);
  describe(`paths of ${workflow.name}`, () => {
    const { paths, transitions, cut } = explore(workflow, options);
    for (const path of paths) {
      test(path.name, { timeout: TIMEOUT }, async () => {
        const failure = await runPath(workflow, path, options);
        if (failure) throw new Error(failure.message, { cause: failure.cause });
      });
    }
    test(`cover ${transitions.covered} of ${transitions.total} transitions${cut ? ` (${cut})` : ''}`, async () => {
      // Paths run in spite of errors proved on the chart, but a suite must not pass a workflow that cannot load.
      await Catalog.load(withDefaults({ workflows: [workflow] }));
      const missed = disallowedMisses(workflow, transitions, options.allow);
      if (missed.length === 0 && paths.length > 0) return;
      const lines = missed.map(({ id, hint }) => `  ${id}\n    ${hint}`);
      const allow = `To leave them uncovered, pass allow: ${JSON.stringify(missed.map(({ id }) => id))}.`;
      throw new Error(
        missed.length > 0
          ? `No path takes these transitions:\n${lines.join('\n')}\n${allow}`
          : `There is no path. ${cut ?? ''}`,
      );
    });
  });
}
