import { chartStep } from '../../core/chart.ts';
import { obstacleTo } from '../../core/chart-states.ts';
import type { Data } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import { stepAt } from '../../core/invokes.ts';
import { MAX_LABELS } from '../../core/labels.ts';
import { placeLabel } from '../../core/run.ts';
import type { Step } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import { differences } from '../../history/differences.ts';
import { type Invocation, lastOf, readLog } from '../../history/invocations.ts';
import { stepWorkflow } from '../../history/one-step.ts';
import { invocationsAt, pickVisit } from '../../history/visits.ts';
import { runOnce } from '../../run-once.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { loadNamed } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { count, styled, wrap } from '../print/text.ts';
import { differenceLines, dollars } from '../print/value.ts';
import { readRun } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

type Options = Where & { readonly visit?: number; readonly offline?: boolean };
/** Null for a step that never ended. */
type Result = { readonly output: Data } | { readonly error: Failure } | null;

export async function replay(
  terminal: Terminal,
  id: string,
  state: string,
  options: Options,
): Promise<number> {
  const { run, log } = await withRunReader(options.db, (engine) => readRun(engine, id));
  // In a fan-out's state it is an item that is replayed, because items are what does the work.
  const there = invocationsAt(readLog(log).all, state);
  const depth = there.reduce((most, { item = [] }) => Math.max(most, item.length), 0);
  const items = there.filter(({ item = [] }) => item.length === depth);
  const recorded = pickVisit(items, options.visit, state);
  const before = resultOf(recorded);
  const { workflow } = await loadNamed(options.machines, run.workflow);
  const wasRefused = before && 'error' in before && before.error.code === 'invalid_input';
  const alone = stepWorkflow(workflow, replayable(workflow, recorded), { parsed: !wasRefused });

  const { input, item } = recorded;
  const offline = options.offline ?? run.offline;
  const again = await runOnce(alone, input, {
    ...(await loadConfig()),
    offline,
    tenant: run.tenant ?? undefined,
    labels: run.labels.slice(0, MAX_LABELS),
    by: run.startedBy ?? undefined,
  });
  const { usage, error } = again.run;
  const [invocation] = readLog(again.log).all;
  const after: Result = (invocation && resultOf(invocation)) ?? (error && { error });

  const changes = differences(before, after).map((each) => ({ ...each, path: each.path || 'result' }));
  const same = changes.length === 0;
  const cost =
    usage.modelCalls > 0 ? ` (${count(usage.modelCalls, 'model call')}, ${dollars(usage.usd)})` : '';
  terminal.result(
    { run: run.id, state: recorded.state, item, input, before, after, same, changes, usage },
    () => [
      [
        styled('bold', placeLabel(recorded)),
        `${offline ? ', offline' : ''}: ${same ? 'the same result' : count(changes.length, 'difference')}${cost}`,
      ],
      ...(same && after && 'error' in after
        ? wrap(`${after.error.code}: ${after.error.message}`, terminal.width)
        : []),
      ...changes.flatMap((change) => differenceLines(change, terminal.width)),
    ],
  );
  return after && 'output' in after ? EXIT.ok : EXIT.failed;
}

function resultOf(invocation: Invocation): Result {
  const [finished, failed] = [lastOf(invocation, 'step.finished'), lastOf(invocation, 'step.failed')];
  return finished ? { output: finished.output } : failed ? { error: failed.error } : null;
}

/** Today's step, if running it would only compute a result. */
function replayable(workflow: Workflow, { state, step: name, traits }: Invocation): Step {
  if (traits.fanOut)
    throw new KeelsonError('invalid_request', `${state} cannot be replayed: no item of it started.`);
  const step = stepAt(workflow, { state, step: name });
  if (!step)
    throw new KeelsonError('invalid_request', `Today's ${workflow.name} has no step "${name}" in ${state}.`);
  const obstacle = obstacleTo(chartStep(step, name));
  if (obstacle) throw new KeelsonError('invalid_request', `${state} cannot be replayed: ${obstacle}.`);
  return step;
}
