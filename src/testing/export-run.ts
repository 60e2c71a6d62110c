import type { Entry } from '../core/log.ts';
import type { Run } from '../core/run.ts';
import { readLog } from '../history/invocations.ts';
import { literal, variableFor } from './literal.ts';
import { hasUnreadFields } from './retell.ts';
import { scenarioOf } from './scenario.ts';

/**
 * A stored run as the source of a vitest file, in which each step's recorded result is its stand-in.
 * `entries` is the run's whole log, and `importPath` is what the file imports the workflow from.
 */
export function exportRun(run: Run, entries: readonly Entry[], importPath: string): string {
  const { status, state, outcome, error } = run;
  const { lines, helpers } = scenarioOf(run, entries);
  const name = `${run.workflow} ${status === 'done' ? `ends ${outcome}` : 'waits'} in ${state}, as run ${run.id} did`;
  const doubt = whyOutcomeMayDiffer(run, entries);
  const expected = {
    status,
    state,
    outcome: doubt ? undefined : outcome,
    error: error && { code: error.code },
  };
  return [
    `import { ${helpers.join(', ')} } from 'keelson/testing';`,
    "import { expect, test } from 'vitest';",
    `import ${variableFor(run.workflow)} from ${literal(importPath)};`,
    '',
    `test(${literal(name)}, async () => {`,
    ...lines.map((line) => `  ${line}`),
    ...(doubt ? [`  // The outcome is not compared: ${doubt}.`] : []),
    `  expect(scenario.run).toMatchObject(${literal(expected)});`,
    '});',
    '',
  ].join('\n');
}

function whyOutcomeMayDiffer(
  { outcome, unseen, failures }: Run,
  entries: readonly Entry[],
): string | undefined {
  if (outcome === 'unverified' && unseen?.length && hasUnreadFields(entries))
    return "a gate left a model's value unread, and its stand-in counts as reading it";
  const hasModelStep = readLog(entries).all.some(({ traits }) => traits.model && !traits.gate);
  if (outcome === 'verified' && unseen === null && (hasModelStep || failures.length > 0))
    return 'an earlier Keelson judged this run, by evidence alone';
  return undefined;
}
