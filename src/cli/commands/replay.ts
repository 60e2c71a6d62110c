import { setup } from 'xstate';
import { stepAt } from '../../core/invokes.ts';
import { stepsIn } from '../../core/chart.ts';
import { type Data, equal, formatPath, isList, isRecord, own } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import { MAX_LABELS } from '../../core/labels.ts';
import type { Entry } from '../../core/log.ts';
import { type Step, toActor } from '../../core/step.ts';
import { suggest } from '../../core/suggest.ts';
import type { Workflow } from '../../core/workflow.ts';
import { placeLabel } from '../../explore/labels.ts';
import { workflow as define } from '../../workflow/define.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { loadNamed } from '../load/workflows.ts';
import { withEngine, withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { count, type Line, styled, wrap } from '../print/text.ts';
import { dollars } from '../print/value.ts';
import { logOf, readRun } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

type Options = Where & { readonly visit?: number; readonly offline?: boolean };
type Started = Extract<Entry, { type: 'step.started' }>;
/** Null for a step that never ended. */
type Result = { readonly output: Data } | { readonly error: Failure } | null;
type Difference = { readonly path: string; readonly before: Data; readonly after: Data };

export async function replay(
  terminal: Terminal,
  id: string,
  state: string,
  options: Options,
): Promise<number> {
  const { run, log } = await withRunReader(options.db, (engine) => readRun(engine, id));
  const started = invocationAt(state, log, options.visit);
  const before = resultOf(started, log);
  const { workflow } = await loadNamed(options.machines, run.workflow);
  const alone = oneStep(workflow, started, before);

  // The hooks stay out: this is no run that anyone should hear of.
  const { deps, model, providers, prices } = await loadConfig();
  const config = { deps, model, providers, prices, offline: options.offline ?? run.offline };
  const whose = {
    tenant: run.tenant ?? undefined,
    labels: run.labels.slice(0, MAX_LABELS),
    by: run.startedBy ?? undefined,
  };
  const { after, usage } = await withEngine(
    { db: ':memory:', worker: 'own', workflows: [alone], config },
    async (engine) => {
      const again = await engine.wait((await engine.start(alone, undefined, whose)).id, { until: 'done' });
      const entries = await logOf(engine, again);
      const step = entries.find((entry) => entry.type === 'step.started');
      const after: Result = (step && resultOf(step, entries)) ?? (again.error && { error: again.error });
      return { after, usage: again.usage };
    },
  );

  const changes = differences(before, after, []);
  const { input, item } = started;
  const same = changes.length === 0;
  const cost =
    usage.modelCalls > 0 ? ` (${count(usage.modelCalls, 'model call')}, ${dollars(usage.usd)})` : '';
  const mode = config.offline ? ', offline' : '';
  terminal.result(
    { run: run.id, state: started.state, item, input, before, after, same, changes, usage },
    () => [
      [
        styled('bold', placeLabel(started)),
        `${mode}: ${same ? 'the same result' : count(changes.length, 'difference')}${cost}`,
      ],
      ...(same && after && 'error' in after
        ? wrap(`${after.error.code}: ${after.error.message}`, terminal.width)
        : []),
      ...changes.flatMap((change) => differenceLines(change, terminal.width)),
    ],
  );
  return after && 'output' in after ? EXIT.ok : EXIT.failed;
}

/** The recorded start of a step. In a fan-out's state that is an item's, because items are what does the work. */
function invocationAt(state: string, log: readonly Entry[], nth: number | undefined): Started {
  const all = log.filter((entry) => entry.type === 'step.started');
  const there = all.filter((entry) => entry.state === state || placeLabel(entry) === state);
  const depth = there.reduce((most, { item = [] }) => Math.max(most, item.length), 0);
  const starts = there.filter(({ item = [] }) => item.length === depth);
  if (starts.length === 0) {
    const known = [...new Set(all.map((entry) => entry.state))];
    throw new KeelsonError(
      'invalid_request',
      `The run has no step in a state "${state}". ${suggest(state, known)}`,
    );
  }
  const failed = new Set(log.flatMap((entry) => (entry.type === 'step.failed' ? entry.invocation : [])));
  const chosen =
    nth === undefined
      ? (starts.findLast(({ invocation }) => failed.has(invocation)) ?? starts.at(-1))
      : starts[nth - 1];
  if (chosen) return chosen;
  throw new KeelsonError(
    'invalid_request',
    `--visit ${nth}: the run has ${count(starts.length, 'invocation')} in ${state}, counted from 1.`,
  );
}

function resultOf({ invocation }: Started, log: readonly Entry[]): Result {
  for (const entry of log.toReversed()) {
    if (entry.type === 'step.finished' && entry.invocation === invocation) return { output: entry.output };
    if (entry.type === 'step.failed' && entry.invocation === invocation) return { error: entry.error };
  }
  return null;
}

/** A workflow of today's step alone, under its own workflow's budget. */
function oneStep(workflow: Workflow, started: Started, before: Result): Workflow {
  const step = stepAt(workflow, started);
  if (!step) {
    throw new KeelsonError(
      'invalid_request',
      `Today's ${workflow.name} has no step "${started.step}" in ${started.state}.`,
    );
  }
  const obstacle = obstacleTo(step);
  if (obstacle)
    throw new KeelsonError('invalid_request', `${started.state} cannot be replayed: ${obstacle}.`);
  // The log holds the input as its schema parsed it, and a transform must not be applied twice.
  const wasRefused = before && 'error' in before && before.error.code === 'invalid_input';
  const actor = toActor(wasRefused ? step : { ...step, traits: { ...step.traits, input: undefined } });
  const machine = setup({ actors: { step: actor } }).createMachine({
    initial: 'replaying',
    states: {
      replaying: { invoke: { src: 'step', input: () => started.input, onDone: 'replayed' } },
      replayed: { type: 'final' },
    },
  });
  return { ...define({ name: workflow.name, machine }), limits: workflow.limits };
}

/** Why running this step again would do more than compute a result. */
function obstacleTo(step: Step): string | undefined {
  for (const { traits } of stepsIn(step)) {
    if (traits.effect) return 'it has an effect, which would be applied again';
    if (traits.approval) return 'it asks a person';
    if (traits.model?.tools.some(({ access }) => access === 'write')) return 'its agent has tools that write';
  }
  return undefined;
}

function differences(before: Data, after: Data, path: readonly (string | number)[]): Difference[] {
  if (equal(before, after)) return [];
  if (isList(before) && isList(after)) {
    const longer = before.length > after.length ? before : after;
    return longer.flatMap((_, index) => differences(before[index], after[index], [...path, index]));
  }
  if (!isRecord(before) || !isRecord(after)) return [{ path: formatPath(path) || 'result', before, after }];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => differences(own(before, key), own(after, key), [...path, key]));
}

function differenceLines({ path, before, after }: Difference, width: number): Line[] {
  const side = (sign: '-' | '+', value: Data): Line[] =>
    value === undefined
      ? []
      : wrap(JSON.stringify(value), width - 2).map((text) =>
          styled(sign === '-' ? 'red' : 'green', `${sign} ${text}`),
        );
  return ['', path, ...side('-', before), ...side('+', after)];
}
